"""The default compression of a detector: nested atoms, whose work follows the threshold."""

from dataclasses import replace

import numpy as np
import pytest

import makers
import sparselets as sl
from sparselets.compression.detector.points import _object_spread
from sparselets.compression.sizing import CompressionWarning
from sparselets.detection import detector as detector_module
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import Anchor, Costs, Edge, Padding, Suppression
from sparselets.detection.merge import merge
from sparselets.evaluation.evaluate import reproduced
from sparselets.features import Features, flipped


def photos(start, count, rows=200, cols=260):
    return [makers.picture(seed, rows, cols) for seed in range(start, start + count)]


def with_usual_thresholds(grammars):
    """About four default detections of each class in a picture, and twelve at the low ones."""
    results = sl.Detector(grammars).detect_many(photos(90, 2), threshold=-9)
    found = [(f.scores, f.labels) for f in results]
    for grammar in grammars:
        scores = np.sort(np.concatenate([s[labels == grammar.name] for s, labels in found]))[::-1]
        grammar.threshold = scores[8]
        grammar.recall_threshold = grammar.low_threshold = scores[24]
    return sl.Detector(grammars)


def stars(seeds):
    return [makers.star(seed, f"kind{seed}", 4, 6, part_size=(6, 6)) for seed in seeds]


@pytest.fixture(scope="module")
def sample():
    return photos(0, 12)


@pytest.fixture(scope="module")
def exact():
    return with_usual_thresholds(stars(range(4)))


@pytest.fixture(scope="module")
def fast(exact, sample):
    return sl.compress(exact, sample)


def assert_keeps(exact, fast, images, share=0.98, threshold=None):
    """The same boxes with the same scores, but for the tolerance and two standard errors."""
    kept = []
    for image in images:
        expected, found = exact.detect(image, threshold), fast.detect(image, threshold)
        rows = reproduced(expected, found, 0.999)
        kept += [
            r >= 0 and abs(found.scores[r] - s) < 1e-5
            for r, s in zip(rows, expected.scores, strict=True)
        ]
        assert (found.scores != found.proposals).any(), "it scanned exactly"
    assert len(kept) >= 30
    assert np.mean(kept) >= share - 2 * np.sqrt((1 - share) / len(kept))


def test_the_default_keeps_its_promise_on_other_images(exact, fast):
    assert fast.rescores
    assert fast.cost() < 0.5 * exact.cost()
    assert_keeps(exact, fast, photos(30, 25))
    assert_keeps(exact, fast, photos(30, 8), 0.92, "recall")


def test_every_kernel_set_gives_the_same(kernel_set, exact, fast):
    assert_keeps(exact, fast, photos(30, 3))


def test_the_work_follows_the_threshold_and_ends_as_the_exact_scan(exact, fast):
    costs = [fast.cost(t) for t in (fast.thresholds + 0.3, None, "recall", -np.inf)]
    assert costs == sorted(costs)
    assert costs[0] < costs[2]
    assert costs[-1] < 1.2 * exact.cost()
    image = makers.picture(31)
    found = fast.detect(image, -np.inf)
    makers.assert_same(found, exact.detect(image, -np.inf))
    np.testing.assert_array_equal(found.proposals, found.scores)


def test_a_flood_of_candidates_is_left_to_the_exact_scan(exact, fast):
    grammars = fast.grammars
    for grammar in grammars:
        points = [p._replace(offsets=tuple(np.add(p.offsets, 9))) for p in grammar.search.points]
        grammar.search = grammar.search._replace(points=tuple(points))
    image = makers.picture(32, 200, 260)
    found = sl.Detector(grammars).detect(image)
    makers.assert_same(found, exact.detect(image))
    np.testing.assert_array_equal(found.proposals, found.scores)


def test_tiles_and_threads_change_nothing(monkeypatch, exact, fast):
    large = makers.picture(33, 330, 2200)
    large = np.vstack([large] * 4)
    one, all_of_it = fast.select("kind0"), exact.select("kind0")
    assert_keeps(all_of_it, one, [large])
    found = one.detect(large)
    sl.set_num_threads(1)
    monkeypatch.setattr(detector_module._core, "PYRAMID_BYTES", 0)
    makers.assert_same(one.detect(large), found)


@pytest.mark.parametrize("shape", [(1, 1), (24, 24), (25, 300), (300, 25), (41, 57)])
def test_tiny_and_thin_images(exact, fast, shape):
    image = makers.picture(34, *shape)
    found, expected = (d.detect(image, "recall") for d in (fast, exact))
    assert abs(len(found) - len(expected)) <= 1 + len(expected) // 8


