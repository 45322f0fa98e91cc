"""Banks of linear filters: the seam between features and their users."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from . import _core
from ._typing import Array, Arrays
from .memory import Recycler
from .storage import Model

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Bank(Model):
    """N filters of one size. Banks are immutable, and safe to share between threads."""

    kind = "bank"
    shape: tuple[int, int, int, int]
    """Filters, rows, columns, channels."""

    def _adopt(self, arrays: Arrays) -> None:
        self._native = _core.Bank(arrays)
        for array in arrays.values():
            array.flags.writeable = False
        self._arrays, self._results = arrays, Recycler()
        _, rows, cols, channels = arrays[
            "dictionary" if "dictionary" in arrays else "weights"
        ].shape
        self.shape = (len(self.bias), rows, cols, channels)

    def to_arrays(self) -> Arrays:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        sparse = "dictionary" in arrays
        names = ("dictionary", "data", "indices", "indptr") if sparse else ("weights",)
        bank: Any = object.__new__(SparseletBank if sparse else FilterBank)
        wanted = [name for name in (*names, "bias") if name in arrays]
        bank._adopt({name: np.require(arrays[name], requirements=["C", "A"]) for name in wanted})
        return bank

    def __reduce__(self) -> tuple[Any, ...]:
        return Bank.from_arrays, (self._arrays,)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def bias(self) -> Array:
        return self._arrays["bias"]

    @property
    def weights(self) -> Array:
        """float32 (N, h, w, C)."""
        raise NotImplementedError

    def to_dense(self) -> FilterBank:
        """The same filters as an exact bank."""
        return FilterBank(self.weights, self.bias)

    @overload
    def correlate(self, features: Array, out: Array | None = None) -> Array: ...
    @overload
    def correlate(
        self, features: Sequence[Array], out: Sequence[Array] | None = None
    ) -> list[Array]: ...
    def correlate(self, features: Any, out: Any = None) -> Any:
        """Responses to a (rows, cols, C) map, as float32 (N, rows-h+1, cols-w+1).

        A pyramid or list of maps gives a list. `out` takes arrays of those shapes to fill.
        """
        many = isinstance(features, Sequence)
        maps = feature_maps(features)
        count, rows, cols, _ = self.shape
        if out is None:
            sizes = [(max(m.shape[0] - rows + 1, 0), max(m.shape[1] - cols + 1, 0)) for m in maps]
            # One allocation gets large pages, where a level's own would fault in small ones.
            ends = np.cumsum([0] + [count * r * c for r, c in sizes])
            memory = self._results.empty(int(ends[-1]))
            targets = [
                memory[ends[i] : ends[i + 1]].reshape(count, *s) for i, s in enumerate(sizes)
            ]
            out = targets if many else targets[0]
        else:
            targets = [np.asarray(o) for o in (out if many else [out])]
            if any(np.may_share_memory(target, m) for target in targets for m in maps):
                raise ValueError("out overlaps the features")
        self._native.correlate(maps, targets)
        return out

    def max_pool(self, features: Any, grid: tuple[int, int] | None = None) -> Array:
        """Each filter's best response over one or many maps, as (N,), without holding responses.

        `grid=(r, c)` gives (N, r, c): the best in each region of the maps. Where no map is as
        large as the filters, the result is -inf.
        """
        rows, cols = (1, 1) if grid is None else grid
        best = self._native.max_pool(feature_maps(features), rows, cols)
        return best[:, 0, 0] if grid is None else best


class FilterBank(Bank):
    """Exact correlation with (N, h, w, C) `weights`, plus an optional `bias` per filter."""

    def __init__(self, weights: Any, bias: Any = None) -> None:
        weights = _filters(weights, "weights")
        self._adopt({"weights": weights, "bias": _bias(bias, len(weights))})

    @property
    def weights(self) -> Array:
        return self._arrays["weights"]

    def to_dense(self) -> FilterBank:
        return self

    def __repr__(self) -> str:
        return "FilterBank({} filters of {}x{}x{})".format(*self.shape)


class SparseletBank(Bank):
    """N filters, each a sparse mix of the K atoms of a (K, h, w, C) `dictionary`.

    `activations` is (N, K), in any SciPy sparse format or dense.
    """

    def __init__(self, dictionary: Any, activations: Any, bias: Any = None) -> None:
        from scipy import sparse

        dictionary = _filters(dictionary, "dictionary")
        if not sparse.issparse(activations):
            activations = _real(activations, "activations")
        if activations.ndim != 2 or activations.shape[1] != len(dictionary):
            raise ValueError(
                f"activations of shape {activations.shape} do not fit a dictionary of shape "
                f"{dictionary.shape}; expected (N, {len(dictionary)})"
            )
        _core.check_bank_shape((activations.shape[0], 1, 1, 1))
        # SciPy's conversions trust the indices.
        if hasattr(activations, "check_format"):
            activations.copy().check_format(full_check=True)
        matrix = sparse.csr_array(activations, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        self._adopt(
            {
                "dictionary": dictionary,
                "data": _real(matrix.data, "activations").astype(np.float32),
                "indices": matrix.indices.astype(np.int32),
                "indptr": matrix.indptr.astype(np.int32),
                "bias": _bias(bias, matrix.shape[0]),
            }
        )

    @property
    def dictionary(self) -> Array:
        return self._arrays["dictionary"]

    @property
    def activations(self) -> csr_array:
        from scipy.sparse import csr_array

        parts = tuple(self._arrays[name] for name in ("data", "indices", "indptr"))
        return csr_array(parts, shape=(len(self), self.n_atoms), copy=True)

    @property
    def weights(self) -> Array:
        atoms = self.dictionary.reshape(self.n_atoms, -1)
        # BLAS is some twenty times as fast as a sparse product.
        activations = self.activations.toarray() if self.sparsity < 0.5 else self.activations
        return (activations @ atoms).reshape(self.shape)

    @property
    def n_atoms(self) -> int:
        return len(self.dictionary)

    @property
    def sparsity(self) -> float:
        """The share of activations that are zero."""
        return 1 - self._arrays["data"].size / (len(self) * self.n_atoms)

    @property
    def theoretical_speedup(self) -> float:
        """The papers' η: operations of direct convolution, exact over compressed."""
        return (
            len(self) * self.dictionary[0].size / (self.dictionary.size + self._arrays["data"].size)
        )

    def __repr__(self) -> str:
        return "SparseletBank({} filters of {}x{}x{}, {} atoms, sparsity {:.2f})".format(
            *self.shape, self.n_atoms, self.sparsity
        )


