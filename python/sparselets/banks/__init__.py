"""Banks of linear filters: the seam between features and their users."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from .. import _core
from .._typing import Array, Arrays
from ..memory import Recycler
from ..storage import Model
from .arguments import (
    bias_array,
    check_channels,
    filter_array,
    maps_and_batches,
    padding_pair,
    real_array,
)
from .arguments import feature_maps as feature_maps

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Padding = int | tuple[int, int]

_ORIGINALS = ("original_weights", "original_bias", "scans_originals")


class Peaks(NamedTuple):
    scores: Array
    """float32 (N,)."""
    places: Array
    """(N, 3): the map's number, and the row and column among its responses."""


class TopK(NamedTuple):
    """Both are (rows', cols', k), best first, or lists of such arrays."""

    scores: Any
    filters: Any


class Bank(Model):
    """N filters of one size. Banks are immutable, and safe to share between threads.

    Features are a (rows, cols, C) map, a (rows, cols) image, a (B, rows, cols, C) batch, or a list
    of any of these. `padding` adds that many cells of zeros on each side. `normalize` gives
    correlation coefficients, as OpenCV's TM_CCOEFF_NORMED: biases are left out, and a flat patch or
    filter scores 0.
    """

    kind = "bank"
    shape: tuple[int, int, int, int]
    """Filters, rows, columns, channels."""

    def _adopt(self, arrays: Arrays, native: _core.Bank | None = None) -> None:
        self._native = native or _core.Bank(arrays)
        for array in arrays.values():
            array.flags.writeable = False
        self._arrays, self._results = arrays, Recycler()
        _, rows, cols, channels = arrays[
            "dictionary" if "dictionary" in arrays else "weights"
        ].shape
        self.shape = (len(arrays["bias"]), rows, cols, channels)

    def to_arrays(self) -> Arrays:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        sparse = "dictionary" in arrays
        names = ("dictionary", "data", "indices", "indptr", *_ORIGINALS) if sparse else ("weights",)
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
        """float32 (N, h, w, C): the filters that `correlate` applies."""
        raise NotImplementedError

    def to_dense(self) -> FilterBank:
        """The same filters as an exact bank."""
        return FilterBank(self.weights, self.bias)

    @overload
    def correlate(
        self,
        features: Array,
        out: Array | None = None,
        *,
        padding: Padding = 0,
        normalize: bool = False,
    ) -> Array: ...
    @overload
    def correlate(
        self,
        features: Sequence[Array],
        out: Sequence[Array] | None = None,
        *,
        padding: Padding = 0,
        normalize: bool = False,
    ) -> list[Array]: ...
    def correlate(
        self, features: Any, out: Any = None, *, padding: Padding = 0, normalize: bool = False
    ) -> Any:
        """Responses to a map, as float32 (N, rows', cols'); unpadded, rows' is rows - h + 1.

        A batch gives (B, N, rows', cols'), and a list gives a list. `out` takes arrays of those
        shapes to fill.
        """
        many = isinstance(features, Sequence)
        items, pad = self._items(features), padding_pair(padding)
        if out is None:
            shapes = [(*m.shape[:-3], len(self), *self._response_size(m, pad)) for m in items]
            targets = self._results.arrays(shapes)
            out = targets if many else targets[0]
        else:
            targets = [np.asarray(o) for o in (out if many else [out])]
            if any(np.may_share_memory(target, m) for target in targets for m in items):
                raise ValueError("out overlaps the features")
        self._native.correlate(items, targets, pad, normalize)
        return out

    def max_pool(
        self, features: Any, grid: tuple[int, int] | None = None, *, padding: Padding = 0
    ) -> Array:
        """Each filter's best response over one or many maps, as (N,), without holding responses.

        `grid=(r, c)` gives (N, r, c): the best in each region of the maps. Where no map is as
        large as the filters, the result is -inf.
        """
        rows, cols = (1, 1) if grid is None else grid
        best = self._native.max_pool(self._items(features), rows, cols, padding_pair(padding))
        return best[:, 0, 0] if grid is None else best

    def peaks(self, features: Any, *, padding: Padding = 0, normalize: bool = False) -> Peaks:
        """Each filter's best response over all the maps and its place, without holding responses.

        Where no map is as large as the filters, the score is -inf and the place is -1.
        """
        return self._peaks(features, padding, normalize)[0]

    def top_k(
        self, features: Any, k: int = 1, *, padding: Padding = 0, normalize: bool = False
    ) -> TopK:
        """The k best filters at each position and their scores, without holding responses.

        Both are (rows', cols', k), best first. A batch adds its axis, and a list gives two lists.
        """
        return self._top_k(features, k, padding, normalize)[0]

    def _peaks(self, features: Any, padding: Padding, normalize: bool) -> tuple[Peaks, float]:
        """With the work done, as a share of that without rescoring."""
        items, pad = self._items(features), padding_pair(padding)
        scores, places, work = self._native.peaks(items, pad, normalize)
        return Peaks(scores, places), work

    def _top_k(
        self, features: Any, k: int, padding: Padding, normalize: bool
    ) -> tuple[TopK, float]:
        if not isinstance(k, Integral) or not 1 <= k <= len(self):
            raise ValueError(f"k must be a whole number from 1 to the {len(self)} filters, got {k}")
        items, pad = self._items(features), padding_pair(padding)
        shapes = [(*m.shape[:-3], *self._response_size(m, pad), k) for m in items]
        scores = [np.empty(shape, np.float32) for shape in shapes]
        filters = [np.empty(shape, np.int32) for shape in shapes]
        work = self._native.top_k(items, k, scores, filters, pad, normalize)
        many = isinstance(features, Sequence)
        return (TopK(scores, filters) if many else TopK(scores[0], filters[0])), work

    def _items(self, features: Any) -> list[Array]:
        items = maps_and_batches(features)
        for item in items:
            check_channels(item.shape, self.shape)
        return items

    def _response_size(self, item: Array, padding: tuple[int, int]) -> tuple[int, int]:
        rows = item.shape[-3] + 2 * padding[0] - self.shape[1] + 1
        cols = item.shape[-2] + 2 * padding[1] - self.shape[2] + 1
        return max(rows, 0), max(cols, 0)