def all_atoms(grammar, sample):
    """Whose last point uses every atom, so that its estimates are nearly the scores."""
    exact = with_usual_thresholds([grammar])
    grammar = sl.compress(exact, sample, n_atoms=len(exact.part_bank)).grammars[0]
    point = grammar.search.points[-1]._replace(
        part_atoms=99, root_atoms=99, reach=6, span=9, thresholds=(1e9,) * 8
    )
    return sl.Detector([replace(grammar, search=grammar.search._replace(points=(point,)))])


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
def test_estimates_follow_anchors_blocks_octaves_and_uneven_costs(sample):
    grammar = makers.star(3, components=3, parts=4, part_size=(3, 5), extra_octave=True)
    grammar.padding, grammar.suppression = Padding(9, 14), Suppression(0.7, 1)
    grammar.filters[0] = Filter(makers.related_filters(1, (8, 13, 32))[0] / 3, Role.ROOT)
    first, second, third = grammar.components
    first.edges[1].costs = Costs(0.02, 0.07, 0.05, -0.1)
    first.edges[2].anchor = Anchor(-3, 7, 1)
    second.edges[1] = Edge(second.edges[1].target, anchor=Anchor(2, 3, 1), bias=np.full(3, 0.05))
    second.edges[2].anchor = Anchor(1, 2, 0)
    third.edges[1].anchor, third.edges[2].reach = Anchor(5, 2, 2), 1
    survey = all_atoms(grammar, sample).survey(makers.picture(35, 200, 260), -9, 10**6, 0)
    assert set(survey.components) >= {0, 1}
    errors = survey.estimates[:, 0] + survey.biases - survey.scores
    assert np.std(errors) < 0.2 * np.std(survey.scores)
    assert abs(np.mean(errors)) < 0.01
    assert np.median(np.abs(survey.screened[:, 0] + survey.biases - survey.scores)) < 0.006


def with_mirror_images(grammar):
    """Each component is followed by its mirror image, as in published and trained models."""
    count = len(grammar.filters)
    grammar.filters += [Filter(flipped(f.weights, Features.HOG), f.role) for f in grammar.filters]
    for i, rule in reversed(list(enumerate(grammar.components))):
        edges = [replace(edge, target=edge.target + count) for edge in rule.edges]
        grammar.components.insert(i + 1, replace(rule, edges=edges))
    return grammar


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
@pytest.mark.parametrize("part_size", [(4, 6), (4, 5)])
def test_mirror_images_share_even_and_odd_atoms(sample, part_size):
    grammar = with_mirror_images(makers.star(3, components=2, parts=8, part_size=part_size))
    shared = all_atoms(grammar, sample)
    parts = shared.banks[-1]
    assert set(parts.atoms.signs) == {-1, 1}
    unsigned = replace(parts.atoms, signs=np.ones_like(parts.atoms.signs))
    plain = shared.with_banks({parts: replace(parts, atoms=unsigned)})
    first, second = (d.survey(makers.picture(35, 200, 260), -9, 10**6, 0) for d in (shared, plain))
    assert set(first.components) == {0, 1, 2, 3}
    assert np.std(first.estimates[:, 0] + first.biases - first.scores) < 0.3 * np.std(first.scores)
    np.testing.assert_array_equal(first.scores, second.scores)
    assert np.sqrt(np.square(first.estimates - second.estimates).mean()) < 0.1 * np.std(
        first.scores
    )


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
@pytest.mark.parametrize("cols", [5, 9, 12])
def test_mirrored_roots_share_their_blocks(sample, cols):
    """The last block of a root that is 9 cells wide is cut short, on opposite sides in a pair."""
    grammar = makers.star(3, components=2, parts=2, part_size=(4, 6))
    for seed, rule in enumerate(grammar.components):
        weights = makers.related_filters(1, (8, cols + seed, 32), seed)[0]
        grammar.filters[rule.edges[0].target] = Filter(weights, Role.ROOT)
    grammar.padding = Padding(8, 13)
    shared = all_atoms(with_mirror_images(grammar), sample)
    assert set(shared.banks[0].atoms.signs) == {-1, 1}
    survey = shared.survey(makers.picture(35, 200, 260), -9, 10**6, 0)
    errors = survey.estimates[:, 0] + survey.biases - survey.scores
    for mirrored in (0, 1):
        own = errors[survey.components % 2 == mirrored]
        assert len(own) > 5
        assert np.sqrt(np.square(own).mean()) < 0.3 * np.std(survey.scores)


def test_rescoring_finds_moves_that_the_estimated_peaks_would_not_pay_for(exact, fast):
    grammars = [
        replace(grammar, search=grammar.search._replace(error_deviations=0))
        for grammar in fast.grammars
    ]
    assert_keeps(exact, sl.Detector(grammars), photos(30, 10), 0.995)


def rigid(size, seed=0):
    filters = makers.related_filters(120, (*size, 32), seed)
    plain = sl.Detector.from_filters(filters, np.zeros(120), [f"kind{i % 3}" for i in range(120)])
    return with_usual_thresholds(
        [replace(g, suppression=Suppression(0.6, 1)) for g in plain.grammars]
    )


