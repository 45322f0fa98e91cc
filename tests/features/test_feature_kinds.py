"""A kind of features that the library does not know, and dense detectors on it."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import makers
import sparselets as sl
import twins
from sparselets import _core
from sparselets.boxes import overlaps
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import (
    Anchor,
    Costs,
    Edge,
    Grammar,
    Padding,
    Rule,
    Suppression,
    Voting,
    Window,
)
from sparselets.detection.merge import merge
from sparselets.detection.suppression import suppress
from sparselets.features import FeatureKind, PyramidSpec, flipped

IMAGE = makers.picture(1, 150, 210)


class Projections(FeatureKind):
    """Fixed mixes of the mean colours of each cell's four quarters."""

    name = "projections"
    channels = 50
    stride = 16

    def __init__(self, weights):
        self.weights, self.shapes = weights, []

    def map(self, pixels):
        self.shapes.append(pixels.shape[:2])
        return self.cells(pixels, self.stride)

    def cells(self, pixels, stride):
        rows, cols = -(-np.array(pixels.shape[:2]) // stride)
        whole = np.zeros((rows * stride, cols * stride, 3))
        whole[: len(pixels), : pixels.shape[1]] = pixels / 32 - 4
        means = whole.reshape(rows, 2, stride // 2, cols, 2, stride // 2, 3).mean(axis=(2, 5))
        return np.einsum("yaxbc,abck->yxk", means, self.weights)

    def to_arrays(self):
        return {"weights": self.weights}

    @classmethod
    def from_arrays(cls, arrays):
        return cls(arrays["weights"])


class Windowed(Projections):
    name = "windowed projections"
    stride = 6
    origin, window, context = -1.5, 70, 5


def kind(cls=Projections, seed=0, **changes):
    made = cls(np.random.default_rng(seed).normal(size=(2, 2, 3, 50)))
    vars(made).update(changes)
    return made


def dense(features, name="thing", seed=0, **settings):
    weights = np.random.default_rng(seed).normal(size=(5, 3, 3, 50)).astype(np.float32)
    filters = [Filter(weights[0] / 40, Role.ROOT)]
    filters += [Filter(w / 400, Role.REGRESSOR, 0.01) for w in weights[1:]]
    rule = Rule(
        [Edge(0)],
        np.zeros(3),
        Window(5, 5, -1, -1),
        regression=np.array([0.1, 0, 0, -0.1]),
        regressor=1,
    )
    usual = {
        "pyramid": PyramidSpec(features, levels_per_octave=2),
        "regresses_first": True,
        "suppression": Suppression(0.45, 1),
        "voting": Voting(0.6, -1),
    }
    return Grammar(name, filters, [[rule]], 1.0, 0.0, -1.0, **usual | settings)


def plain_detections(grammar, threshold, sizes=(0, np.inf)):
    pyramid = grammar.pyramid.levels(IMAGE)
    weights = np.stack([f.weights for f in grammar.filters])
    biases = np.array([f.bias for f in grammar.filters])
    rows = []
    for level, stride, origin in zip(pyramid, pyramid.strides, pyramid.origins, strict=True):
        scores, *shifts = twins.correlate(weights, biases, np.pad(level, ((1, 1), (1, 1), (0, 0))))
        y, x = np.indices(scores.shape)
        sides = np.dstack([x - 2, y - 2, x + 3, y + 3]) + 5 * (
            np.dstack(shifts) + grammar.components[0].regression
        )
        rows.append(
            np.dstack([(origin + stride * sides).clip(0, IMAGE.shape[1::-1] * 2), scores]).reshape(
                -1, 5
            )
        )
    table = np.concatenate(rows)
    size = np.sqrt((table[:, 2:4] - table[:, :2]).clip(0).prod(axis=1))
    table = table[(size > sizes[0]) & (size <= sizes[1])]
    table = table[np.argsort(-table[:, 4])]
    boxes, scores, kept = table[:, :4], table[:, 4], []
    for i in np.flatnonzero(scores > threshold):
        if not (overlaps(boxes[[i]], boxes[kept]) > 0.45).any():
            kept.append(i)
    votes = np.eye(len(boxes))[kept]
    if grammar.voting.overlap:
        near = overlaps(boxes[kept], boxes) >= grammar.voting.overlap
        votes = np.maximum(votes, near & (scores > grammar.voting.floor)) * special.expit(scores)
    voted = votes @ boxes / votes.sum(axis=1, keepdims=True)
    rows, own = suppress(boxes[::-1], scores[::-1], grammar.suppression, grammar.voting, threshold)
    np.testing.assert_array_equal(scores[::-1][rows], scores[kept])
    np.testing.assert_allclose(own, voted, atol=1e-9)
    return voted, scores[kept]


def assert_plain(found, expected):
    assert len(found) == len(expected[1]) > 3
    np.testing.assert_allclose(found.boxes, expected[0], atol=0.01)
    np.testing.assert_allclose(found.scores, expected[1], atol=1e-4)


@pytest.mark.usefixtures("kernel_set")
def test_a_detector_on_new_features_runs_saves_and_reloads(tmp_path):
    grammar = dense(kind())
    assert grammar.pyramid.levels(IMAGE)[0].min() < -1
    detector = sl.Detector([grammar])
    found = detector.detect(IMAGE)
    assert_plain(found, plain_detections(grammar, 1))
    assert "Projections(50 channels)" in repr(detector)
    detector.save(tmp_path / "model.npz")
    for copy in (sl.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(detector))):
        makers.assert_same(copy.detect(IMAGE), found)
        assert copy.grammars[0].pyramid == grammar.pyramid


@pytest.mark.parametrize("voting", [Voting(), Voting(0.5, 0.5)])
def test_boxes_do_not_depend_on_the_threshold(voting):
    grammar = dense(kind(), voting=voting)
    detector = sl.Detector([grammar])
    low = detector.detect(IMAGE, -3)
    assert_plain(low, plain_detections(grammar, -3))
    makers.assert_same(detector.detect(IMAGE), low[low.scores > 1])


def test_filters_can_be_kept_inside_the_maps():
    spec = PyramidSpec(kind(), max_levels=1)
    grammar = dense(
        spec.features, pyramid=spec, padding=Padding(-1, -1), suppression=Suppression(1, 1)
    )
    grammar.filters[0] = Filter(grammar.filters[0].weights[:1, :1], Role.ROOT)
    expected = spec.levels(IMAGE)[0] @ grammar.filters[0].weights.ravel()
    found = sl.Detector([grammar]).detect(IMAGE, -np.inf, regress=False)
    np.testing.assert_allclose(found.scores[::-1], np.sort(expected, None), atol=1e-4)


def test_sizes_are_those_of_the_regressed_boxes():
    grammar = dense(kind(), voting=Voting())
    found = sl.Detector([grammar]).detect(IMAGE, 0, min_size=62, max_size=170)
    assert_plain(found, plain_detections(grammar, 0, (62, 170)))


def test_the_pyramid_shrinks_the_image_and_calls_the_kind_again():
    features = kind(Windowed, window=999)
    pyramid = PyramidSpec(features, levels_per_octave=1, zoom=0.8).levels(IMAGE)
    assert sorted(features.shapes) == [(30, 42), (60, 84), (120, 168)]
    np.testing.assert_allclose(pyramid.strides, [7.5, 15, 30])
    np.testing.assert_allclose(pyramid.origins, [-1.875, -3.75, -7.5])
    np.testing.assert_allclose(
        pyramid[1], features.map(twins.resize(IMAGE, 0.4).round()), atol=0.02
    )
    assert len(PyramidSpec(features, max_levels=3).levels(IMAGE)) == 3


def test_only_the_levels_that_are_wanted_are_computed():
    features = kind()
    detector = sl.Detector(
        [dense(features, pyramid=PyramidSpec(features, levels_per_octave=1, max_levels=2))]
    )
    for options, heights in (
        ({}, [75, 150]),
        ({"min_size": 200}, [75]),
        ({"max_size": 20}, [150]),
        ({"min_size": 40}, [75, 150, 300]),
    ):
        features.shapes.clear()
        detector.detect(IMAGE, **options)
        assert sorted(rows for rows, _ in features.shapes) == heights


def test_windows_threads_and_the_budget_change_nothing(monkeypatch):
    features = kind(Windowed)
    whole = PyramidSpec(kind(Windowed, window=999), levels_per_octave=1, zoom=0.9).levels(IMAGE)
    for cut, expected in zip(
        PyramidSpec(features, levels_per_octave=1, zoom=0.9).levels(IMAGE), whole, strict=True
    ):
        np.testing.assert_allclose(cut, expected, atol=1e-5)
    assert np.max(features.shapes) <= 70
    detector = sl.Detector([dense(features)])
    sl.set_num_threads(1)
    expected = detector.detect(IMAGE)
    sl.set_num_threads(2)
    monkeypatch.setattr(_core, "PYRAMID_BYTES", 50_000)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(detector.detect, [IMAGE] * 3):
            makers.assert_same(found, expected)


def test_kinds_mix_in_one_detector_and_equal_ones_are_shared():
    first, equal = kind(), kind()
    grammars = [dense(first, "a"), dense(equal, "b", 1), dense(kind(seed=1), "c"), makers.star()]
    alone = [sl.Detector([grammar]) for grammar in grammars]
    both = merge(alone)
    assert both.to_arrays()["features.name"].tolist() == [b"projections", b"projections", b"HOG"]
    both.detect(IMAGE)
    assert len(first.shapes + equal.shapes) == 4
    found = pickle.loads(pickle.dumps(both)).detect(IMAGE)
    for detector in alone:
        own = found.boxes[found.labels == detector.classes[0]]
        np.testing.assert_allclose(own, detector.detect(IMAGE).boxes, atol=1e-3)


def test_parts_move_on_signed_features_with_their_own_padding():
    padding = np.linspace(-1, 1, 50)
    grammar = dense(kind(padding=padding), regresses_first=False, voting=Voting())
    grammar.filters.append(Filter(grammar.filters[1].weights[:2, :2] * 10, Role.PART))
    grammar.components[0].edges.append(Edge(5, True, Anchor(1, 1), Costs(0.3, 0, 0.3, 0), -1))
    found = sl.Detector([grammar]).search(IMAGE, 0, with_features=True)
    weights = np.concatenate([grammar.filters[i].weights.ravel() for i in (0, 5)])
    moves = found.parts.dx**2 + found.parts.dy**2
    assert moves.any()
    np.testing.assert_allclose(
        found.scores, np.array(found.features) @ weights - 0.3 * moves, atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:this does")
def test_compression_leaves_classes_whose_filters_are_not_the_cost():
    detector = sl.Detector([dense(kind(), rivals=("blob",)), makers.star()])
    alone = detector.select("thing")
    with pytest.warns(sl.CompressionWarning, match="computing the features"):
        assert sl.compress(alone, [IMAGE]) is alone
    with pytest.warns(sl.CompressionWarning, match=r"\['thing'\] stay exact"):
        mixed = sl.compress(detector, [IMAGE], n_atoms=4)
    assert [g.rivals for g in mixed.grammars] == [("blob",), ("thing",)]
    assert mixed.part_bank.n_atoms == 4
    makers.assert_same(mixed.select("thing").detect(IMAGE), alone.detect(IMAGE))


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
@pytest.mark.parametrize("bounded", [False, True], ids=["floats", "16 bits"])
def test_many_filters_on_new_features_become_sparselets(bounded):
    features = kind(stride=4)
    if bounded:
        features.low, features.high = 0, 1
        features.map = lambda pixels: special.expit(features.cells(pixels, 4))
    weights = makers.related_filters(60, (3, 3, 50), rank=3)
    rules = [Rule([Edge(i)], np.zeros(3), Window(3, 3)) for i in range(60)]
    spec = PyramidSpec(features, levels_per_octave=1)
    exact = sl.Detector(
        [Grammar("many", [Filter(w, Role.ROOT) for w in weights], [rules], 0, 0, 0, spec)]
    )
    expected = exact.detect(IMAGE)[:20]
    exact = sl.Detector(
        [
            replace(
                exact.grammars[0],
                recall_threshold=expected.scores[-1],
                low_threshold=expected.scores[-1],
            )
        ]
    )
    fast = sl.compress(exact, [IMAGE, IMAGE[::-1]], n_atoms=6, sparsity=0)
    assert fast.root_banks[0].n_atoms == 6
    makers.assert_same(fast.detect(IMAGE, expected.scores[-1] - 1e-4)[:20], expected, 1e-4)


def test_only_a_kind_with_a_mirror_is_flipped():
    cells = np.arange(100).reshape(1, 2, 50)
    np.testing.assert_array_equal(
        flipped(cells, kind(mirror=range(49, -1, -1))).ravel(), np.arange(100)[::-1]
    )
    with pytest.raises(ValueError, match="flip the pixels"):
        flipped(cells, kind())


def test_a_dropped_detector_frees_its_kind():
    features = kind()
    sl.Detector([dense(features)]).detect(IMAGE)
    alive = weakref.ref(features)
    del features
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stride": 0}, "stride must be"),
        ({"context": 510}, "no room"),
        ({"padding": [0]}, "each channel"),
        ({"mirror": [0] * 50}, "each channel once"),
        ({"low": 0}, "outside 0"),
        ({"map": lambda _: np.zeros((1, 1, 50))}, "must have the shape"),
        ({"map": lambda _: int("its own")}, "its own"),
        ({"weights": np.full((2, 2, 3, 50), np.nan)}, "NaN"),
        ({"weights": np.array("text")}, "cannot save"),
    ],
)
def test_a_faulty_kind_gets_a_clear_error(changes, message):
    with pytest.raises(ValueError, match=message):
        sl.Detector([dense(kind(**changes))]).detect(IMAGE)


