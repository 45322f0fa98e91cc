"""What a matcher finds, and how precisely."""

import numpy as np
import pytest
from scipy import ndimage

import copies
import makers
import sparselets as sl
from copies import Pose, bracket, texture

TURN = (0, 360)
GROUND = texture(0, 200, 260)
PART = texture(1, 32, 44)


def disc(side):
    return np.hypot(*(np.indices((side, side)) - (side - 1) / 2))


def coin():
    """Its blurred picture is the same at every angle."""
    rings = 55 * np.cos(disc(48) / 4)
    return (38 + rings + 0.7 * texture(2, 48, 48, (1,))).clip(0, 255).astype(np.uint8)


SHAPES = {
    "blobs": (PART, None),
    "fine": (texture(3, 36, 36, (0.6,)), None),
    "thin": (texture(4, 7, 64, (1, 2)), None),
    "bracket": (texture(5, 48, 40), bracket(48, 40, 12)),
    "coin": (coin(), disc(48) < 24),
}


def assert_found(matches, poses, pixels=0.3, degrees=0.5):
    assert len(matches) == len(poses) > 0
    off, turned, scaled = copies.errors(matches, poses).max(axis=1)
    assert off < pixels and turned < degrees and scaled < 0.01


def test_a_crop_is_found_exactly_where_it_was_cut(kernel_set):
    image = makers.picture(0)
    matches = sl.Matcher(image[30:61, 40:90]).find(image, threshold=1)
    np.testing.assert_allclose(matches.centres, [[65, 45.5]], atol=0.01)
    np.testing.assert_allclose(
        matches.corners, [[[40, 30], [90, 30], [90, 61], [40, 61]]], atol=0.01
    )
    np.testing.assert_allclose(matches.boxes, [[40, 30, 90, 61]], atol=0.01)
    assert (matches.angles.tolist(), matches.scales.tolist()) == ([0], [1])


def test_angles_are_anticlockwise_and_corners_turn_with_the_template(kernel_set):
    image = GROUND.copy()
    image[50:94, 100:132] = np.rot90(PART)
    matches = sl.Matcher(PART, angles=TURN).find(image)
    np.testing.assert_allclose(matches.angles, [90], atol=0.02)
    corners = [[[100, 94], [100, 50], [132, 50], [132, 94]]]
    np.testing.assert_allclose(matches.corners, corners, atol=0.02)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scales", [(1, 1), (0.9, 1.2)])
def test_noisy_copies_are_placed_to_a_fraction_of_a_pixel(shape, scales):
    template, mask = SHAPES[shape]
    rng = np.random.default_rng(len(shape))
    poses = copies.scattered(rng, GROUND.shape, template.shape, 5, scales=scales)
    image = copies.scene(GROUND, template, poses, mask, noise=8, order=3)
    matches = sl.Matcher(template, mask, TURN, scales).find(image)
    assert_found(matches, poses)
    assert (np.diff(matches.scores) <= 0).all()


def test_noise_does_not_draw_upright_copies_towards_half_pixels():
    template = texture(6, 48, 48, (3, 6))
    poses = [Pose(40 + 60 * i, 60 + 70 * (i % 2)) for i in range(4)]
    image = copies.scene(GROUND, template, poses, noise=15)
    assert_found(sl.Matcher(template).find(image), poses, pixels=0.2)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_finds_what_an_exhaustive_search_finds(shape):
    """Copies are dimmed, unevenly lit and noisy, so that many score little above the threshold."""
    template, mask = SHAPES[shape]
    rng = np.random.default_rng(7)

    def spoil(values):
        light = np.linspace(-1, 1, values.shape[1])[:, None] * rng.uniform(0, 45)
        noise = rng.normal(0, rng.uniform(0, 20), values.shape)
        return (values + light + noise) * rng.uniform(0.4, 0.9) + rng.uniform(0, 40)

    poses = copies.scattered(rng, GROUND.shape, template.shape, 12)
    image = copies.scene(GROUND, template, poses, mask, change=spoil)
    expected = copies.exhaustive(image, template, mask, range(0, 360, 3), 0.75)
    assert len(expected) >= 3
    matches = sl.Matcher(template, mask, TURN).find(image, 0.7)
    assert copies.errors(matches, expected)[0].max() < 2


