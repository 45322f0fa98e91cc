"""Reading, editing and building detectors, and what a model says of its own search."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.boxes import overlaps
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import Calibration, Suppression
from sparselets.features import Features, PyramidSpec, flipped


@pytest.fixture(scope="module")
def exact():
    return sl.Detector([makers.star(seed, name, 4, 8) for seed, name in enumerate("abc")])


def proposing(detector, n_atoms):
    parts = detector.banks[1]
    u, s, vt = np.linalg.svd(parts.bank.weights.reshape(len(parts.bank), -1), full_matrices=False)
    bank = sl.SparseletBank(vt[:n_atoms].reshape(-1, 4, 4, 32), (u * s)[:, :n_atoms])
    rough = replace(parts, bank=bank, original=parts.bank, errors=np.full(len(bank), 0.02, "f4"))
    return makers.with_margin(detector, 0.3).with_banks({parts: rough})


def test_grammars_come_back_from_the_arrays(tmp_path, pictures):
    detector = sl.Detector([makers.star(regresses=True, max_size=90), makers.nested()])
    detector.save(tmp_path / "model.npz")
    again = sl.Detector(sl.load(tmp_path / "model.npz").grammars)
    np.testing.assert_equal(again.to_arrays(), detector.to_arrays())
    assert again.grammars[1].components[1].edges[2].anchor == (3, 3, 2)
    makers.assert_same(again.detect(pictures[0]), detector.detect(pictures[0]))


def test_editing_a_class_shares_the_banks(exact, pictures):
    fast = proposing(exact, 8)
    grammars = fast.grammars
    grammars[0].name, grammars[1].threshold = "renamed", 9.0
    edited = sl.Detector(grammars)
    assert edited.banks == fast.banks == fast.with_thresholds({"a": 0}).banks
    assert set(edited.detect(pictures[0]).labels) == {"renamed", "c"}
    assert fast.classes == ["a", "b", "c"]
    assert fast.with_thresholds({"a": 0}).thresholds.tolist() == [0, 0.2, 0.2]


def test_a_replaced_filter_is_the_one_that_runs(exact, pictures):
    def edited(detector):
        grammars = detector.grammars
        part = grammars[0].filters[1]
        grammars[0].filters[1] = replace(part, weights=-3 * part.weights)
        return sl.Detector(grammars).detect(pictures[0])

    makers.assert_same(edited(proposing(exact, 8)), edited(exact), 1e-5)
    assert not np.isin(edited(exact).scores, exact.detect(pictures[0]).scores).all()


@pytest.mark.parametrize(("n_atoms", "stays_sparse"), [(None, False), (8, True), (80, False)])
def test_select_keeps_only_those_classes_work(exact, pictures, n_atoms, stays_sparse):
    some = (proposing(exact, n_atoms) if n_atoms else exact).select(["C", "a"])
    assert some.classes == ["c", "a"]
    assert (len(some.part_bank), len(some.root_banks[0]), some.rescores) == (64, 8, stays_sparse)
    everything = exact.detect(pictures[0])
    makers.assert_same(some.detect(pictures[0]), everything[everything.labels != "b"], 1e-5)
    for bad, message in ((["dog"], "no class 'dog'"), ([], "no classes")):
        with pytest.raises(ValueError, match=message):
            exact.select(bad)


def test_a_class_is_named_in_any_spelling():
    both = sl.Detector([makers.star(name="Fire truck"), makers.star(1)])
    assert both.select("fire_truck").classes == ["Fire truck"]
    assert both.with_thresholds({"FIRE_TRUCK": 3}).thresholds.tolist() == [3, 0.2]


def test_published_models_default_to_a_usable_threshold(data, voc2007):
    saved = sl.load(data / "models/saved-v1/voc2007-default.npz")
    image = data / "reference/000004.png"
    for detector in (voc2007, saved):
        defaults = dict(zip(detector.classes, detector.thresholds.round(2), strict=True))
        assert (defaults["bus"], defaults["car"], defaults["person"]) == (-0.6, -0.54, -0.46)
        np.testing.assert_array_equal(detector.recall_thresholds, voc2007.recall_thresholds)
        assert set(detector.detect(image).labels) == {"car"}
        assert "person" in detector.detect(image, "recall").labels
    makers.assert_same(saved.detect(image), voc2007.detect(image), 1e-4)
    with pytest.raises(ValueError, match="recall"):
        voc2007.detect(image, "precision")


def test_zoom_equals_enlarging_by_hand(pictures):
    small = pictures[0]
    large = np.asarray(Image.fromarray(small).resize((300, 240), Image.Resampling.BICUBIC))
    window = sl.hog(large)[8:14, 10:17]
    detector = sl.Detector.from_filters(window - window.mean(), -1, "patch")
    zoomed, by_hand = detector.detect(small, zoom=2), detector.detect(large)
    np.testing.assert_allclose(zoomed.boxes[0], [44, 36, 72, 60])
    np.testing.assert_allclose(zoomed.boxes[0], by_hand.boxes[0] / 2)
    assert zoomed.scores[0] == pytest.approx(by_hand.scores[0], rel=0.05)
    np.testing.assert_allclose(
        detector.detect(np.repeat(np.repeat(large, 2, 0), 2, 1), zoom=0.5).boxes[0],
        2 * by_hand.boxes[0],
    )
    for zoom in (0, -1, np.nan, 17):
        with pytest.raises(ValueError, match="zoom must be"):
            detector.detect(small, zoom=zoom)
    with pytest.raises(ValueError, match="past the limit"):
        detector.detect(np.zeros((1000, 1000), np.uint8), zoom=16)


def test_from_filters_scores_as_the_linear_model_does(pictures):
    features = sl.hog(pictures[1])
    windows = features[2:7, 3:7], features[6:10, 9:15], features[:3, :3]
    weights = [w - w.mean() + np.eye(32)[31] for w in windows]
    detector = sl.Detector.from_filters(weights, [-1, -2, -99], ["tall", "wide", "tall"])
    assert [len(grammar.components) for grammar in detector.grammars] == [2, 1]
    found = detector.detect(pictures[1])
    for name, w, window, bias, box in zip(
        ("tall", "wide"),
        weights,
        windows,
        (-1, -2),
        ([32, 24, 64, 64], [80, 56, 128, 88]),
        strict=False,
    ):
        best = found[found.labels == name][0]
        assert best.scores[0] == pytest.approx((w * window).sum() + bias, abs=1e-4)
        assert best.boxes[0].tolist() == box
    for arguments, message in (
        ((np.ones((2, 640)), [0, 0], "a"), "reshape"),
        ((np.ones((2, 32, 4, 5)), [0, 0], "a"), "reshape"),
        ((weights, 0, "a"), "3 filters need"),
    ):
        with pytest.raises(ValueError, match=message):
            sl.Detector.from_filters(*arguments)


def test_a_users_own_detections():
    found = sl.Detections([[1, 2, 3, 4], [0, 0, 9, 9]], [0.5, 0.25], ["a", "b"])
    frame = pd.DataFrame(found[1:].to_dict())
    assert frame.to_dict("records") == [dict(label="b", score=0.25, x1=0, y1=0, x2=9, y2=9)]  # noqa: C408
    assert pd.DataFrame(sl.Detections([], [], []).to_dict()).shape == (0, 6)
    for boxes, message in (
        ([1, 2, 3, 4], "rows of"),
        ([[5, 5, 2, 2]], "width"),
        ([[0] * 4] * 2, "2 scores"),
    ):
        with pytest.raises(ValueError, match=message):
            sl.Detections(boxes, [1], ["a"])


@pytest.mark.parametrize(
    "rule",
    [
        Suppression(0.3, 1, 1),
        Suppression(1, 0.213, 1),
        Suppression(1, 1, 0.4),
        Suppression(0.2, 0.9, 0.9, True),
    ],
)
def test_suppression_follows_the_model(pictures, rule):
    def boxes(suppression):
        return sl.Detector([makers.star(suppression=suppression)]).detect(pictures[0], 0.15).boxes

    def suppresses(a, b):
        shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
        better, worse = (a[2:] - a[:2]).prod(), (b[2:] - b[:2]).prod()
        around = (np.maximum(a[2:], b[2:]) - np.minimum(a[:2], b[:2])).prod()
        whole = around if rule.enclosing else better + worse - shared
        return (shared / np.array([whole, worse, better]) > np.add(rule[:3], 1e-9)).any()

    everything, kept = boxes(Suppression(1, 1, 1)), []
    for box in everything:
        if not any(suppresses(other, box) for other in kept):
            kept.append(box)
    assert 3 < len(kept) < len(everything) / 2
    np.testing.assert_array_equal(boxes(rule), kept)


def test_a_class_has_its_own_sizes_probabilities_angles_and_edges(pictures):
    grammar = makers.star(min_size=35, max_size=50, clips=False, calibration=Calibration(2, -1))
    grammar.components[1].angle = 45
    detector = sl.Detector([grammar])

    def sizes(**options):
        boxes = detector.detect(pictures[0], 0, **options).boxes
        return np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))

    assert 35 <= sizes().min() <= sizes().max() <= 50 < sizes(min_size=51).min()
    assert 15 <= sizes(zoom=2).min() < 30
    for lifted in (sizes(min_size=0), sizes(max_size=np.inf)):
        assert lifted.min() < 35
        assert lifted.max() > 50
    found = detector.detect(pictures[0], -1)
    assert found.boxes.min() < 0
    assert set(found.to_dict()["angle"]) == {0, 45}
    np.testing.assert_allclose(found.probabilities, 1 / (1 + np.exp(1 - 2 * found.scores)))


def test_regressors_move_boxes_by_the_features(pictures):
    grammar = makers.star(components=1, parts=0, regresses=True, suppression=Suppression(1, 1, 1))
    weights = np.full(grammar.filters[0].weights.shape, 1e-3)
    grammar.filters += [Filter(k * weights, Role.REGRESSOR, 0.01 * k) for k in (0, 0, -1, 0)]
    grammar.components[0].regressor = 1
    plain, moved = (
        sl.Detector([grammar]).search(pictures[0], -1, limit=1, regress=regress, with_features=True)
        for regress in (False, True)
    )
    x1, _, x2, _ = plain.boxes[0]
    shift = -(1e-3 * plain.features[0].sum() + 0.01) * (x2 - x1 - 1)
    np.testing.assert_allclose(moved.boxes[0] - plain.boxes[0], [0, 0, shift, 0], atol=1e-4)
    grammar.components[0].edges[0].target = 1
    with pytest.raises(ValueError, match="wrong role"):
        sl.Detector([grammar])


@pytest.mark.parametrize("features", [Features.HOG, Features.COLOUR_HOG])
def test_a_search_can_be_held_to_or_from_a_box(pictures, features):
    grammar = makers.star(components=1, features=features, suppression=Suppression(1, 1, 1))
    detector, box = sl.Detector([grammar]), np.array([40.0, 30, 100, 70])
    everything = detector.search(pictures[0], -9)
    near = overlaps(everything.boxes, box[None])[:, 0] >= 0.6
    inside = detector.search(pictures[0], -9, within=box, overlap=0.6, with_features=True)
    outside = detector.search(pictures[0], -9, avoid=box[None], overlap=0.6, limit=3000)
    assert near.sum() > 5
    np.testing.assert_allclose(inside.scores, everything.scores[near], atol=1e-5)
    np.testing.assert_allclose(outside.scores, everything.scores[~near][:3000], atol=1e-5)

    rule, own = grammar.components[0], inside.parts.detection == 0
    dx, dy = inside.parts.dx[own], inside.parts.dy[own]
    costs = (np.array([edge.costs for edge in rule.edges[1:]]).T * [dx**2, dx, dy**2, dy]).sum()
    weights = np.concatenate([item.weights.ravel() for item in grammar.filters])
    assert np.abs(inside.features[0] @ weights - costs + rule.bias - inside.scores[0]).min() < 1e-4


def test_colour_cells_describe_colour_and_flip():
    spec, image = PyramidSpec(Features.COLOUR_HOG, levels_per_octave=1), makers.picture(2, 96, 128)
    cells, mirrored = (spec.levels(pixels)[1] for pixels in (image, image[:, ::-1]))
    np.testing.assert_array_equal(cells[..., :27], sl.hog(image)[..., :27])
    np.testing.assert_allclose(
        flipped(cells, spec.features)[..., 27:], mirrored[..., 27:], atol=1e-5
    )
    grey, red, blue = (
        spec.levels(np.full((40, 40, 3), colour, np.uint8))[1][0, 0, 27:31]
        for colour in (51, (255, 0, 0), (0, 0, 255))
    )
    np.testing.assert_allclose(grey, [0.17, 0.425, 0.425, 0], atol=1e-6)
    assert red[1] > 0.7 > 0.1 > blue[2] and 0.85 >= blue[3] > 0.6