def test_an_unknown_name_says_what_to_do():
    arrays = sl.Detector([dense(kind())]).to_arrays() | {"features.name": np.array([b"other"])}
    with pytest.raises(ValueError, match=r"'other'.*import the module"):
        sl.Detector.from_arrays(arrays)


class Octaves(Projections):
    name = "projections in octaves"
    stride, octaves = 4, 3

    def maps(self, pixels):
        return [self.map(pixels), self.cells(pixels, 8), self.cells(pixels, 16)]


@pytest.mark.parametrize(("window", "apart"), [(256, 0), (128, 1)])
def test_the_first_picture_that_fits_a_window_gives_the_coarser_levels(window, apart):
    features = kind(Octaves, window=window)
    pyramid = PyramidSpec(features, levels_per_octave=1).levels(IMAGE)
    assert list(pyramid.strides) == [4 << level for level in range(apart + 3)]
    assert len(features.shapes) == 1 + 4 * apart
    picture = PyramidSpec(kind(Octaves), levels_per_octave=1, zoom=0.5**apart).levels(IMAGE)
    np.testing.assert_equal(list(pyramid)[apart:], list(picture))
    if not apart:
        for level, expected in zip(pyramid, features.maps(IMAGE), strict=True):
            np.testing.assert_allclose(level, expected, atol=1e-5)


def test_a_kind_must_give_a_map_for_each_octave():
    with pytest.raises(ValueError, match="each of their 2 octaves, got 1"):
        PyramidSpec(kind(octaves=2)).levels(IMAGE)
