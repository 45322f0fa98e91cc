"""Feature patches to learn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._typing import Array
from ..banks import Bank
from ..banks.arguments import feature_maps
from ..features import PyramidSpec
from ..images import is_large, list_images
from ..progress import track
from ..runtime import thread_map
from .algebra import eigh, gram, product

R = TypeVar("R")

MAX_DIMENSIONS = 8192
_PATCHES = 40_000
_PATCH_NUMBERS = 1 << 27  # in all the patches
_ALIKE = 0.9  # correlation of two samples
_COMPARED_SAMPLES, _COMPARED_SIDE = 40, 16


class TooFewPatchesError(ValueError):
    pass


@dataclass(frozen=True)
class Samples:
    """Images and the way to their feature maps, which are computed anew for each pass."""

    items: Sequence[Any]
    maps: Callable[[Any], Sequence[Array]]

    def each(self, work: Callable[[int, Sequence[Array]], R], description: str) -> Iterator[R]:
        """`work(number, maps)` for each image, in order."""
        results = thread_map(
            lambda i: work(i, self.maps(self.items[i])),
            range(len(self.items)),
            alone=lambda i: is_large(self.items[i]),
        )
        return track(results, description, len(self.items))


def samples_of(images: Any, features: Any, pyramid: PyramidSpec | None = None) -> Samples:
    """The pyramids of images, by default HOG; or ready maps, batches or pyramids as `features`."""
    if (images is None) == (features is None):
        raise ValueError("pass either images or features=")
    if features is None:
        return Samples(list_images(images), (pyramid or PyramidSpec()).levels)
    items = [features] if getattr(features, "ndim", 0) in (2, 3) else list(features)
    maps = [feature_maps(item) for item in items]
    if not maps or not all(maps):
        raise ValueError("no feature maps were given")
    return Samples(range(len(maps)), maps.__getitem__)


@dataclass(frozen=True)
class Moments:
    """Mean and covariance of flattened patches."""

    mean: Array
    covariance: Array
    count: int
    _powers: dict[tuple[float, float], Array] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        values, vectors = eigh(self.covariance)
        return values.clip(0), vectors

    def power(self, exponent: float, ridge: float) -> Array:
        """(C + rI)^exponent, where r is `ridge` times the mean variance, or more if few patches."""
        if (exponent, ridge) not in self._powers:
            values, vectors = self.spectrum
            shift = max(ridge, 0.2 * len(values) / self.count) * values.mean()
            scaled = vectors * (values + shift) ** exponent
            self._powers[exponent, ridge] = product(scaled, vectors.T)
        return self._powers[exponent, ridge]

    def with_white_noise(self) -> "Moments":
        """With as much variance again, spread evenly over all directions."""
        noise = self.covariance.diagonal().mean() * np.eye(len(self.mean))
        return Moments(self.mean, self.covariance + noise, self.count)

    def with_reordered(self, order: Array) -> "Moments":
        """As if each patch came with a copy whose numbers are in this order."""
        covariance = self.covariance + self.covariance[np.ix_(order, order)]
        return Moments((self.mean + self.mean[order]) / 2, covariance / 2, self.count)

    def variances(self, filters: Array) -> Array:
        """Of the responses to each row."""
        return np.einsum("ij,ij->i", product(filters, self.covariance), filters).clip(0)


def patches_at(level: Array, size: Sequence[int], rows: Array, cols: Array) -> Array:
    """Flattened patches with these top-left cells."""
    windows = sliding_window_view(level, (*size, level.shape[2]))
    return windows[rows, cols, 0].reshape(len(rows), -1)


def _grids(maps: Sequence[Array], size: Sequence[int]) -> Array:
    """The rows and columns of each map's patches."""
    return np.array([np.maximum(np.subtract(m.shape[:2], size) + 1, 0) for m in maps])


def random_patches(
    maps: Sequence[Array], size: Sequence[int], count: int, rng: np.random.Generator
) -> Array:
    """Up to `count` distinct patches. Coarse levels, where objects are, get extra."""
    grids = _grids(maps, size)
    areas = grids.prod(axis=1)
    pieces = [np.empty((0, size[0] * size[1] * maps[0].shape[2]), np.float32)]
    if areas.any():
        weights = np.sqrt(areas)
        shares = areas if count >= areas.sum() else rng.multinomial(count, weights / weights.sum())
        for i in np.flatnonzero(shares).tolist():
            places = rng.choice(areas[i], min(shares[i], areas[i]), replace=False)
            pieces.append(patches_at(maps[i], size, *np.divmod(places, grids[i, 1])))
    return np.concatenate(pieces)


