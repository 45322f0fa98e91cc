from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import makers
import sparselets as sl
import twins
from sparselets import _core
from sparselets.detection import detector as detector_module
from sparselets.detection.grammar import SizePenalty, Suppression
from sparselets.detection.merge import merge
from sparselets.io.matlab import read_matlab

SAVED = Path(__file__).parents[1] / "saved"


def assert_equals_twin(grammar, image, threshold):
    octave = grammar.pyramid.levels_per_octave
    levels = sl.hog_pyramid(image, grammar.pyramid.cell_size, octave)
    scales = list(levels.scales)
    if grammar.pyramid.extra_octave:
        levels = sl.hog_pyramid(image, grammar.pyramid.cell_size // 2, octave)[:octave] + levels
        scales = [2 * scale for scale in scales[:octave]] + scales
    expected = twins.detect(grammar, levels, scales, image.shape, threshold)
    found = sl.Detector([grammar]).detect(image, threshold, regress=False)
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(found.scores, expected[:, 4], atol=1e-4, rtol=0)
    np.testing.assert_allclose(found.boxes, expected[:, :4], atol=1e-9)


@pytest.mark.parametrize(
    "grammar",
    [
        makers.star(0, first_octave=1),
        makers.star(1, reach=4, part_size=(6, 5), padding=(2, 7)),
        makers.star(2, reach=4, extra_octave=True, levels_per_octave=2),
        makers.star(3, parts=0, first_octave=1),
        makers.nested(),
    ],
    ids=["unbounded", "bounded", "extra octave", "roots only", "nested"],
)
def test_detection_equals_its_twin(kernel_set, grammar):
    assert_equals_twin(grammar, makers.picture(4, 100, 135), 0.1)


@pytest.mark.parametrize("axis", [0, 1])
def test_tile_borders_lose_nothing(axis):
    detector = sl.Detector([makers.star(levels_per_octave=1)])
    middle = makers.picture(5, 384, 384).take(range(128), 1 - axis)

    def amid_blank(width):
        widths = [(width, width) if i == axis else (0, 0) for i in range(3)]
        found = detector.detect(np.pad(middle, widths), 0.12, regress=False)
        return found.scores, found.boxes - width * np.tile([axis, 1 - axis], 2)

    # A tile holds 192 x 192 cells, so the long strip has two, which meet in the picture.
    (scores, boxes), (whole_scores, whole_boxes) = amid_blank(8192), amid_blank(256)
    assert len(scores) == len(whole_scores) > 20
    np.testing.assert_allclose(scores, whole_scores, atol=1e-5)
    np.testing.assert_allclose(boxes, whole_boxes)


@pytest.mark.parametrize(
    "path",
    [
        "release4/voc2007/car_final.mat",
        "release5/voc2007/car_final.mat",
        "release5/inria/inriaperson_final.mat",
        "release5/voc2007/person_grammar_final.mat",
    ],
)
def test_published_models_equal_the_twin(data, path):
    grammar = read_matlab(data / "models" / path)
    grammar.pyramid = replace(grammar.pyramid, levels_per_octave=1)
    image = sl.read_image(data / "reference/000001.png")[:420:3, ::3]
    best = sl.Detector([grammar]).detect(image, -9).scores[0]
    assert_equals_twin(grammar, image, best - 0.6)


@pytest.mark.parametrize(
    "name",
    [
        "4-000001-person",
        "4-000004-car",
        "4-000010-horse",
        "4-000015-bicycle",
        "5-000001-person",
        "5-000004-car",
    ],
)
def test_detections_equal_the_references(kernel_set, data, name):
    release, number, label = name.split("-")
    reference = np.load(data / f"reference/release{name}.npz")
    detector = sl.load(data / f"models/release{release}/voc2007/{label}_final.mat")
    image = sl.read_image(data / f"reference/{number}.png")
    one_based = [1, 1, 0, 0]

    found = detector.detect(image, -1.1, regress=False)
    np.testing.assert_allclose(found.boxes + one_based, reference["nms"][:, :4], atol=1e-6)
    np.testing.assert_allclose(found.scores, reference["nms"][:, 5], atol=0.05)
    np.testing.assert_allclose(found.parts[0] + one_based, reference["raw_parts"][0, 1:], atol=1e-6)
    assert found.profile["candidates"] == pytest.approx(reference["raw_count"].item(), rel=0.01)

    final = detector.detect(image, detector.low_thresholds)
    sure = reference["final"][:, 5] > (-np.inf if release == "4" else -1.0)
    np.testing.assert_allclose(
        final.boxes[: sure.sum()] + one_based, reference["final"][sure, :4], atol=1e-6
    )


def test_the_median_score_error_is_small(data, voc2007):
    errors = []
    for path in data.glob("reference/release4-*.npz"):
        _, number, label = path.stem.split("-")
        found = voc2007.detect(data / f"reference/{number}.png", -1.1, regress=False)
        errors += list(found.scores[found.labels == label] - np.load(path)["nms"][:, 5])
    assert np.median(np.abs(errors)) < 1e-3
    assert voc2007.part_bank.weights.shape == (960, 6, 6, 32)
    assert len(voc2007.classes) == 20


def test_regression_moves_boxes_by_the_parts_places():
    grammar = makers.star(components=1, parts=1, regresses=True)
    rule = grammar.symbols[0][0]
    rule.regression[:] = [0, 0.1, 0, 0]
    rule.edges[1].regression_x[:] = [0.1, 0, 0, 0]
    plain, moved = (
        sl.Detector([grammar]).detect(makers.picture(), -1, regress) for regress in (False, True)
    )
    (x1, y1, x2, y2), part = plain.boxes[0], plain.parts[0][0]
    offset = (part[0] + part[2] - x1 - x2) / 2
    np.testing.assert_allclose(
        moved.boxes[0], [max(x1 + 0.1 * offset, 0), y1 + 0.1 * (y2 - y1 - 1), x2, y2]
    )


def test_mixed_models_give_what_each_gives_alone(pictures):
    grammars = [
        makers.star(0, "a"),
        makers.star(1, "b", 3, reach=4, part_size=(6, 5), padding=(9, 2), extra_octave=True),
        makers.star(2, "a", levels_per_octave=2, cell_size=6),
        makers.nested(),
    ]
    together = merge([sl.Detector([grammar]) for grammar in grammars])
    assert together.classes == ["a", "b", "a#2", "nested"]
    with pytest.raises(ValueError, match="part_banks"):
        _ = together.part_bank
    found = together.detect(pictures[0], 0.1)
    assert (np.diff(found.scores) <= 0).all()
    for name, grammar in zip(together.classes, grammars, strict=True):
        grammar.name = name
        makers.assert_same(
            found[found.labels == name], sl.Detector([grammar]).detect(pictures[0], 0.1), 1e-5
        )


@pytest.mark.parametrize("compressed", [False, True])
def test_tiled_features_give_the_same_detections(monkeypatch, pictures, compressed):
    detector = merge(
        [sl.Detector([makers.star(extra_octave=True)]), sl.Detector([makers.nested()])]
    )
    if compressed:
        detector = sl.compress(detector, pictures[:3], n_atoms=5, sparsity=0)
    image = makers.picture(6, 620, 1750)
    whole = detector.detect(image, 0.25)
    monkeypatch.setattr(detector_module._core, "PYRAMID_BYTES", 0)
    makers.assert_same(detector.detect(image, 0.25), whole)


def test_thread_counts_give_identical_results(kernel_set, detector):
    image = makers.picture(7, 300, 400)
    sl.set_num_threads(1)
    serial = detector.detect(image)
    sl.set_num_threads(2)
    makers.assert_same(detector.detect(image), serial)
    makers.assert_same(next(detector.detect_many([image])), serial)


def test_size_limits_skip_levels(detector):
    image = makers.picture(8, 300, 400)
    everything = detector.detect(image, 0)
    some = detector.detect(image, 0, min_size=60, max_size=100)
    inside = (some.boxes[:, :2] > 0).all(axis=1) & (some.boxes[:, 2:] < (400, 300)).all(axis=1)
    sizes = np.sqrt((some.boxes[inside, 2:] - some.boxes[inside, :2]).prod(axis=1))
    assert 60 <= sizes.min() <= sizes.max() <= 100
    assert some.profile["candidates"] < everything.profile["candidates"] / 2
    assert len(detector.detect(image, 0, min_size=5000)) == 0


@pytest.mark.parametrize("proposer", ["exact", "sparselets", "nested"])
def test_small_windows_pay_the_size_penalty(proposer, detector, pictures):
    model = {
        "exact": detector,
        "sparselets": sl.load(SAVED / "v3-sparselets.npz"),
        "nested": sl.load(SAVED / "v3-nested.npz"),
    }[proposer]
    plain = replace(model.grammars[0], suppression=Suppression(1, 1, 1), clips=False)
    penalised = sl.Detector([replace(plain, size_penalty=SizePenalty(below=40, rate=0.5))])

    def scores(model, **options):
        found = model.detect(pictures[0], 0, regress=False, **options)
        sizes = np.sqrt((found.boxes[:, 2:] - found.boxes[:, :2]).prod(axis=1))
        return dict(
            zip(map(bytes, found.boxes), zip(found.scores, sizes, strict=True), strict=True)
        )

    for options, below in ({}, 40), ({"zoom": 1.25}, 32), ({"min_size": 30}, 30):
        before, after = scores(sl.Detector([plain]), **options), scores(penalised, **options)
        (old, sizes), (new, _) = (
            np.array([own[box] for box in after if box in before]).T for own in (before, after)
        )
        assert "min_size" in options or sizes.min() < 0.9 * below < sizes.max()
        np.testing.assert_allclose(old - new, 0.5 * np.log2(below / sizes).clip(0), atol=0.03)


def test_a_min_size_under_every_window_enlarges_the_image(detector):
    image = makers.picture(8, 60, 80)
    smallest = 8 * np.sqrt(15)
    for least, zoom in ((smallest, 1), (smallest / 1.5, 2), (smallest / 3, 4)):
        found = detector.detect(image, 0, min_size=least)
        makers.assert_same(found, detector.detect(image, 0, min_size=least, zoom=zoom))
        assert np.sqrt((found.boxes[:, 2:] - found.boxes[:, :2]).prod(axis=1)).min() < 1.3 * least
    makers.assert_same(detector.detect(image, min_size=0.01), detector.detect(image, zoom=4))
    makers.assert_same(detector.detect(image, min_size=0), detector.detect(image))


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (300, 7), (19, 19)])
def test_tiny_images_have_no_features_and_no_detections(detector, shape):
    image = makers.picture(0, *shape)
    assert sl.hog(image).size == 0
    assert np.isneginf(detector.part_bank.max_pool(sl.hog_pyramid(image))).all()
    found = detector.detect(image, -100)
    assert (found.boxes.shape, found.labels.shape, found.parts) == ((0, 4), (0,), [])


def test_thresholds(detector, pictures):
    low = detector.detect(pictures[0], 0.1)
    makers.assert_same(detector.detect(pictures[0]), low[low.scores > 0.2])
    makers.assert_same(detector.detect(pictures[0], {"blob": 0.1}), low)
    makers.assert_same(detector.detect(pictures[0], -np.inf)[: len(low)], low)
    assert len(detector.detect(pictures[0], np.inf)) == 0
    for bad, message in (
        ({"cat": 0}, "no class 'cat'"),
        ([0, 1], "one per class"),
        (np.nan, "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            detector.detect(pictures[0], bad)
    with pytest.raises(ValueError, match="min_size"):
        detector.detect(pictures[0], min_size=9, max_size=8)


def test_the_binding_checks_arrays(detector):
    for image in (
        np.zeros((9, 9, 3)),
        np.zeros((9, 9), np.uint8),
        np.zeros((9, 9, 6), np.uint8)[..., ::2],
    ):
        with pytest.raises(ValueError, match="an image must"):
            _core.hog(image, 8)
