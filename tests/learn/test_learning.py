"""Sparse coding and the five methods, on bare banks."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.ndimage import gaussian_filter

import makers
import sparselets as sl
from sparselets.compression.sizing import CompressionWarning
from sparselets.features import Features, PyramidSpec
from sparselets.learn import METHODS, algebra, coarse_to_fine, discriminative, networks
from sparselets.learn.coding import learn_dictionary, omp, unit_rows
from sparselets.learn.samples import Samples, top_patches

SHAPE = (3, 3, 32)


@pytest.fixture(scope="module")
def bank():
    return sl.FilterBank(makers.related_filters(60, SHAPE), np.linspace(-1, 1, 60))


def lost(original, small):
    features = sl.hog_pyramid(makers.picture(50))
    first, second = (
        np.hstack([m.reshape(len(b), -1) for m in b.correlate(features)]) for b in (original, small)
    )
    return np.square(first - second).mean() / first.var(axis=1).mean()


def test_omp_equals_its_twin():
    rng = np.random.default_rng(0)
    atoms = rng.normal(size=(12, 9)) * rng.uniform(1e-3, 1e3, (12, 1))
    signals = rng.normal(size=(20, 9))
    for signal, code in zip(signals, omp(signals, atoms, 4).toarray(), strict=True):
        support = []
        for _ in range(4):
            fits = {
                k: np.linalg.lstsq(atoms[[*support, k]].T, signal)
                for k in range(12)
                if k not in support
            }
            support.append(min(fits, key=lambda k: fits[k][1].item()))
        assert sorted(support) == np.flatnonzero(code).tolist()
        np.testing.assert_allclose(code[support], fits[support[-1]][0], rtol=1e-6)


def test_omp_survives_zero_and_duplicate_atoms():
    atoms = np.array([[0, 0, 0], [100, 100, 0], [0.01, 0, 0], [0.01, 0, 0], [0, 3, 0.0]])
    signals = np.array([[2, 0.1, 0], [0, 0, 0], [0, 0, 5.0]])
    np.testing.assert_allclose(
        omp(signals, atoms, 1).toarray(), [[0, 0, 200, 0, 0], [0] * 5, [0] * 5]
    )
    np.testing.assert_allclose(omp(signals, atoms, 5) @ atoms, signals * [1, 1, 0], atol=1e-9)
    with pytest.raises(ValueError, match="6 non-zeros from 5 atoms"):
        omp(signals, atoms, 6)


def test_a_planted_dictionary_is_found():
    rng = np.random.default_rng(0)
    codes = rng.permuted(np.tile([1.0, -0.7] + [0] * 10, (400, 1)), axis=1)
    signals = codes @ rng.normal(size=(12, 30))
    atoms, activations = learn_dictionary(signals, 12, 2, rng)
    assert np.square(activations @ atoms - signals).mean() < 0.02 * np.square(signals).mean()


@pytest.mark.parametrize("method", METHODS)
def test_methods_obey_approximate_and_repeat(bank, pictures, method):
    results = []
    for threads in (1, 2):
        sl.set_num_threads(threads)
        results.append(sl.compress(bank, pictures, method=method, n_atoms=12, sparsity=0.5))
    small = results[0]
    np.testing.assert_equal(*(result.to_arrays() for result in results))
    assert small.dictionary.shape == (12, *SHAPE)
    assert np.diff(small.activations.indptr).max() == 6
    np.testing.assert_allclose(
        np.linalg.norm(small.dictionary.reshape(12, -1), axis=1), 1, atol=1e-5
    )
    assert lost(bank, small) < 0.01


def test_response_space_beats_weight_space(pictures):
    bank = sl.FilterBank(makers.related_filters(60, SHAPE, rank=200))
    with warnings.catch_warnings(action="ignore"):
        errors = [
            lost(bank, sl.compress(bank, pictures, method=method, n_atoms=20, sparsity=0.7))
            for method in ("response", "regularized", "reconstructive")
        ]
    assert errors == sorted(errors)


def assert_gradient(function, at):
    rng = np.random.default_rng(0)
    gradient = function(at)[1]
    for direction in 1e-6 * rng.normal(size=(5, at.size)):
        difference = (function(at + direction)[0] - function(at - direction)[0]) / 2
        assert gradient @ direction == pytest.approx(difference, rel=1e-5)


def test_coarse_loss_and_gradient():
    rng = np.random.default_rng(0)
    patches, parameters = rng.random((1100, 7)), rng.normal(size=2 * 3 * 7)
    raw, decoder = parameters.reshape(2, 3, 7)
    hidden = 1 / (1 + np.exp(-patches @ unit_rows(raw).T))
    mean = hidden.mean(axis=0)
    divergence = 0.05 * np.log(0.05 / mean) + 0.95 * np.log(0.95 / (1 - mean))
    expected = np.square(hidden @ decoder - patches).sum() / 2200 + 3 * divergence.sum()
    assert networks.coarse_loss(parameters, patches)[0] == pytest.approx(expected)
    assert_gradient(lambda p: networks.coarse_loss(p, patches), parameters)


@pytest.mark.parametrize("loss", coarse_to_fine.LOSSES)
def test_fine_loss_and_gradient(loss):
    rng = np.random.default_rng(0)
    patches, labels, filters = (
        rng.random((1100, 7)),
        rng.integers(0, 5, 1100),
        rng.normal(size=(5, 7)),
    )
    raw = rng.normal(size=(4, 7))
    support = omp(filters, raw, 2)
    parameters = np.concatenate([raw.ravel(), support.data])
    assert_gradient(
        lambda p: networks.fine_loss(p, support, patches, labels, filters, loss, 3, 0.3),
        parameters,
    )
    if loss == "squared":
        odds = np.exp(patches @ (support @ unit_rows(raw)).T)
        errors = np.eye(5)[labels] - odds / odds.sum(axis=1, keepdims=True)
        expected = np.square(errors).sum() / 2200 + 0.0005 * np.square(support.data).sum()
        assert networks.fine_loss(parameters, support, patches, labels, filters)[
            0
        ] == pytest.approx(expected)


def test_hinge_gradient():
    rng = np.random.default_rng(0)
    design = sparse.csr_array(rng.normal(size=(30, 6)))
    examples, initial = discriminative.Examples(design, *rng.random((2, 30))), rng.random(6)
    assert_gradient(
        lambda values: discriminative.squared_hinge_loss(values, examples, initial, 0.3),
        rng.normal(size=6),
    )


def test_the_stages_run_alone_and_return_curves(bank, pictures):
    patches, labels = top_patches(bank, Samples(pictures, sl.hog_pyramid), 5)
    filters = bank.weights.reshape(60, -1)
    best = np.array([bank.max_pool(sl.hog_pyramid(picture)) for picture in pictures]) - bank.bias
    scores = (patches * filters[labels]).sum(axis=1).reshape(60, 5)
    np.testing.assert_allclose(np.sort(scores), np.sort(best.T)[:, -5:], atol=1e-5)

    coarse, first = coarse_to_fine.train_coarse(patches, filters, 10, iterations=25)
    atoms, activations, second = coarse_to_fine.train_fine(
        patches, labels, filters, coarse, 3, iterations=25
    )
    for curves in (first, second):
        assert curves.training[-1] < curves.training[0]
        best_step = min(curves.validation, key=curves.validation.get)
        assert len(curves.validation) == len(curves.training) == min(best_step + 10, 25)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    np.testing.assert_array_equal(activations.indices, omp(filters, coarse, 3).indices)


@pytest.mark.parametrize("n", [1, 4])
def test_one_sample_gives_each_filter_patches_from_different_parts_of_it(n):
    bank = sl.FilterBank(np.ones((2, 1, 3, 1)) * np.array([1, -1]).reshape(2, 1, 1, 1))
    ramp = np.arange(12 * 8, dtype=np.float32).reshape(12, 8, 1)
    patches, labels = top_patches(bank, Samples([[ramp[:, :2], ramp[:4], ramp[4:]]], list), n)
    starts = np.arange(n) * 96 // n
    assert labels.tolist() == [0] * n + [1] * n
    assert patches[:, 0].tolist() == [*(starts + 96 // n - 3), *starts]


def test_both_stages_leave_their_start(monkeypatch, bank, pictures):
    stages = {}

    def record(name):
        stage = getattr(coarse_to_fine, name)

        def recording(*arguments, **options):
            stages[name] = stage(*arguments, **options)
            return stages[name]

        monkeypatch.setattr(coarse_to_fine, name, recording)

    record("train_coarse")
    record("train_fine")
    sl.compress(bank, pictures, method="coarse-to-fine", n_atoms=12, sparsity=0.5)
    (atoms, coarse), (_, _, fine) = stages["train_coarse"], stages["train_fine"]
    start = unit_rows(np.random.default_rng(0).standard_normal(atoms.shape))
    assert np.abs((atoms * start).sum(axis=1)).mean() < 0.5
    for curves, share in ((coarse, 0.7), (fine, 0.1)):
        assert min(curves.validation.values()) < share * curves.validation[1]
        assert min(curves.validation, key=curves.validation.get) > 5


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
def test_the_papers_loss_is_an_option_that_holds_the_scores_less(bank, pictures):
    settings = {"method": "coarse-to-fine", "n_atoms": 12, "sparsity": 0.5, "rescore": False}
    ours, papers = (sl.compress(bank, pictures, **settings | o) for o in ({}, {"loss": "paper"}))
    assert 3 * lost(bank, ours) < lost(bank, papers) < 1


def test_the_automatic_size_follows_the_tolerance(pictures):
    bank = sl.FilterBank(makers.related_filters(400, SHAPE, rank=12, noise=0.1))
    loose, tight = (sl.compress(bank, pictures, tolerance=tolerance) for tolerance in (0.3, 0.03))
    assert lost(bank, loose) < 0.33
    assert lost(bank, tight) < 0.033
    assert loose.theoretical_speedup > tight.theoretical_speedup
    assert sl.compress(bank, pictures, n_atoms=25).n_atoms == 25
    assert sl.compress(bank, pictures, sparsity=0.75).sparsity >= 0.75


def test_a_handful_of_filters_stays_exact(pictures):
    few = sl.FilterBank(makers.related_filters(8, SHAPE))
    with pytest.warns(CompressionWarning, match="faster"):
        assert sl.compress(few, pictures) is few


def test_new_filters_on_existing_atoms(bank, pictures):
    known = sl.compress(bank, pictures, n_atoms=12, sparsity=0.5)
    other = sl.FilterBank(makers.related_filters(7, SHAPE, seed=5))
    more = sl.compress(other, pictures, dictionary=known)
    np.testing.assert_array_equal(more.dictionary, known.dictionary)
    assert lost(other, more) < 0.06
    with pytest.raises(ValueError, match="cannot use atoms"):
        sl.compress(sl.FilterBank(np.ones((3, 2, 2, 32))), pictures, dictionary=known)


def test_other_features_and_degenerate_filters():
    rng = np.random.default_rng(0)
    weights = makers.related_filters(40, (2, 2, 5), rank=3, noise=0)
    weights[:10], weights[10:20] = 0, weights[20]
    features = rng.normal(size=(30, 30, 5))
    small = sl.compress(sl.FilterBank(weights), features=features, n_atoms=20, sparsity=0.8)
    np.testing.assert_allclose(small.weights, weights, atol=1e-4)
    assert sl.compare(sl.FilterBank(weights), small, features=features).agreement > 0.999


@pytest.mark.parametrize(
    ("images", "settings", "message"),
    [
        (None, {"n_atoms": 61}, "more than the 60 filters"),
        (None, {"n_atoms": 5, "sparsity": 0.9}, "at most 0.8"),
        (None, {"sparsity": -0.5}, "share"),
        (None, {"n_atoms": 0}, "whole number"),
        (None, {"method": "magic"}, "unknown method"),
        ([np.full((200, 200), 7, np.uint8)] * 3, {"n_atoms": 9}, "blank"),
        ([makers.picture(0, 28, 28)], {"n_atoms": 9}, "more images"),
        ([], {}, "no images"),
    ],
)
def test_bad_requests_say_what_to_change(bank, pictures, images, settings, message):
    with pytest.raises(ValueError, match=message):
        sl.compress(bank, pictures if images is None else images, **settings)


def test_a_poor_result_is_not_silent(pictures):
    with pytest.warns(CompressionWarning, match="loses"):
        sl.compress(
            sl.FilterBank(makers.related_filters(60, SHAPE, rank=200)),
            pictures,
            n_atoms=2,
            sparsity=0.5,
        )


def smooth_map(seed, side=30, blur=(1, 1, 0)):
    noise = np.random.default_rng(seed).normal(size=(side, side, 16))
    return gaussian_filter(noise, blur).astype(np.float32)


def lost_by_filter(original, small, features):
    first, second = original.correlate(features), small.correlate(features)
    return np.square(first - second).mean(axis=(1, 2)) / first.var(axis=(1, 2))


def test_the_tolerance_holds_beside_loud_filters():
    weights = makers.related_filters(600, (3, 3, 16), rank=8)
    weights[:4] = 100 * np.random.default_rng(1).normal(size=(4, 3, 3, 16))
    bank = sl.FilterBank(weights)
    small = sl.compress(bank, features=[smooth_map(i) for i in range(9)], rescore=False)
    assert isinstance(small, sl.SparseletBank)
    assert np.median(lost_by_filter(bank, small, smooth_map(20, 60))) < 0.055


@pytest.mark.parametrize(
    ("features", "reason"),
    [
        ([smooth_map(0, 60, 4)], "only one sample"),
        ([smooth_map(i, 40, 4) for i in range(4)], "4 samples are few"),
        ([smooth_map(0, 40, 4) + 0.01 * smooth_map(i, 40, 4) for i in range(9)], "alike"),
        ([smooth_map(i, 7, 4) for i in range(9)], "small"),
    ],
)
def test_poor_samples_do_not_vouch_for_other_images(features, reason):
    """These maps vary in few directions, so a few atoms seem to keep any filters."""
    unrelated = sl.FilterBank(np.random.default_rng(0).normal(size=(600, 3, 3, 16)))
    with pytest.warns(CompressionWarning, match=reason):
        assert sl.compress(unrelated, features=features, rescore=False) is unrelated
    related = sl.FilterBank(makers.related_filters(600, (3, 3, 16), rank=4))
    small = sl.compress(related, features=features, rescore=False)
    assert isinstance(small, sl.SparseletBank)
    assert np.median(lost_by_filter(related, small, smooth_map(20, 60, 0))) < 0.055


def test_a_given_size_is_obeyed_with_its_figures(bank, pictures):
    with pytest.warns(CompressionWarning, match=r"loses \d+\.\d% .* more than 0\.1%"):
        assert sl.compress(bank, pictures, n_atoms=5, sparsity=0, tolerance=0.001).n_atoms == 5
    with pytest.warns(CompressionWarning, match=r"slower .* \d\.\d\d times"):
        assert sl.compress(bank, pictures, n_atoms=60, sparsity=0).n_atoms == 60


def test_filters_too_large_for_a_covariance_are_compressed_in_their_span():
    bank = sl.FilterBank(makers.related_filters(40, (24, 24, 16), rank=3, noise=0))
    small = sl.compress(bank, features=[smooth_map(0, 50)], n_atoms=3, sparsity=0)
    np.testing.assert_allclose(small.weights, bank.weights, atol=1e-5)


def test_labels_that_would_be_ignored_are_refused(bank, detector, pictures):
    for model in (bank, detector):
        with pytest.raises(ValueError, match=r"no use .* labels"):
            sl.compress(model, pictures, [None] * len(pictures))


def test_compare_says_when_nothing_is_detected(detector):
    result = sl.compare(detector, detector, [np.zeros((1, 1), np.uint8)])
    assert np.isnan(result.agreement)
    assert result.to_dict()["agreement"] is None
    assert "detects nothing" in repr(result)
    assert "%" not in repr(result)


def test_products_in_bands_equal_whole_ones(monkeypatch):
    monkeypatch.setattr(algebra, "_MULTIPLY_ADDS_AT_ONCE", 1)
    tall = np.random.default_rng(0).normal(size=(50, 7))
    np.testing.assert_allclose(algebra.product(tall, tall.T), tall @ tall.T)
    np.testing.assert_allclose(algebra.gram(tall), tall.T @ tall)
    for rows in (tall, tall.T):
        cosines = algebra.principal_axes(rows) @ np.linalg.svd(rows)[2][:7].T
        np.testing.assert_allclose(np.abs(cosines), np.eye(7), atol=1e-8)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_a_program_during_a_decomposition():
    program = """
import os, signal, time, numpy
from sparselets.learn.algebra import eigh
signal.signal(signal.SIGINT, signal.default_int_handler)
def slow(_):
    time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(999)
numpy.linalg.eigh = slow
eigh(None)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=100)
    assert b"KeyboardInterrupt" in done.stderr


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
def test_a_bank_learns_from_its_own_kind_of_features(pictures):
    colour = PyramidSpec(Features.COLOUR_HOG)
    bare = sl.FilterBank(makers.related_filters(40, (2, 2, 32)))
    bank, maps = bare.with_pyramid(colour), [colour.levels(picture) for picture in pictures]
    size = {"n_atoms": 4, "sparsity": 0}
    small = sl.compress(bank, pictures, **size)
    assert (small.pyramid, bare.pyramid) == (colour, None)
    np.testing.assert_array_equal(small.weights, sl.compress(bare, features=maps, **size).weights)
    assert not np.allclose(small.weights, sl.compress(bare, pictures, **size).weights)
    by_maps = sl.compare(bare, small, features=maps)
    assert sl.compare(bank, small, pictures).measures == by_maps.measures