@pytest.mark.parametrize("colour", [False, True])
def test_the_score_is_the_masked_coefficient_at_the_final_pose(kernel_set, colour):
    template, ground = (makers.picture(1, 48, 40), makers.picture(2)) if colour else (PART, GROUND)
    mask = bracket(*template.shape[:2], 16)
    image = copies.scene(ground, template, [Pose(70.3, 60.8, 33, 1.1)], mask, noise=20)
    matches = sl.Matcher(template, mask, (20, 40), (1, 1.2)).find(image, 0.7)
    pose = Pose(*matches.centres[0], matches.angles[0], matches.scales[0])
    expected = copies.coefficient(image, template, mask, pose)
    assert expected < 0.97
    assert matches.scores[0] == pytest.approx(expected, abs=0.003)


def test_copies_that_touch_each_other_and_the_border():
    poses = [Pose(22 + 44 * x, 16 + 32 * y) for x in range(3) for y in range(3)]
    assert_found(sl.Matcher(PART, angles=TURN).find(np.tile(PART, (3, 3))), poses)
    assert_found(sl.Matcher(PART, angles=TURN).find(PART), poses[:1])


def test_a_copy_may_stick_out_of_the_image_a_little():
    poses = [Pose(19, 60), Pose(130, 181, 20), Pose(250, 60)]
    matches = sl.Matcher(PART, angles=TURN).find(copies.scene(GROUND, PART, poses))
    assert_found(matches, poses[:2])
    assert matches.scores.min() > 0.99


def test_brackets_inside_each_others_corner_are_both_kept():
    template, mask = SHAPES["bracket"]
    poses = [Pose(100, 100), Pose(112, 88, 180)]
    image = copies.scene(GROUND, template, poses, mask)
    assert_found(sl.Matcher(template, mask, TURN).find(image), poses)


def test_overlap_decides_between_copies_that_cover_each_other():
    tiles = np.tile(texture(8, 32, 12, (1, 2)), (1, 5))
    matcher = sl.Matcher(tiles[:, :48])
    assert [len(matcher.find(tiles, overlap=share)) for share in (0.7, 0.8)] == [1, 2]


@pytest.mark.parametrize("template", [disc(40) < 13, np.pad(np.ones((22, 22), bool), 8)])
def test_a_symmetric_template_gives_one_match_an_object(template):
    template = ndimage.gaussian_filter(template * 200.0, 0.7).astype(np.uint8)
    poses = [Pose(50.5, 60.2, 10), Pose(150, 120.7, 75), Pose(210.3, 50, 200)]
    image = copies.scene(np.zeros_like(GROUND), template, poses, noise=3)
    assert_found(sl.Matcher(template, angles=TURN).find(image), poses, degrees=181)


def test_a_small_mark_decides_the_angle_of_a_nearly_symmetric_part():
    template = np.pad(np.full((70, 70), 200, np.uint8), 8)
    template[14:20, 14:20] = 0
    poses = [Pose(65, 70, 100), Pose(190, 130, 305)]
    image = copies.scene(np.zeros_like(GROUND), template, poses, noise=5)
    assert_found(sl.Matcher(template, angles=TURN).find(image), poses)


def test_a_smooth_template_does_not_slide_off_its_copy():
    y, x = np.indices((36, 56))
    template = (100 + 25 * np.tanh((y - 18) / 5) + 6 * np.sin(x / 9)).astype(np.uint8)
    poses = copies.scattered(np.random.default_rng(0), GROUND.shape, template.shape, 5)
    matches = sl.Matcher(template, angles=TURN).find(copies.scene(GROUND, template, poses), 0.97)
    assert_found(matches, poses, pixels=1, degrees=1)


def test_a_long_fine_template_is_scanned_for_by_a_part():
    template = texture(9, 10, 180, (0.8,))
    poses = [Pose(130.4, 100.2, 25)]
    image = copies.scene(GROUND, template, poses, noise=4)
    assert_found(sl.Matcher(template, angles=(10, 40)).find(image), poses)


