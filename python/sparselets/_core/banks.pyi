from collections.abc import Sequence

from .._typing import Array, Arrays

MAX_PADDING: int

def pursue(gram: Array, products: Array, nonzeros: int, /) -> tuple[Array, Array]: ...

class Precision:
    FLOAT32: Precision
    INT16: Precision

def exact_cost(count: int, shape: Sequence[int]) -> float: ...
def sparselet_cost(
    count: int, shape: Sequence[int], n_atoms: int, nonzeros: float, precision: Precision
) -> float: ...
def rescoring_cost(shape: Sequence[int]) -> float: ...
def proposal_cost(count: int, n_atoms: int) -> float: ...
def activation_cost(precision: Precision) -> float: ...
def check_bank_shape(shape: Sequence[int], /) -> None: ...

class Bank:
    def __init__(self, arrays: Arrays, /) -> None: ...
    def with_originals(self, originals: Bank, scans_originals: bool, /) -> Bank: ...
    def correlate(
        self,
        maps: Sequence[Array],
        out: Sequence[Array],
        padding: tuple[int, int],
        normalize: bool,
        /,
    ) -> None: ...
    def max_pool(
        self, maps: Sequence[Array], rows: int, cols: int, padding: tuple[int, int], /
    ) -> Array: ...
    def peaks(
        self, maps: Sequence[Array], padding: tuple[int, int], normalize: bool, /
    ) -> tuple[Array, Array]: ...
    def top_k(
        self,
        maps: Sequence[Array],
        k: int,
        scores: Sequence[Array],
        filters: Sequence[Array],
        padding: tuple[int, int],
        normalize: bool,
        /,
    ) -> float: ...
