"""The calls that run a bank's filters over feature maps."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, overload

import numpy as np

from .. import _core
from .._typing import Array
from .arguments import check_channels, maps_and_batches, padding_pair
from .results import Peaks, Recycler, TopK

Padding = int | tuple[int, int]


class Scanner:
    """The part of a `Bank` that does not depend on how its filters are stored."""

    shape: tuple[int, int, int, int]
    """Filters, rows, columns, channels."""
    _native: _core.Bank
    _results: Recycler

    def __len__(self) -> int:
        return self.shape[0]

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
        return Peaks(*self._native.peaks(self._items(features), padding_pair(padding), normalize))

    def top_k(
        self, features: Any, k: int = 1, *, padding: Padding = 0, normalize: bool = False
    ) -> TopK:
        """The k best filters at each position and their scores, without holding responses.

        Both are (rows', cols', k), best first. A batch adds its axis, and a list gives two lists.
        """
        return self._top_k(features, k, padding, normalize)[0]

    def _top_k(
        self, features: Any, k: int, padding: Padding, normalize: bool
    ) -> tuple[TopK, float]:
        """With the work done, as a share of that without rescoring."""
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