def test_detectors_without_parts(sample):
    exact = rigid((9, 14))
    fast = sl.compress(exact, sample)
    # Without parts there is less to save: the cost model gives 0.72, and the clock 0.70 to 0.76.
    assert fast.cost() < 0.75 * exact.cost()
    assert_keeps(exact, fast, photos(30, 15))

    other = rigid((9, 14), seed=1)
    shared = sl.compress(other, sample, dictionary=fast)
    assert shared.banks[0].atoms.key == fast.banks[0].atoms.key
    assert_keeps(other, shared, photos(30, 8))


@pytest.mark.parametrize(
    ("images", "reason"),
    [
        (lambda: photos(0, 1), "1 image is too few"),
        (lambda: photos(0, 5), "5 images are too few"),
        (lambda: photos(0, 1) * 30, "alike"),
        (lambda: [np.zeros((200, 200), np.uint8)] * 9, "blank"),
        (lambda: photos(0, 20, 48, 48), "small"),
    ],
)
def test_a_poor_sample_leaves_it_exact_and_says_why(exact, images, reason):
    with pytest.warns(CompressionWarning, match=reason):
        assert sl.compress(exact, images()) is exact


def test_a_given_number_of_atoms(exact, sample):
    small = sl.compress(exact, sample, n_atoms=10)
    assert small.part_bank.dictionary.shape == (10, 6, 6, 32)
    cells = sl.hog(sample[0])
    wanted = exact.part_bank.correlate(cells)
    assert np.std(small.part_bank.correlate(cells) - wanted) < 0.3 * np.std(wanted)
    with pytest.raises(ValueError, match="more than the 96 filters"):
        sl.compress(exact, sample, n_atoms=97)


def test_saving_and_editing_keep_the_atoms(tmp_path, fast):
    fast.save(tmp_path / "fast.npz")
    again = sl.Detector(sl.load(tmp_path / "fast.npz").grammars)
    np.testing.assert_equal(again.to_arrays(), fast.to_arrays())
    image = makers.picture(36, 200, 260)
    makers.assert_same(again.detect(image), fast.detect(image))


def test_a_class_whose_filters_or_components_change_runs_exactly(exact, fast):
    def edited(detector):
        grammars = detector.grammars
        part = grammars[0].filters[1]
        grammars[0].filters[1] = replace(part, weights=-3 * part.weights)
        del grammars[1].components[0]
        found = sl.Detector(grammars).detect(makers.picture(37, 200, 260), "recall")
        return found[np.isin(found.labels, ["kind0", "kind1"])]

    found = edited(fast)
    makers.assert_same(found, edited(exact), 1e-5)
    np.testing.assert_array_equal(found.proposals, found.scores)


def test_selected_classes_cost_no_more_than_their_own_detector(exact, fast):
    names = ["kind3", "kind1"]
    some, alone = fast.select(names), exact.select(names)
    assert (len(some.part_bank), len(some.root_banks[0])) == (48, 8)
    for threshold in (None, "recall"):
        assert some.cost(threshold) < alone.cost()
    assert_keeps(alone, some, photos(30, 8))


def test_new_classes_share_the_atoms(fast, sample):
    other = with_usual_thresholds(stars([7]))
    both = merge([fast, sl.compress(other, sample, dictionary=fast)])
    np.testing.assert_array_equal(both.part_bank.dictionary, fast.part_bank.dictionary)
    assert_keeps(other, both.select("kind7"), photos(30, 12))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("points.class", lambda a: a + 4),
        ("points.stride_x", lambda a: a * 0),
        ("points.radius", lambda a: a + 9),
        ("points.offsets", lambda a: a[:, :1]),
        ("points.thresholds", lambda a: -a),
        ("nested1.atoms", lambda a: a[..., :3]),
        ("nested1.covariances", lambda a: a * np.nan),
        ("nested1.signs", lambda a: a[:1]),
        ("nested0.projection", lambda a: a[:2]),
        ("error0", lambda a: a[:1]),
    ],
)
def test_damaged_arrays_are_refused(fast, name, damage):
    arrays = fast.to_arrays()
    with pytest.raises(ValueError, match=r"model|point|errors"):
        sl.Detector.from_arrays(arrays | {name: damage(arrays[name])})


def test_a_few_objects_that_the_atoms_underrate_widen_the_margin():
    """Each falls short by half of its lead over the weak detections, or 0.25 at the threshold."""
    scores = np.r_[np.full(500, -1.0), -0.5, 0, 1]
    errors = (scores + 1) / 2
    assert _object_spread(scores, errors, -0.5) == pytest.approx(0.25 * np.sqrt(3 / 4))
    assert _object_spread(scores, -errors, -0.5) == 0
    assert _object_spread(scores, errors, 2) == _object_spread(scores, errors, -1) == 0