def feature_maps(features: Any) -> list[Array]:
    """One map or a sequence of them as float32 with contiguous rows, copied only if need be."""
    maps = []
    for item in features if isinstance(features, Sequence) else [features]:
        array = _real(item, "features")
        if array.ndim != 3:
            raise ValueError(f"a feature map has shape (rows, cols, channels), got {array.shape}")
        usable = array.dtype == np.float32 and array.flags.aligned and array[:1].flags.c_contiguous
        maps.append(array if usable else np.array(array, np.float32, order="C"))
    return maps


def _real(value: Any, what: str) -> Array:
    if hasattr(value, "detach"):
        value = value.detach()
        # NumPy has no bfloat16 or 8-bit floats.
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, got {array.dtype}")
    return array


def _filters(value: Any, what: str) -> Array:
    array = value if hasattr(value, "shape") else _real(value, what)
    shape = tuple(array.shape)
    if len(shape) != 4:
        raise ValueError(f"{what} must have shape (count, rows, cols, channels), got {shape}")
    _core.check_bank_shape(shape)
    return np.array(_real(array, what), np.float32, order="C")


def _bias(value: Any, count: int) -> Array:
    bias = np.zeros(count) if value is None else _real(value, "bias")
    if bias.shape != (count,):
        raise ValueError(f"bias must have shape ({count},), one per filter, got {bias.shape}")
    return bias.astype(np.float32)