@pytest.mark.parametrize("angles", [(0, 0), TURN])
def test_a_mask_of_lines_one_pixel_wide(angles):
    template, mask = texture(13, 30, 24, (1, 2)), bracket(30, 24, 1)
    image = copies.scene(GROUND[:90, :90], template, [Pose(40, 50)], mask)
    assert_found(sl.Matcher(template, mask, angles).find(image, 0.95), [Pose(40, 50)])


def test_only_the_given_ranges_are_searched():
    poses = [Pose(50, 50, -12), Pose(150, 60, 90), Pose(60, 140, 0, 1.6), Pose(200, 140, 15.4)]
    matches = sl.Matcher(PART, angles=(-15, 15)).find(copies.scene(GROUND, PART, poses))
    assert_found(matches, [poses[0], poses[3]])
    assert sorted(matches.angles) == [pytest.approx(-12, abs=0.1), pytest.approx(15)]


def test_a_wide_range_of_scales():
    template = texture(10, 48, 48, (2, 5))
    poses = [Pose(30, 30, 5, 0.55), Pose(50, 140, -5, 1), Pose(180, 100, 0, 1.9)]
    image = copies.scene(GROUND, template, poses, noise=3)
    assert_found(sl.Matcher(template, None, (-10, 10), (0.5, 2)).find(image, 0.9), poses)


@pytest.mark.parametrize("level", [0, 131, 255])
def test_flat_regions_match_nothing(level):
    image = np.full_like(GROUND, level)
    matcher = sl.Matcher(PART, angles=TURN)
    nothing = matcher.find(image, 0.05)
    assert (nothing.centres.shape, nothing.corners.shape) == ((0, 2), (0, 4, 2))
    image[:32, :44] = PART
    assert_found(matcher.find(image), [Pose(22, 16)])


def test_colours_tell_parts_apart_unless_the_image_is_grey():
    red, green = PART[..., None] * np.eye(3, dtype=np.uint8)[:2, None, None]
    image = np.zeros((100, 160, 3), np.uint8)
    image[10:42, 10:54], image[50:82, 90:134] = red, green
    assert_found(sl.Matcher(red).find(image), [Pose(32, 26)])
    both = [Pose(32, 26), Pose(112, 66)]
    assert_found(sl.Matcher(red).find(image.max(axis=2)), both)
    assert_found(sl.Matcher(PART).find(image), both)


def test_a_template_of_one_brightness_is_found_by_its_colours():
    template = np.dstack([PART, 255 - PART, np.full_like(PART, 90)])
    poses = [Pose(60.2, 50.6, 140)]
    image = copies.scene(makers.picture(3), template, poses, noise=4)
    assert_found(sl.Matcher(template, angles=TURN).find(image), poses)


def test_each_object_goes_to_the_template_that_fits_it_best():
    twin, large = PART.copy(), texture(11, 60, 70)
    twin[:10, :10] = 128
    templates = {"part": PART, "twin": twin, "large": large, "detail": large[10:34, 20:44]}
    image = GROUND
    for name, pose in {"part": (50, 50, 30), "twin": (60, 140, 250), "large": (180, 90, 5)}.items():
        image = copies.scene(image, templates[name], [Pose(*pose)])
    matches = sl.Matcher(templates, angles=TURN).find(image, 0.9)
    assert sorted(matches.labels) == sorted(templates)
    np.testing.assert_allclose(matches[matches.labels == "twin"].centres, [[60, 140]], atol=0.1)
    assert [list(templates)[i] for i in matches.indices] == matches.to_dict()["label"]


def test_results_do_not_depend_on_the_threads():
    image, results = texture(12, 400, 500), []
    for threads in (1, 2, 3):
        sl.set_num_threads(threads)
        results.append(sl.Matcher(PART, angles=TURN).find(image, 0.5).to_dict())
    assert len(results[0]["score"]) > 3
    assert results[0] == results[1] == results[2]