def measure(
    samples: Samples,
    shape: Sequence[int],
    seed: int,
    at_least: int | None = None,
    basis: Array | None = None,
) -> Moments:
    """Moments of (rows, cols, channels) patches. By default it needs one for four dimensions.

    With a `basis`, they are the moments of the patches' products with its rows.
    """
    numbers = int(np.prod(shape))
    size = numbers if basis is None else len(basis)
    if size > MAX_DIMENSIONS:
        raise ValueError(
            f"filters of {numbers} numbers pass the limit of {MAX_DIMENSIONS} for learning"
        )
    per_image = -(-min(_PATCHES, _PATCH_NUMBERS // numbers) // len(samples.items))

    def draw(number: int, maps: Sequence[Array]) -> Array:
        if maps[0].shape[2] != shape[2]:
            raise ValueError(
                f"features of shape {maps[0].shape} and filters of shape {tuple(shape)} have "
                "different channel counts; pass matching maps as features="
            )
        drawn = random_patches(maps, shape[:2], per_image, np.random.default_rng([seed, number]))
        return drawn if basis is None else product(drawn, basis.T)

    patches = np.concatenate(list(samples.each(draw, "Sampling patches")))
    if not np.isfinite(patches).all():
        raise ValueError("the features hold NaN or infinity")
    distinct = len(np.unique(patches @ np.random.default_rng(0).random(size, np.float32)))
    needed = max(size // 4 if at_least is None else at_least, 2)
    if distinct < needed:
        raise TooFewPatchesError(
            f"the samples hold {distinct} distinct patches and these filters need {needed}; "
            "pass more images, or larger ones, and not blank ones"
        )
    mean = patches.mean(axis=0, dtype=np.float64)
    patches -= mean.astype(np.float32)
    return Moments(mean, gram(patches) / len(patches), distinct)


def count_distinct(samples: Samples, enough: int) -> int:
    """How many samples, up to `enough`, are neither blank nor near copies of each other."""
    found: list[Array] = []
    spaced = np.linspace(0, len(samples.items) - 1, _COMPARED_SAMPLES).astype(int)
    for number in np.unique(spaced).tolist():
        sketch = _sketch(samples.maps(samples.items[number])[0])
        if sketch.any() and all(sketch @ other < _ALIKE for other in found):
            found.append(sketch)
        if len(found) == enough:
            break
    return len(found)


def _sketch(level: Array) -> Array:
    """A map's layout as a unit vector of one length, or zeros if it is blank."""
    if not level.size:
        return np.zeros(1)
    coarse = level.astype(np.float64)
    for axis in (0, 1):
        starts = np.arange(_COMPARED_SIDE) * coarse.shape[axis] // _COMPARED_SIDE
        counts = np.maximum(np.diff(starts, append=coarse.shape[axis]), 1)
        coarse = np.add.reduceat(coarse, starts, axis) / np.expand_dims(counts, (1 - axis, 2))
    varying = (coarse - coarse.mean(axis=(0, 1))).ravel()
    length = np.linalg.norm(varying)
    return varying / length if length > 1e-9 * np.linalg.norm(coarse) else 0 * varying


def _cut_evenly(maps: Sequence[Array], size: Sequence[int], pieces: int) -> list[list[Array]]:
    """Up to `pieces` lists of bands of the maps, each with about as many patches of this size."""
    grids = _grids(maps, size)
    starts = np.append(0, grids.prod(axis=1).cumsum())
    groups: list[list[Array]] = [[] for _ in range(pieces)]
    for i in np.flatnonzero(grids.all(axis=1)).tolist():
        owners = (starts[i] + grids[i, 1] * np.arange(grids[i, 0])) * pieces // starts[-1]
        for piece, top, height in zip(*np.unique(owners, True, return_counts=True), strict=True):
            groups[piece].append(maps[i][top : top + height + size[0] - 1])
    return [bands for bands in groups if bands]


def _best_patches(bank: Bank, maps: Sequence[Array]) -> tuple[Array, Array]:
    """Each filter's best score and patch. The filters must fit one of the maps."""
    scores, places = bank.peaks(maps)
    patches = np.empty((len(bank), np.prod(bank.shape[1:])), np.float32)
    for i in np.unique(places[:, 0]):
        won = places[:, 0] == i
        patches[won] = patches_at(maps[i], bank.shape[1:3], places[won, 1], places[won, 2])
    return scores, patches


def top_patches(bank: Bank, samples: Samples, n: int) -> tuple[Array, Array]:
    """Up to `n` best patches of each filter, from different images where there are enough.

    Returns the patches as rows, and the number of each one's filter.
    """
    pieces = -(-n // len(samples.items))
    everyone = np.arange(len(bank))
    scores = np.full((len(bank), n), -np.inf, np.float32)
    patches = np.zeros((len(bank), n, int(np.prod(bank.shape[1:]))), np.float32)

    def search(_: int, maps: Sequence[Array]) -> list[tuple[Array, Array]]:
        return [_best_patches(bank, bands) for bands in _cut_evenly(maps, bank.shape[1:3], pieces)]

    for found in samples.each(search, "Mining"):
        for new_scores, new_patches in found:
            weakest = scores.argmin(axis=1)
            better = new_scores > scores[everyone, weakest]
            scores[better, weakest[better]] = new_scores[better]
            patches[better, weakest[better]] = new_patches[better]
    filled = np.isfinite(scores)
    return patches[filled], np.nonzero(filled)[0]
