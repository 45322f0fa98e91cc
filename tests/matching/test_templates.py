"""The forms that templates and masks come in, bad input, and saved matchers."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import copies
import makers
import sparselets as sl
from sparselets.io.models import from_arrays

PART = makers.picture(1, 40, 36)
MASK = copies.bracket(40, 36, 14)
ALPHA = MASK.astype(np.uint8) * 255
IMAGE = copies.scene(makers.picture(2), PART, [copies.Pose(70.3, 60.8, 8)], MASK, noise=2)
CUT_OUT = np.dstack([PART, ALPHA])


def found(*arguments):
    return sl.Matcher(*arguments, angles=(0, 20)).find(IMAGE, 0.95).centres.tolist()


def test_every_form_of_mask_gives_the_same(tmp_path):
    expected = found(PART, MASK)
    assert len(expected) == 1 and found(PART) == []
    Image.fromarray(ALPHA).save(tmp_path / "mask.png")
    Image.fromarray(CUT_OUT).save(tmp_path / "cut.png")
    turned = Image.fromarray(np.rot90(CUT_OUT))
    exif = turned.getexif()
    exif[0x0112] = 6
    turned.save(tmp_path / "turned.png", exif=exif)
    masks = [ALPHA, MASK * 1, MASK * 0.9, MASK.tolist(), np.dstack([ALPHA] * 3), [MASK], CUT_OUT]
    for mask in (*masks, tmp_path / "mask.png", Image.fromarray(MASK), np.asfortranarray(MASK)):
        assert found(PART, mask) == expected
    hidden = np.ma.masked_invalid(np.where(MASK[..., None], PART, np.nan))
    for template in (CUT_OUT, CUT_OUT / 255, Image.fromarray(CUT_OUT), hidden):
        assert found(template) == expected
    assert found(tmp_path / "cut.png") == found(str(tmp_path / "turned.png")) == expected


def test_every_form_of_grey_image_gives_the_same():
    grey, matcher = IMAGE[..., 1], sl.Matcher(PART[..., 1], MASK, (0, 20))
    expected = matcher.find(grey)
    assert len(expected) == 1
    for image in (np.dstack([grey] * 3), grey / 255, grey.astype(np.uint16) * 257):
        np.testing.assert_allclose(matcher.find(image).corners, expected.corners, atol=0.01)


def test_templates_are_named_by_key_file_or_place(tmp_path):
    paths = [tmp_path / name for name in ("nut.png", "bolt.png", "bolt.bmp")]
    for path in paths:
        Image.fromarray(PART).save(path)
    assert sl.Matcher([*paths, PART]).names == ["nut", str(paths[1]), str(paths[2]), "3"]
    assert sl.Matcher({"écrou": PART, 7: PART}, {7: MASK}).names == ["écrou", "7"]


def test_the_matcher_keeps_its_own_copy_of_the_template():
    template = PART.copy()
    matcher = sl.Matcher(template)
    template[:] = 0
    assert len(copy.deepcopy(matcher).find(PART)) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.full((20, 20), 7, np.uint8),), "template '0' is flat"),
        ((np.full((20, 20, 3), (200, 10, 10), np.uint8),), "is flat"),
        ((ALPHA, MASK), "one colour under its mask"),
        ((PART, np.zeros((40, 36))), "mask of template '0' is empty"),
        ((np.dstack([PART, 0 * ALPHA]),), "is empty"),
        ((PART, MASK.T), "36 x 40 pixels, but its mask has 40 x 36"),
        ((PART, MASK * np.nan), "finite numbers"),
        (([PART, PART], [MASK]), "got 1 for 2"),
        (({"a": PART}, {"b": MASK}), r"masks for \['b'\]"),
        (([],), "at least one template"),
        ((None,), "got None"),
        ((PART[:2, :2],), "too small"),
        ((PART, None, 360), "angles are two numbers"),
        ((PART, None, (350, 10)), r"such as \(-10, 10\)"),
        ((PART, None, (0, np.nan)), "angles are"),
        ((PART, None, (0, 0), (0, 1)), "scales are"),
        ((PART, None, (0, 0), (80, 120)), "from 0.1 to 10"),
    ],
)
def test_bad_templates_and_ranges_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sl.Matcher(*arguments)


@pytest.mark.parametrize(
    "options", [{"threshold": 80}, {"threshold": 0}, {"threshold": np.nan}, {"overlap": -1}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sl.Matcher(PART).find(IMAGE, **options)


def test_a_template_is_too_large_only_if_no_pose_fits():
    with pytest.raises(ValueError, match="36 x 40 pixels is larger than the image of 40 x 36"):
        sl.Matcher(PART).find(np.rot90(PART))
    assert len(sl.Matcher(PART, angles=(0, 360)).find(np.rot90(PART))) == 1
    small = Image.fromarray(PART).reduce(2)
    assert len(sl.Matcher(PART, scales=(0.5, 1)).find(small)) == 1


@given(st.integers(1, 30), st.integers(9, 30), st.integers(1, 9), st.booleans(), st.booleans())
def test_a_crop_of_any_small_size_is_found(rows, cols, margin, upright, turns):
    image = copies.texture(rows, rows + margin, cols + margin, (0.7, 2))
    image, template = (a if upright else a.T for a in (image, image[margin:, :cols]))
    matches = sl.Matcher(template, angles=(0, 360 * (turns and rows > 4))).find(image)
    assert matches.scores[0] > 0.98


def test_a_saved_or_pickled_matcher_finds_the_same(tmp_path):
    matcher = sl.Matcher({"é": PART, "b": PART[:30, :, 0]}, [MASK, None], (0, 20), (0.9, 1.1))
    matcher.save(tmp_path / "m.npz")
    expected = matcher.find(IMAGE).to_dict()
    assert expected["label"] == ["é"]
    for other in (sl.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(matcher))):
        assert other.find(IMAGE).to_dict() == expected
        assert repr(other) == "Matcher(['é', 'b'], angles=(0, 20), scales=(0.9, 1.1))"


def test_a_damaged_matcher_is_refused():
    arrays = sl.Matcher(PART).to_arrays() | {"kind": np.array([b"matcher"])}
    for name in set(arrays) - {"kind"}:
        with pytest.raises(ValueError, match="no array"):
            from_arrays({key: value for key, value in arrays.items() if key != name})
        for damaged in (arrays[name][1:], np.zeros(arrays[name].shape, np.float16)):
            with pytest.raises(ValueError):
                from_arrays(arrays | {name: damaged})
