import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import makers
import sparselets as sl
from sparselets.images import as_image, image_size, list_images
from sparselets.images.drawings import encode_drawing, is_drawing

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
        *(RGB.astype(np.uint16) << shift for shift in (0, 1, 2, 4, 6, 8)),
        np.rint(RGB / 255 * 4095).astype(np.int16),
        np.dstack([RGB.astype(np.uint16) << 4, np.full(GREY.shape, 65535, np.uint16)]),
        RGB / 255 / 300,
        RGB / 40,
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
        (np.where(RGB == 255, 1.7, RGB / 255), r"range is 0\.\.1\.7"),
        (np.where(RGB == 255, 200, RGB / 255), r"range is 0\.\.200"),
        (RGB.astype(np.int16) - 9, r"-9\.\.246"),
        (None, "got None"),
        (b"\xff\xd8", "got bytes"),
        ({}, "got dict"),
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


@pytest.mark.parametrize(
    "content",
    [b"", b"words", b"II*\0", *(encoded(form)[:1500] for form in ("JPEG", "PNG", "TIFF"))],
)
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


def test_links_thumbnails_and_unreadable_photographs(tmp_path):
    root = tmp_path / "root"
    for name in ("a/1.jpg", "a/1.NEF", "a/@eaDir/1.jpg/t.jpg", "b/2.HEIC", "../outside/3.jpg"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    links = {"a/b": "../b", "b/a": "../a", "b/4.jpg": "../a/1.jpg", "loop": "loop"}
    links |= {"c": "../outside", "d": "../outside", "c/back": "../root/a"}
    for link, target in links.items():
        (root / link).symlink_to(target)
    assert list_images(root) == [root / name for name in ("a/1.jpg", "b/2.HEIC", "c/3.jpg")]
    with pytest.raises(ValueError, match=r"2\.HEIC: HEIC photographs cannot be read"):
        sl.read_image(root / "b/2.HEIC")


@pytest.mark.parametrize("widen", [lambda a: a / 255, np.float32, lambda a: a * np.uint16(257)])
def test_a_dark_picture_stays_what_it_was(widen):
    np.testing.assert_array_equal(as_image(widen(RGB // 20)), RGB // 20)


def test_tensors():
    torch = pytest.importorskip("torch")
    np.testing.assert_array_equal(as_image(torch.tensor(RGB / 255, requires_grad=True)), RGB)
    np.testing.assert_array_equal(as_image(torch.tensor(RGB).bfloat16()), RGB)


TWELVE = RGB.astype(np.uint16) << 4
FIVE_BANDS = np.dstack([TWELVE, np.full((*GREY.shape, 2), 60_000, np.uint16)])
LOWEST = np.finfo(np.float32).min
BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
PLANES = {"photometric": "minisblack", "planarconfig": "separate"}


def no_data(mark):
    return {"extratags": [(42113, "s", 0, mark)], **BANDS}


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (FIVE_BANDS, BANDS | {"compression": "lzw", "predictor": True}, RGB),
        (FIVE_BANDS.transpose(2, 0, 1), PLANES | {"compression": "zstd", "tile": (32, 32)}, RGB),
        (TWELVE, {"byteorder": ">", "bigtiff": True}, RGB),
        (np.dstack([RGB, 0 * GREY]), {"extrasamples": ["unassalpha"]}, RGB),
        (np.float32(RGB / 255), {"photometric": "rgb", "compression": "zlib"}, RGB),
        (np.float32(TWELVE), BANDS, RGB),
        (np.where(RGB == 0, 65535, TWELVE), no_data("65535"), RGB),
        (np.where(RGB == 0, np.nan, RGB / 255), no_data("nan"), RGB),
        (np.where(RGB == 0, LOWEST, np.float32(RGB / 255)), no_data("-3.40282e+38"), RGB),
        (np.where(RGB == 0, np.finfo(float).min, TWELVE), no_data("-1.79769313486232e+308"), RGB),
        (np.float32(np.where(RGB == 0, -99.9, RGB)), no_data("-99,9"), RGB),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (~(GREY * np.uint16(257)), {"photometric": "miniswhite"}, GREY),
        (GREY < 99, {"photometric": "miniswhite"}, GREY >= 99),
        (TWELVE // 4, {"extratags": [(281, "H", 1, 4095)]}, RGB // 4),
        (TWELVE[..., 0] // 4, {"bitspersample": 12}, GREY // 4),
        (GREY >> 4, {"bitspersample": 4}, (GREY >> 4) * 17),
    ],
)
def test_tiff_layouts(tmp_path, samples, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a.tif"), as_image(expected))
    assert image_size(tmp_path / "a.tif") == GREY.shape


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("YCbCr", "tiff_lzw")],
)
def test_tiffs_of_scanners(tmp_path, mode, compression):
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif", compression=compression)
    with Image.open(tmp_path / "a.tif") as picture:
        np.testing.assert_allclose(sl.read_image(tmp_path / "a.tif"), as_image(picture), atol=2)


def test_a_stack_is_refused_and_overviews_are_not_one(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::8, ::8])
        tiff.write(RGB)
        tiff.write(RGB[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a.tif"), RGB)
    for options in ({}, {"imagej": True, "truncate": True}):
        tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * 7), **options)
        with pytest.raises(ValueError, match=r"a\.tif: a stack of 7 pages"):
            sl.read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "content",
    [
        imagecodecs.png_encode(TWELVE),
        imagecodecs.png_encode(np.dstack([TWELVE, np.full(GREY.shape, 65535, np.uint16)])),
        imagecodecs.jpeg2k_encode(TWELVE, reversible=True),
        imagecodecs.jpeg2k_encode(np.dstack([TWELVE, np.full(GREY.shape, 65535, np.uint16)])),
        b"P6 83 60 65535\n" + TWELVE.astype(">u2").tobytes(),
    ],
    ids=["png", "png with alpha", "jp2", "jp2 with alpha", "ppm"],
)
def test_twelve_bits_of_colour_in_sixteen(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a"), RGB)


@pytest.mark.parametrize("suffix", ["png", "webp", "gif"])
def test_a_transparent_ground_is_white(tmp_path, suffix):
    ink = np.uint8(255) * (GREY > 99)
    Image.fromarray(np.dstack([0 * RGB, ink])).save(tmp_path / f"a.{suffix}", lossless=True)
    with Image.open(tmp_path / f"a.{suffix}") as picture:
        for image in (picture, tmp_path / f"a.{suffix}"):
            np.testing.assert_array_equal(as_image(image), as_image(255 - ink))


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(tmp_path, suffix, orientation):
    picture, path = Image.fromarray(RGB), tmp_path / f"a.{suffix}"
    picture.getexif()[274] = orientation
    picture.save(path, exif=picture.getexif(), lossless=True)
    expected = np.asarray(ImageOps.exif_transpose(picture))
    np.testing.assert_array_equal(sl.read_image(path), expected)
    assert image_size(path) == expected.shape[:2]


def exif_of(*entries):
    packed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + packed + bytes(4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("exif", "shape"),
    [
        (exif_of((274, 3, 1, b"\6"), (283, 2, 2, b"x")), (83, 60)),
        (exif_of((274, 2, 2, b"6")), (83, 60)),
        (exif_of((274, 1, 1, b"\6")), (83, 60)),
        (exif_of((274, 3, 1, b"\6"), (305, 2, 999, b"\xff\xff")), (83, 60)),
        (exif_of((274, 3, 1, b"\x63")), (60, 83)),
        (b"Exif\0\0nonsense", (60, 83)),
    ],
)
def test_odd_exif(tmp_path, exif, shape):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    assert sl.read_image(tmp_path / "a.jpg").shape[:2] == image_size(tmp_path / "a.jpg") == shape


@pytest.mark.parametrize("kind", ["u2", "i2", "i4", "f4"])
@pytest.mark.parametrize("clean", [TWELVE, TWELVE >> 4, (RGB // 20) * np.uint16(257)])
def test_hot_and_dead_pixels_change_only_themselves(tmp_path, kind, clean):
    spoilt, expected = clean.astype(kind), as_image(clean).copy()
    spoilt[9:12, 20:23], spoilt[40, 7, 1], spoilt[3, 3] = 30_000, 19_000, 0 if kind == "u2" else -9
    tifffile.imwrite(tmp_path / "a.tif", spoilt, **BANDS)
    changed = (sl.read_image(tmp_path / "a.tif") != expected).any(axis=2)
    assert not changed[spoilt.clip(0).astype(int).sum(axis=2) == clean.sum(axis=2)].any()


def test_a_small_bright_object_is_not_taken_for_hot_pixels():
    page = np.full((400, 400), 3, np.uint8)
    page[101:121, 203:223] = GREY[:20, :20] // 2 + 128
    deep = page.astype(np.uint16) << 4
    deep[0, 0], page[0, 0] = 65535, 255
    np.testing.assert_array_equal(as_image(deep), as_image(page))


def test_grey_jpeg_2000_with_alpha_lies_on_white(tmp_path):
    opaque = GREY > 99
    bands = np.dstack([GREY, 255 * opaque]).astype(np.uint16) * 257
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(bands))
    expected = as_image(np.where(opaque, GREY, 255))
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a.jp2"), expected)


@pytest.mark.parametrize("below", [0, 1])
@pytest.mark.parametrize("cmyk", [False, True])
def test_a_picture_after_or_below_its_thumbnail(tmp_path, below, cmyk):
    samples = np.dstack([255 - RGB, 0 * GREY]) if cmyk else RGB
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::5, ::5], subfiletype=1, subifds=below)
        tiff.write(samples, photometric="separated" if cmyk else "rgb")
    np.testing.assert_array_equal(sl.read_image(tmp_path / "a.tif"), RGB)
    assert image_size(tmp_path / "a.tif") == GREY.shape


def test_drawings_are_known_under_any_name(tmp_path):
    (tmp_path / "renamed.png").write_bytes(encode_drawing(RGB))
    sl.plot.detections(RGB, sl.Detections([], [], [])).savefig(tmp_path / "figure.png")
    for name in ("photo.png", "a.jpg.result.png"):
        Image.fromarray(RGB).save(tmp_path / name)
    (tmp_path / "broken.png").touch()
    drawings = [path.name for path in list_images(tmp_path) if is_drawing(path)]
    assert drawings == ["a.jpg.result.png", "figure.png", "renamed.png"]
    np.testing.assert_array_equal(sl.read_image(tmp_path / "renamed.png"), RGB)
