import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import makers
import sparselets as sl
import twins

filter_shapes = st.tuples(
    st.sampled_from([1, 2, 3, 6, 9, 14, 33]),
    st.sampled_from([1, 3, 6, 7, 16, 20]),
    st.sampled_from([1, 3, 16, 31, 32, 36, 70]),
)
map_sizes = st.lists(st.tuples(st.integers(0, 45), st.integers(0, 60)), min_size=1, max_size=3)
counts = st.sampled_from([1, 5, 16, 33, 100, 200])
grids = st.tuples(st.integers(1, 3), st.integers(1, 4))


def assert_close(actual, expected):
    assert actual.dtype == np.float32
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * scale)


@given(counts, filter_shapes, map_sizes, grids)
def test_filter_bank_equals_its_twin(kernel_set, count, shape, sizes, grid):
    rng = np.random.default_rng(count)
    count = min(count, 1 + 100_000 // np.prod(shape))
    bank = sl.FilterBank(rng.normal(size=(count, *shape)), rng.normal(size=count))
    maps = [rng.random((*size, shape[2]), np.float32) for size in sizes]
    expected = [twins.correlate(bank.weights, bank.bias, m) for m in maps]
    for actual, responses in zip(bank.correlate(maps), expected, strict=True):
        assert_close(actual, responses)
    assert_close(bank.max_pool(maps, grid), twins.max_pool(expected, grid))
    assert_close(bank.max_pool(maps), twins.max_pool(expected, (1, 1))[:, 0, 0])


@pytest.mark.parametrize("threads", [1, 2])
def test_small_maps_whose_rims_take_another_plan(kernel_set, threads):
    sl.set_num_threads(threads)
    rng = np.random.default_rng(0)
    bank = sl.FilterBank(rng.normal(size=(128, 3, 3, 128)), rng.normal(size=128))
    sizes = [(9, 9)] * 24 + [(15, 9), (8, 10), (4, 9), (2, 9)]
    maps = [rng.random((*size, 128), np.float32) for size in sizes]
    for actual, features in zip(bank.correlate(maps), maps, strict=True):
        assert_close(actual, twins.correlate(bank.weights, bank.bias, features))


@given(counts, st.sampled_from([1, 7, 40, 110]), filter_shapes, map_sizes, grids, st.integers(1, 4))
def test_sparselet_bank_equals_its_dense_form(
    kernel_set, count, n_atoms, shape, sizes, grid, threads
):
    sl.set_num_threads(threads)
    rng = np.random.default_rng(count)
    bank = makers.sparselet_bank(rng, count, n_atoms, shape)
    maps = [rng.random((*size, shape[2]), np.float32) for size in sizes]
    dense = bank.to_dense()
    for actual, expected in zip(bank.correlate(maps), dense.correlate(maps), strict=True):
        assert_close(actual, expected)
    assert_close(bank.max_pool(maps, grid), dense.max_pool(maps, grid))


def test_spectra_that_outgrow_the_cache(kernel_set):
    rng = np.random.default_rng(0)
    sl.set_num_threads(1)
    bank = sl.FilterBank(rng.normal(size=(70, 6, 6, 512)))
    features = rng.random((60, 60, 512), np.float32)
    rows = [0, 31, 63, 64, 69]
    expected = sl.FilterBank(bank.weights[rows]).correlate(features[:20])
    assert_close(bank.correlate(features)[rows, :15], expected)


@pytest.fixture(params=["exact", "sparselet"])
def bank(request):
    bank = makers.sparselet_bank(np.random.default_rng(0), 120, 9, (5, 6, 16))
    return bank.to_dense() if request.param == "exact" else bank


@pytest.fixture
def features():
    return np.random.default_rng(1).random((24, 30, 16), np.float32)


def test_large_maps_give_the_same_on_any_thread_count(kernel_set, bank):
    features = np.random.default_rng(1).random((60, 600, 16), np.float32)
    results = []
    for threads in (1, 2):
        sl.set_num_threads(threads)
        results.append((bank.correlate(features), bank.max_pool(features, (2, 3))))
    np.testing.assert_equal(*results)
    expected = twins.correlate(bank.weights, bank.bias, features)
    assert_close(results[0][0], expected)
    assert_close(results[0][1], twins.max_pool([expected], (2, 3)))


@pytest.mark.parametrize(
    "view",
    [
        lambda f: f[2:, 3:-1],
        lambda f: f[::-1],
        lambda f: f[::2, ::-1],
        lambda f: f[..., ::-1],
        lambda f: f.swapaxes(0, 1),
        lambda f: np.broadcast_to(f[0], f.shape),
        np.asfortranarray,
        lambda f: f.astype(">f4"),
        lambda f: f.astype(float),
        lambda f: np.frombuffer(b"x" + f.tobytes(), np.float32, offset=1).reshape(f.shape),
    ],
)
def test_any_layout_equals_a_copy(bank, features, view):
    expected = bank.correlate(np.array(view(features), np.float32, order="C"))
    np.testing.assert_array_equal(bank.correlate(view(features)), expected)


def test_rows_that_are_contiguous_are_not_copied(features):
    (crop,) = sl.banks.feature_maps(features[1::2, 3:9])
    assert np.shares_memory(crop, features)


def test_torch_tensors(bank, features):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(features).requires_grad_()
    assert np.shares_memory(sl.banks.feature_maps(tensor)[0], features)
    out = torch.empty(120, 20, 25)
    assert bank.correlate(tensor, out=out) is out
    np.testing.assert_array_equal(out.numpy(), bank.correlate(features))


def test_out_is_filled_and_checked(bank, features):
    out = np.empty((120, 20, 25), np.float32)
    assert bank.correlate(features, out=out) is out
    np.testing.assert_array_equal(out, bank.correlate(features))
    frozen = out.copy()
    frozen.flags.writeable = False
    for bad in (out[1:], out.astype(float), out[:, ::-1], frozen):
        with pytest.raises(ValueError, match=r"shape \(120, 20, 25\)"):
            bank.correlate(features, out=bad)
    with pytest.raises(ValueError, match="overlaps"):
        bank.correlate(out.ravel()[: features.size].reshape(features.shape), out=out)


def test_memory_is_reused_only_once_every_view_is_gone(bank):
    first, second = np.random.default_rng(0).random((2, 110, 110, 16), np.float32)
    corner = bank.correlate(first)[0, :3]
    expected, address = corner.copy(), corner.ctypes.data
    other = bank.correlate(second)
    np.testing.assert_array_equal(corner, expected)
    del corner
    assert bank.correlate(second).ctypes.data == address != other.ctypes.data


def test_bad_features(bank, features):
    with pytest.raises(ValueError, match=r"\(24, 30, 15\).*\(120, 5, 6, 16\)"):
        bank.correlate(features[..., 1:])
    with pytest.raises(ValueError, match="rows, cols, channels"):
        bank.max_pool(features[0])
    with pytest.raises(ValueError, match="grid"):
        bank.max_pool(features, (0, 2))
    features[3, 4, 5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        bank.correlate(features)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.FilterBank(np.ones((2, 3))), "shape"),
        (lambda: sl.FilterBank(np.ones((0, 3, 3, 2))), "empty"),
        (lambda: sl.FilterBank(np.ones((1, 257, 1, 1))), "limited"),
        (lambda: sl.FilterBank(np.ones((2**21 + 1, 1, 1, 1))), "limited"),
        (lambda: sl.FilterBank(np.full((2, 3, 3, 2), np.inf)), "infinity"),
        (lambda: sl.FilterBank(np.ones((2, 3, 3, 2), complex)), "real"),
        (lambda: sl.FilterBank(np.ones((2, 3, 3, 2)), [1, 2, 3]), "one per filter"),
        (lambda: sl.SparseletBank(np.ones((2, 3, 3, 2)), np.ones((4, 3))), r"expected \(N, 2\)"),
        (
            lambda: sl.SparseletBank(
                np.ones((2, 1, 1, 1)), sparse.csr_array(([1], [7], [0, 1]), (1, 2))
            ),
            "ind",
        ),
    ],
)
def test_bad_banks(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dense"])
def test_any_sparse_form_equals_its_dense_value(features, form):
    indices = np.array([2, 0, 2, 1], np.int64)
    messy = sparse.csr_matrix(([1.0, 2, 3, 4], indices, [0, 3, 3, 4]), (3, 3))
    atoms = np.random.default_rng(0).normal(size=(3, 2, 2, 16))
    bank = sl.SparseletBank(atoms, messy.toarray() if form == "dense" else messy.asformat(form))
    weights = np.tensordot([[2, 0, 4], [0, 0, 0], [0, 4, 0]], atoms, 1)
    assert_close(bank.correlate(features), twins.correlate(weights, np.zeros(3), features))


def test_a_bank_owns_its_weights():
    weights = np.ones((1, 1, 1, 1), np.float32)
    bank = sl.FilterBank(weights)
    weights[...] = 2
    assert bank.weights.item() == bank.max_pool(np.ones((1, 1, 1))).item() == 1
    assert not bank.weights.flags.writeable


def test_a_bank_past_the_limit_is_refused_before_it_is_copied():
    terabytes = np.broadcast_to(np.float32(1), (1_000_000, 200, 200, 32))
    with pytest.raises(ValueError, match="limited to"):
        sl.FilterBank(terabytes)
    with pytest.raises(ValueError, match="limited to"):
        sl.SparseletBank(np.ones((2, 1, 1, 1)), np.broadcast_to(1.0, (1 << 40, 2)))


def test_bfloat16_tensors_that_need_gradients(features):
    torch = pytest.importorskip("torch")
    weights, bias, maps = (
        torch.tensor(array).bfloat16().requires_grad_()
        for array in (features.reshape(-1, 2, 3, 16), features[:4, :, 0].ravel(), features)
    )
    expected = twins.correlate(*(t.detach().float().numpy() for t in (weights, bias, maps)))
    assert_close(sl.FilterBank(weights, bias).correlate(maps), expected)
