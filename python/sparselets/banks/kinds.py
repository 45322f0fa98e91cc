"""The kinds of bank: exact filters, and sparselets."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays
from ..storage import Model
from .arguments import bias_array, filter_array, real_array
from .results import Recycler
from .scanning import Scanner

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from ..features import PyramidSpec

_ORIGINALS = ("original_weights", "original_bias", "scans_originals")


class Bank(Scanner, Model):
    """N filters of one size. Banks are immutable, and safe to share between threads.

    Features are a (rows, cols, C) map, a (rows, cols) image, a (B, rows, cols, C) batch, or a list
    of any of these. `padding` adds that many cells of zeros on each side. `normalize` gives
    correlation coefficients, as OpenCV's TM_CCOEFF_NORMED: biases are left out, and a flat patch or
    filter scores 0.
    """

    kind = "bank"
    pyramid: PyramidSpec | None = None
    """In a detector's bank, how images become its maps. It is not saved. None means plain HOG."""

    def _adopt(self, arrays: Arrays, native: _core.Bank | None = None) -> None:
        self._native = native or _core.Bank(arrays)
        for array in arrays.values():
            array.flags.writeable = False
        self._arrays, self._results = arrays, Recycler()
        _, rows, cols, channels = arrays[
            "dictionary" if "dictionary" in arrays else "weights"
        ].shape
        self.shape = (len(arrays["bias"]), rows, cols, channels)

    def with_pyramid(self, pyramid: PyramidSpec) -> Self:
        """The same bank, for which `compress`, `compare` and plots turn images into these maps."""
        bank = object.__new__(type(self))
        vars(bank).update(vars(self), pyramid=pyramid)
        return bank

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
        return f"FilterBank({_filters(*self.shape)})"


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

        `peaks` then scans the originals, and `top_k` only proposes with the sparselets, so both
        give exact scores. With `scans_originals`, `correlate` and `max_pool` are exact too.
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
        atoms = f"{self.n_atoms} atom{'s' * (self.n_atoms > 1)}"
        return f"SparseletBank({_filters(*self.shape)}, {atoms}, sparsity {self.sparsity:.2f})"


def _filters(count: int, rows: int, cols: int, channels: int) -> str:
    return f"{count} filter{'s' * (count > 1)} of {rows}x{cols}x{channels}"
