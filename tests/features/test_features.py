import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab

import makers
import sparselets as sl
import twins
from sparselets import _core


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([1, 2, 3, 4, 5, 8, 16]),
    st.integers(0, 9),
)
def test_hog_equals_its_twin(kernel_set, rows, cols, cell, seed):
    image = np.random.default_rng(seed).integers(0, 256 >> seed % 7, (rows, cols, 3), np.uint8)
    np.testing.assert_allclose(sl.hog(image, cell), twins.hog(image, cell), atol=1e-5, strict=False)


@pytest.mark.parametrize("shape", [(29, 1213), (1213, 29), (1100, 1001)])
def test_unequal_and_banded_images(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    np.testing.assert_allclose(sl.hog(image), twins.hog(image, 8), atol=1e-5)


@pytest.mark.parametrize(("shape", "steps"), [((163, 211), 4), ((1400, 1500), 1)])
def test_pyramid_equals_its_twin(kernel_set, shape, steps):
    image = makers.picture(1, *shape)
    pyramid = sl.hog_pyramid(image, 8, steps)
    assert len(pyramid) == steps + 1 + int(steps * np.log2(min(shape) / 40))
    for step in range(steps):
        resized = twins.resize(image, 2 ** (-step / steps))
        for octave, level in enumerate(range(step, len(pyramid), steps)):
            resized = twins.resize(resized, 0.5) if octave > 1 else resized
            expected = twins.hog(resized, 8 if octave else 4)
            assert pyramid[level].shape == expected.shape
            # float32 decides a few near-ties between orientations differently.
            assert (np.abs(pyramid[level] - expected) > 1e-4).mean() < 0.01
            assert pyramid.scales[level] == pytest.approx(2 ** (1 - level / steps))


def test_kernel_sets_give_the_same_pyramid(kernel_set):
    image = makers.picture(1) // 16 * 16  # few grey values, so many ties
    found = sl.hog_pyramid(image)
    _core.use_kernel_set("scalar")
    for level, expected in zip(found, sl.hog_pyramid(image), strict=True):
        assert (np.abs(level - expected) > 1e-5).mean() < 1e-4


def test_flat_regions_stay_empty_after_resizing(kernel_set):
    for level in sl.hog_pyramid(np.full((120, 160), 255, np.uint8), 8, 4):
        assert not level.any()


def test_hog_equals_the_reference(kernel_set, data):
    small = np.load(data / "reference/hog-small.npz")
    for cell in (4, 8):
        np.testing.assert_allclose(sl.hog(small["image"], cell), small[f"hog_{cell}"], atol=1e-5)
    np.testing.assert_allclose(twins.resize(small["image"], 0.75), small["resize_075"], atol=1e-9)

    reference = np.load(data / "reference/release4-000001-person.npz")
    pyramid = sl.hog_pyramid(data / "reference/000001.png")
    padding = 2 * (reference["pad"][::-1] + 1)
    np.testing.assert_array_equal(
        [level.shape[:2] for level in pyramid], reference["level_shapes"] - padding
    )
    np.testing.assert_allclose(pyramid.scales, reference["scales"])
    np.testing.assert_allclose(pyramid[10], reference["feat_10"], atol=1e-5)
    for level in (7, 35):
        assert np.abs(pyramid[level] - reference[f"feat_{level}"]).mean() < 5e-4


@pytest.mark.parametrize("arguments", [(0, 10), (7, 10), (66, 10), (8, 0), (8, 1000)])
def test_bad_pyramid_settings(arguments):
    with pytest.raises(ValueError, match=r"cell size|levels per octave"):
        sl.hog_pyramid(makers.picture(), *arguments)


def test_scene_views_are_the_features_of_the_turned_picture(kernel_set):
    image = makers.picture(2, 64, 80)
    views = _core.scene_features(image, [1.0], 8, 36)
    for view, features in enumerate(views):
        turned = image.swapaxes(0, 1) if view & 4 else image
        turned = turned[:: -1 if view & 2 else 1, :: -1 if view & 1 else 1].copy()
        (expected,) = _core.scene_features(turned, [1.0], 1, 36)
        # Exactly vertical gradients fall to the same side in a picture and in its mirror image.
        assert np.abs(features - expected).mean() < 3e-3
        np.testing.assert_allclose(features[..., 31:], expected[..., 31:], atol=1e-4)


def test_scene_features_are_hog_and_lab_colour(kernel_set):
    image = makers.picture(3, 48, 56)
    (features,) = _core.scene_features(image, [1.0], 1, 36)
    np.testing.assert_array_equal(features[..., :31], sl.hog(image)[..., :31])
    cells = rgb2lab(image)[8:-8, 8:-8].reshape(4, 8, 5, 8, 3)
    mean, variance = cells.mean(axis=(1, 3)), cells.var(axis=(1, 3))
    spread = np.stack([variance[..., 0], variance[..., 1:].sum(axis=2)], axis=2) ** 0.5
    expected = np.dstack([mean / [200, 100, 100] + [0, 0.3, 0.3], 0.15 * np.log1p(spread)])
    np.testing.assert_allclose(features[..., 31:], expected.clip(0, 0.6375), atol=1e-3)
