from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import makers
import sparselets as sl
from sparselets.compression.detector import retraining
from sparselets.compression.detector.patches import placed_patches
from sparselets.compression.sizing import CompressionWarning
from sparselets.detection.annotation import Annotation
from sparselets.detection.merge import merge
from sparselets.evaluation.evaluate import reproduced
from sparselets.learn import METHODS


@pytest.fixture(scope="module")
def exact():
    return merge(
        [
            sl.Detector([makers.star(seed, f"kind{seed}", 4, 4, threshold=0.36, low_threshold=0.3)])
            for seed in range(2)
        ]
    )


@pytest.fixture(scope="module")
def fast(exact, pictures):
    return sl.compress(exact, pictures, n_atoms=8, sparsity=0.5, tolerance=0.02)


def test_a_wide_margin_gives_exactly_the_original(kernel_set, exact, fast):
    wide = makers.with_margin(fast, 0.4)
    image = makers.picture(20, 200, 260)
    found = wide.detect(image, 0.3)
    makers.assert_same(found, exact.detect(image, 0.3), 1e-5)
    assert found.profile["rescored"] < found.profile["candidates"]
    assert np.abs(found.scores - found.proposals).max() > 1e-3


def test_sixteen_bit_proposals_are_close(kernel_set, pictures):
    exact = sl.Detector([makers.star(components=3, reach=3)])
    lossless = sl.compress(exact, pictures, n_atoms=9, sparsity=0)
    found = lossless.detect(pictures[0])
    makers.assert_same(found, exact.detect(pictures[0]), 1e-5)
    np.testing.assert_allclose(found.proposals, found.scores, atol=5e-3)


def test_crowded_images_keep_the_tolerance(exact, fast):
    crowd = makers.picture(21, 700, 900)
    original, found = exact.detect(crowd), fast.detect(crowd)
    assert len(original) > 500
    assert (reproduced(original, found, 0.5) >= 0).mean() > 0.96
    same = reproduced(original, found, 0.999)
    assert (same >= 0).mean() > 0.95
    np.testing.assert_allclose(found.scores[same[same >= 0]], original.scores[same >= 0], atol=1e-5)
    sl.set_num_threads(1)
    makers.assert_same(fast.detect(crowd), found)


@pytest.mark.parametrize("method", METHODS)
def test_the_pure_form_scores_with_sparselets_alone(tmp_path, exact, pictures, method):
    pure = sl.compress(exact, pictures, method=method, n_atoms=12, sparsity=0.5, rescore=False)
    dense = pure.with_banks({held: replace(held, bank=held.exact) for held in pure.banks})
    image = makers.picture(22)
    makers.assert_same(pure.detect(image, 0.2), dense.detect(image, 0.2), 1e-4)
    best = exact.detect(image)[:10]
    rows = reproduced(best, found := pure.detect(image, 0.2), 0.5)
    assert (rows >= 0).sum() >= 9
    assert np.abs(found.scores[rows] - best.scores)[rows >= 0].mean() < 0.004
    pure.save(tmp_path / "pure.npz")
    assert not any(name.startswith("original") for name in np.load(tmp_path / "pure.npz"))


def rings(seeds):
    images, truths = [], []
    for seed in seeds:
        x, y = np.random.default_rng(seed).integers(8, 70, 2)
        canvas = Image.fromarray(makers.picture(seed))
        ImageDraw.Draw(canvas).ellipse([x + 4, y + 4, x + 40, y + 36], "black", "white", 5)
        images.append(np.asarray(canvas))
        truths.append(Annotation([[x, y, x + 44, y + 40]], ["blob"]))
    return images, truths


@pytest.mark.filterwarnings("ignore:without rescoring")
def test_annotations_teach_discriminative_activations_an_object(monkeypatch):
    monkeypatch.setattr(retraining, "_C", 1.0)  # the default suits thousands of objects
    ignorant = sl.Detector([makers.star(components=2, parts=8)])
    (images, truths), unseen = rings(range(30)), rings(range(30, 45))
    size = {"n_atoms": 12, "sparsity": 0.25, "rescore": False}
    rebuilt = sl.compress(ignorant, images, method="reconstructive", **size)
    taught = sl.compress(ignorant, images, truths, method="discriminative", **size)
    before, after = (sl.evaluate(model, *unseen).mean_ap for model in (rebuilt, taught))
    assert after > before + 10
    nothing = [Annotation(np.empty((0, 4)), np.empty(0, str))] * len(images)
    with pytest.raises(ValueError, match="no objects of the model's classes"):
        sl.compress(ignorant, images, nothing, method="discriminative", **size)


@pytest.mark.filterwarnings("ignore:without rescoring")
@pytest.mark.parametrize("method", METHODS)
def test_rough_sparselets_get_thresholds_that_find_as_many(exact, pictures, method):
    rough = sl.compress(exact, pictures, method=method, n_atoms=2, sparsity=0.5, rescore=False)
    image = makers.picture(23, 400, 500)
    wanted = len(exact.detect(image))
    assert len(rough.detect(image, exact.thresholds)) < 0.25 * wanted
    assert 0.4 * wanted < len(rough.detect(image)) < 2 * wanted


def test_a_given_size_is_obeyed_with_a_warning_that_gives_the_figure(exact, pictures):
    with pytest.warns(CompressionWarning, match=r"loses \d+% of the detections"):
        poor = sl.compress(exact, pictures, n_atoms=1, sparsity=0, rescore=False)
    assert poor.part_bank.n_atoms == 1
    with pytest.warns(CompressionWarning, match=r"loses \d+% of the detections"):
        sl.compress(exact, pictures, n_atoms=5, sparsity=0, rescore=False, tolerance=0.001)
    with pytest.warns(CompressionWarning, match=r"slower .* \d\.\d\d times the work"):
        sl.compress(exact, pictures, n_atoms=32, sparsity=0)


def test_new_classes_share_the_atoms(tmp_path, fast, pictures):
    other = sl.Detector([makers.star(7, "new")])
    more = sl.compress(other, pictures, dictionary=fast)
    fast.save(tmp_path / "a.npz")
    more.save(tmp_path / "b.npz")
    both = sl.load([tmp_path / "a.npz", tmp_path / "b.npz"])
    np.testing.assert_array_equal(both.part_bank.dictionary, fast.part_bank.dictionary)
    found = both.detect(pictures[0])
    makers.assert_same(found[found.labels == "new"][:3], other.detect(pictures[0])[:3], 1e-5)


def test_placed_patches_add_up_to_the_score(pictures):
    grammar = makers.star(components=1, reach=0, extra_octave=True)
    grammar.filters[0].weights[...] = grammar.symbols[0][0].bias[...] = 0
    detector = sl.Detector([grammar])
    found = detector.search(pictures[0], -1, with_features=True)
    rows, filters, patches = placed_patches(detector.grammars[0].filters, detector.banks[1], found)
    responses = (patches * detector.part_bank.weights.reshape(3, -1)[filters]).sum(axis=1)
    np.testing.assert_allclose(np.bincount(rows, responses), found.scores, atol=1e-5)


def test_the_warning_quotes_the_tolerance_that_was_used():
    few = sl.Detector([makers.star(components=1, parts=2)])
    sample = [makers.picture(seed, 200, 260) for seed in range(6)]
    with pytest.warns(sl.CompressionWarning, match=r"keep 92\.0%"):
        assert sl.compress(few, sample, method="reconstructive") is few
