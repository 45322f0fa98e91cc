"""peaks, top_k, normalised responses, padding and batches."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import makers
import sparselets as sl
import twins


def coefficients(weights, features):
    """Normalised responses in float64, with 0 where a patch or a filter is flat."""
    patches = sliding_window_view(features.astype(float), weights.shape[1:])[:, :, 0]

    def unit(values):
        centred = values - values.mean(axis=(-3, -2), keepdims=True)
        lengths = np.sqrt(np.square(centred).sum(axis=(-3, -2, -1), keepdims=True))
        return centred / np.where(lengths > 1e-9, lengths, np.inf)

    return np.tensordot(unit(weights.astype(float)), unit(patches), ([1, 2, 3], [2, 3, 4]))


def texture(seed, side=160, blur=2):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), blur)
    return (128 + 40 * noise / noise.std()).astype(np.float32)


@settings(max_examples=15)
@given(
    st.sampled_from([5, 40, 110]),
    st.sampled_from([(2, 3, 1), (5, 4, 3), (3, 3, 20), (9, 17, 1)]),
    st.tuples(st.integers(0, 2), st.integers(0, 3)),
    st.booleans(),
    st.booleans(),
)
def test_searches_equal_their_twins(kernel_set, count, shape, padding, normalize, sparse):
    rng = np.random.default_rng(count)
    bank = makers.sparselet_bank(rng, count, 30, shape)
    bank = bank if sparse else bank.to_dense()
    maps = [rng.random((*size, shape[2]), np.float32) for size in ((12, 40), (30, 19))]
    padded = [np.pad(m, [(n, n) for n in (*padding, 0)]) for m in maps]
    expected = [
        coefficients(bank.weights, m) if normalize else twins.correlate(bank.weights, bank.bias, m)
        for m in padded
    ]
    close = {"rtol": 0, "atol": 3e-5 * max(np.abs(e).max() for e in expected)}
    options = {"padding": padding, "normalize": normalize}

    for actual, responses in zip(bank.correlate(maps, **options), expected, strict=True):
        np.testing.assert_allclose(actual, responses, **close)
    scores, places = bank.peaks(maps, **options)
    np.testing.assert_allclose(scores, twins.max_pool(expected, (1, 1)).ravel(), **close)
    there = [expected[m][n, y, x] for n, (m, y, x) in enumerate(places)]
    np.testing.assert_allclose(scores, there, **close)
    if not normalize:
        np.testing.assert_allclose(bank.max_pool(maps, padding=padding), scores, **close)
    for best, filters, responses in zip(*bank.top_k(maps, 4, **options), expected, strict=True):
        by_position = responses.transpose(1, 2, 0)
        np.testing.assert_allclose(best, -np.sort(-by_position)[..., :4], **close)
        np.testing.assert_allclose(best, np.take_along_axis(by_position, filters, 2), **close)
        assert (np.diff(np.sort(filters)) > 0).all()


def test_a_batch_equals_its_maps():
    rng = np.random.default_rng(0)
    bank = sl.FilterBank(rng.normal(size=(20, 3, 3, 4)))
    batch = rng.random((5, 8, 9, 4), np.float32)[::-1]
    responses = bank.correlate(batch, padding=1)
    assert responses.shape == (5, 20, 8, 9)
    np.testing.assert_array_equal(responses, bank.correlate(list(batch), padding=1))
    np.testing.assert_equal(bank.peaks(batch), bank.peaks(list(batch)))
    np.testing.assert_array_equal(bank.top_k(batch, 2).filters, bank.top_k(list(batch), 2).filters)
    assert bank.correlate(batch[:0]).shape == (0, 20, 6, 7)


@pytest.mark.parametrize("side", [7, 40, 130])
def test_templates_are_found_where_they_were_cut(side):
    image = texture(0, 300).astype(np.uint8)
    corners = np.random.default_rng(0).integers(0, 300 - side, (6, 2))
    bank = sl.FilterBank([image[y : y + side, x : x + side] for y, x in corners])
    scores, places = bank.peaks(0.5 * image + 30_000, normalize=True)
    np.testing.assert_allclose(scores, 1, atol=1e-5)
    np.testing.assert_array_equal(places[:, 1:], corners)


@pytest.mark.parametrize("channels", [1, 3])
def test_normalized_equals_opencv(channels):
    cv2 = pytest.importorskip("cv2")
    image = np.dstack([texture(seed, 90) for seed in range(channels)]).astype(np.uint8)
    template = image[20:41, 30:45].copy()
    expected = cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)
    actual = sl.FilterBank(template[None]).correlate(image, normalize=True)[0]
    np.testing.assert_allclose(actual, expected, atol=2e-4)


def test_flat_patches_and_filters_score_zero():
    image = texture(0)
    image[:60] = 254.3
    bank = sl.FilterBank([image[100:120, 5:25], np.full((20, 20), 0.1)])
    responses = bank.correlate(image, normalize=True)
    assert not responses[0, :41].any()
    assert not responses[1].any()
    assert not bank.peaks(np.full((30, 30), 7), normalize=True).scores.any()


def test_maps_smaller_than_the_filters_have_no_peak():
    bank = sl.FilterBank(np.ones((2, 5, 5)))
    scores, places = bank.peaks(np.ones((4, 9)))
    assert np.isneginf(scores).all()
    assert (places == -1).all()
    assert bank.top_k(np.ones((4, 9)), 2).scores.shape == (0, 5, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.correlate(np.ones((9, 9, 8))), r"weights\.permute\(0, 2, 3, 1\)"),
        (lambda b: b.correlate(np.ones((3, 9, 9))), r"features\.permute\(1, 2, 0\)"),
        (lambda b: b.peaks(np.ones((1, 8, 9, 9))), r"both .* features\.permute\(0, 2, 3, 1\)"),
        (lambda b: sl.compress(b, features=np.ones((9, 9, 8))), r"weights\.permute"),
        (lambda b: b.top_k(np.ones((9, 9, 3)), 41), "from 1 to the 40 filters"),
        (lambda b: b.top_k(np.ones((9, 9, 3)), 1.5), "whole number"),
        (lambda b: b.correlate(np.ones((9, 9, 3)), padding=-1), "padding"),
        (lambda b: b.correlate(np.ones((9, 9, 3)), padding="same"), "padding"),
    ],
)
def test_bad_calls_say_what_to_change(call, message):
    with pytest.raises(ValueError, match=message):
        call(sl.FilterBank(np.ones((40, 8, 3, 3))))


MASKED = np.ma.array(np.ones((5, 5)), mask=np.eye(5))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sl.FilterBank(MASKED[None]), "masked"),
        (lambda: sl.FilterBank([np.ones((5, 5)), MASKED]), "masked"),
        (lambda: sl.FilterBank([list(MASKED)]), "masked"),
        (lambda: sl.SparseletBank((MASKED,), [[1]]), "masked"),
        (lambda: sl.FilterBank(np.ones((1, 2, 2))).peaks([MASKED]), "masked"),
        (lambda: sl.FilterBank([np.ones((5, 5)), np.ones((4, 7))]), r"\(4, 7\) and \(5, 5\)"),
        (lambda: sl.FilterBank([np.ones((5, 5)), np.ones((5, 5, 3))]), "several sizes"),
    ],
)
def test_templates_that_a_bank_cannot_honour_are_sent_to_the_matcher(call, cause):
    with pytest.raises(ValueError, match=f"{cause}.*Matcher"):
        call()


def test_a_mask_that_hides_nothing_is_harmless():
    weights = np.arange(18).reshape(2, 3, 3)
    bank = sl.FilterBank(np.ma.array(weights, mask=False))
    np.testing.assert_array_equal(bank.weights[..., 0], weights)


@pytest.fixture(scope="module")
def rotations():
    patch = texture(0)[40:72, 40:72]
    turned = [ndimage.rotate(patch, angle, reshape=False, order=1) for angle in range(360)]
    exact = sl.FilterBank(np.array(turned)[:, 6:-6, 6:-6])
    return exact, sl.compress(exact, features=texture(0))


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    "image", [texture(0), texture(1, blur=0.7), np.pad(texture(0)[:70, :70], 60)]
)
def test_a_bank_with_originals_has_the_exact_peaks(rotations, image, normalize):
    np.testing.assert_equal(*(bank.peaks(image, normalize=normalize) for bank in rotations))


def test_originals_survive_saving(rotations, tmp_path):
    fast, image = rotations[1], texture(2)
    expected = fast.peaks(image, normalize=True)
    fast.save(tmp_path / "fast.npz")
    for copy in (sl.load(tmp_path / "fast.npz"), pickle.loads(pickle.dumps(fast))):
        assert copy.rescores
        np.testing.assert_equal(copy.peaks(image, normalize=True), expected)


def test_compare_shows_what_the_pure_form_loses(rotations):
    exact, fast = rotations
    pure = sl.compress(exact, features=texture(0), n_atoms=3, sparsity=0, rescore=False)
    assert not pure.rescores
    good, poor = (
        sl.compare(exact, bank, features=texture(3, 80), normalize=True).measures
        for bank in (fast, pure)
    )
    for name in ("peaks_kept", "best_filters_kept"):
        assert good[name] >= 0.99
        assert poor[name] < 0.6


@pytest.fixture(scope="module")
def parts():
    exact = sl.FilterBank(makers.related_filters(3000, (3, 3, 32), rank=24, noise=0.2))
    maps = np.random.default_rng(0).random((8, 40, 40, 32), np.float32)
    return exact, sl.compress(exact, features=maps, n_atoms=24, sparsity=0)


@pytest.mark.parametrize("normalize", [False, True])
def test_rescored_top_k_is_the_exact_one_on_any_thread_count(kernel_set, parts, normalize):
    exact, fast = parts
    maps = np.random.default_rng(1).random((3, 55, 55, 32), np.float32)
    expected, results = exact.top_k(maps, 3, normalize=normalize), []
    for threads in (1, 2):
        sl.set_num_threads(threads)
        found, work = fast._top_k(maps, 3, 0, normalize)
        results.append(found)
    np.testing.assert_equal(*results)
    assert work < 0.6
    same = found.filters == expected.filters
    assert same.mean() >= 0.99
    np.testing.assert_allclose(found.scores[same], expected.scores[same], atol=1e-5)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("backdrop", [0, 0.5])
def test_a_small_object_on_a_plain_page_keeps_its_winners(parts, backdrop, normalize):
    exact, fast = parts
    page = np.full((70, 70, 32), backdrop, np.float32)
    page[20:28, 30:38] = np.random.default_rng(1).random((8, 8, 32))
    np.testing.assert_equal(*(bank.peaks(page, normalize=normalize) for bank in parts))
    first, second = (b.top_k(page, 3, normalize=normalize).filters for b in (exact, fast))
    assert (first == second)[18:28, 28:38].mean() >= 0.99


def test_useless_sparselets_still_give_the_exact_winners(parts):
    exact, fast = parts
    shuffled = sl.SparseletBank(fast.dictionary, fast.activations[::-1]).with_originals(exact)
    features = np.random.default_rng(1).random((50, 50, 32), np.float32)
    np.testing.assert_array_equal(shuffled.top_k(features).filters, exact.top_k(features).filters)


def test_a_bank_may_scan_with_its_originals(parts):
    exact, fast = parts
    features = np.random.default_rng(1).random((9, 9, 32), np.float32)
    bank = fast.with_originals(exact, scans_originals=True)
    np.testing.assert_array_equal(bank.correlate(features), exact.correlate(features))
    np.testing.assert_array_equal(bank.weights, exact.weights)
    np.testing.assert_array_equal(bank.without_originals().weights, fast.weights)