class FilterBank(Bank):
    """Exact correlation with (N, h, w, C) or (N, h, w) `weights`, and a `bias` for each."""

    def __init__(self, weights: Any, bias: Any = None) -> None:
        weights = filter_array(weights, "weights")
        self._adopt({"weights": weights, "bias": bias_array(bias, len(weights))})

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

        dictionary = filter_array(dictionary, "dictionary")
        if not sparse.issparse(activations):
            activations = real_array(activations, "activations")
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
                "data": real_array(matrix.data, "activations").astype(np.float32),
                "indices": matrix.indices.astype(np.int32),
                "indptr": matrix.indptr.astype(np.int32),
                "bias": bias_array(bias, matrix.shape[0]),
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

    def with_originals(self, originals: Bank, scans_originals: bool = False) -> SparseletBank:
        """These sparselets, with the exact filters that they stand for.

        `peaks` and `top_k` then only propose with sparselets, and give exact scores. With
        `scans_originals`, `correlate` and `max_pool` use the originals alone.
        """
        if originals.shape != self.shape:
            raise ValueError(f"originals of shape {originals.shape} do not fit {self.shape}")
        exact = originals.to_dense()
        values = exact.weights, exact.bias, np.array(scans_originals, np.int32)
        bank = object.__new__(SparseletBank)
        bank._adopt(
            self._arrays | dict(zip(_ORIGINALS, values, strict=True)),
            self._native.with_originals(exact._native, scans_originals),
        )
        return bank

    def without_originals(self) -> SparseletBank:
        """The sparselets alone, which give every score."""
        return self.from_arrays({k: v for k, v in self._arrays.items() if k not in _ORIGINALS})

    @property
    def rescores(self) -> bool:
        """Whether it keeps the original filters."""
        return "original_weights" in self._arrays

    @property
    def scans_originals(self) -> bool:
        """Whether the sparselets only propose, and `correlate` and `max_pool` are exact."""
        return self.rescores and bool(self._arrays["scans_originals"])

    @property
    def bias(self) -> Array:
        return self._arrays["original_bias" if self.scans_originals else "bias"]

    @property
    def weights(self) -> Array:
        if self.scans_originals:
            return self._arrays["original_weights"]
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
