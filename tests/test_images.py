import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.images import as_image, image_size, list_images

RGB = makers.picture(0, 60, 83)
GREY = RGB[..., 0]


class HasArray:
    def __array__(self, dtype=None, copy=None):
        return RGB


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "CMYK", "1"])
def test_every_mode_equals_its_rgb_conversion(tmp_path, mode):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / "a.tif")
    expected = np.asarray(picture.convert("RGB"))
    np.testing.assert_array_equal(as_image(picture), expected)
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("array", [GREY, GREY[..., None], np.dstack([GREY, 0 * GREY])])
def test_grey_arrays(array):
    np.testing.assert_array_equal(as_image(array), np.dstack([GREY] * 3))


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_files_are_not_clipped(tmp_path, suffix):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(sl.read_image(tmp_path / f"a.{suffix}"), as_image(GREY))


@pytest.mark.parametrize(
    "image",
    [
        np.dstack([RGB, GREY]),
        RGB.astype(np.uint16) * 257,
        (RGB.astype(np.uint16) * 257).astype(">u2"),
        RGB.astype(int),
        RGB / 255,
        (RGB / 255).astype(">f4"),
        (RGB / 255).astype(np.float16),
        RGB.astype(np.float32),
        np.where(RGB == 255, 1.2, np.where(RGB == 0, -0.2, RGB / 255)),
        np.where(RGB == 255, 290.0, np.where(RGB == 0, -30.0, RGB)),
        np.asfortranarray(RGB),
        np.frombuffer(RGB.tobytes(), np.uint8).reshape(RGB.shape),
        Image.fromarray(RGB),
        HasArray(),
    ],
)
def test_other_types_equal_uint8(image):
    np.testing.assert_array_equal(sl.hog(image), sl.hog(RGB))


def test_bool_is_black_and_white():
    np.testing.assert_array_equal(as_image(RGB > 128), 255 * (RGB > 128))


@pytest.mark.parametrize(
    "view",
    [
        RGB[3:-2, 5:-7],
        RGB[:, ::-1],
        RGB[::-1],
        RGB[..., ::-1],
        RGB[::2],
        np.broadcast_to(RGB[0], RGB.shape),
    ],
)
def test_views_equal_copies(view):
    np.testing.assert_equal(list(sl.hog_pyramid(view)), list(sl.hog_pyramid(view.copy())))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((0, 5, 3), np.uint8), "empty"),
        (np.zeros(9), "shape"),
        (RGB[None], "shape"),
        (RGB.transpose(2, 0, 1), "channels first"),
        (np.where(RGB == 7, np.nan, RGB), "NaN"),
        (np.where(RGB == 7, np.inf, RGB), "infinity"),
        (RGB / 127.5 - 1, "normalisation"),
        ((RGB - RGB.mean()) / RGB.std(), "normalisation"),
        (RGB * 100.0, "0..255"),
        (RGB.astype(int) * 257, "uint16"),
        (RGB.astype(complex), "real"),
        (np.broadcast_to(np.float32(0), (20_000, 20_000, 3)), "limit"),
    ],
)
def test_bad_arrays(image, message):
    with pytest.raises(ValueError, match=message):
        sl.hog(image)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_rotation_is_undone(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(np.rot90(RGB))
    sideways.save(tmp_path / f"tagged.{suffix}", exif=exif)
    sideways.save(tmp_path / f"plain.{suffix}")
    upright = np.rot90(sl.read_image(tmp_path / f"plain.{suffix}"), -1)
    np.testing.assert_array_equal(sl.read_image(tmp_path / f"tagged.{suffix}"), upright)
    assert image_size(tmp_path / f"tagged.{suffix}") == upright.shape[:2]
    with Image.open(tmp_path / f"tagged.{suffix}") as picture:
        assert as_image(picture).shape == upright.shape


def encoded(form):
    out = io.BytesIO()
    Image.fromarray(RGB).save(out, form)
    return out.getvalue()


@pytest.mark.parametrize("content", [b"", b"words", encoded("JPEG")[:1500], encoded("PNG")[:1500]])
def test_broken_files_are_named(tmp_path, content):
    (tmp_path / "broken.jpg").write_bytes(content)
    with pytest.raises(ValueError, match=r"broken\.jpg"):
        sl.read_image(tmp_path / "broken.jpg")


@pytest.mark.parametrize("side", [13_300, 90_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    png = encoded("PNG")
    (tmp_path / "huge.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    with pytest.raises(ValueError, match=r"huge\.png.*limit"):
        sl.read_image(tmp_path / "huge.png")


def test_folders_give_their_images_in_order(tmp_path):
    wanted = ["B.JPG", "a b.png", "sub/c.tif", "é中.jpeg"]
    for name in [
        *wanted,
        "Thumbs.db",
        ".DS_Store",
        "._x.jpg",
        "notes.txt",
        ".git/d.png",
        "__MACOSX/e.jpg",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/up").symlink_to(tmp_path)
    assert list_images(tmp_path) == [tmp_path / name for name in wanted]
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="no images in"):
        list_images(tmp_path / "empty")
