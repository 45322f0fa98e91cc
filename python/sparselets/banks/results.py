"""What a bank's calls return, and the memory that holds it."""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array

_SMALLEST, _LARGEST = 1 << 20, 1 << 27  # floats


class Peaks(NamedTuple):
    scores: Array
    """float32 (N,)."""
    places: Array
    """(N, 3): the map's number, and the row and column among its responses."""


class TopK(NamedTuple):
    """Both are (rows', cols', k), best first, or lists of such arrays."""

    scores: Any
    filters: Any


class Recycler:
    """Keeps the memory of one result that is no longer referred to, for the next.

    The page faults of a large new buffer can cost more than filling it.
    """

    def __init__(self) -> None:
        self._spare: deque[Array] = deque(maxlen=1)

    def arrays(self, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
        """Uninitialised float32 in one allocation, which gets large pages."""
        ends = list(accumulate(map(math.prod, shapes), initial=0))
        memory = self.empty(ends[-1])
        return [memory[a:b].reshape(s) for (a, b), s in zip(pairwise(ends), shapes, strict=True)]

    def empty(self, size: int) -> Array:
        """Uninitialised float32."""
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(size, np.float32)
        try:
            block = self._spare.pop()
        except IndexError:
            block = np.empty(0)
        if not size <= block.size <= 2 * size:
            block = np.empty(size, np.float32)
        # Through the memoryview, views of the lease keep the lease alive rather than the block.
        lease = np.frombuffer(block.data, np.float32, size)
        weakref.finalize(lease, self._spare.append, block).atexit = False
        return lease
