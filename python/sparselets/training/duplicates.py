"""Groups the images that show one scene: copies, augmented copies and frames of a video.

Each image is compared with a fixed number of others, so the time is about linear in their number.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft, spatial

from .._typing import Array
from .same_scene import moved, same_scene
from .sketches import PATCH, Sketch

_NEIGHBOURS = 4
_FREQUENCIES = np.triu_indices(5)


class Duplicates:
    """Two images are in one group if a chain of near-duplicates leads from one to the other."""

    groups: list[list[int]]
    """The numbers of each group's images, in order. Most groups have one."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        members = [[i] for i in range(len(sketches))]
        self._to_scene = np.tile(np.eye(3), (len(sketches), 1, 1))
        self._pixel_sizes = [own.pixel_size for own in sketches]
        for i, j in dict.fromkeys(_candidates(sketches)):
            if members[i] is members[j]:
                continue
            matrix = same_scene(sketches[i], sketches[j], consecutive=j == i + 1)
            if matrix is None:
                continue
            # The smaller group joins the larger, and takes its coordinates.
            if len(members[i]) > len(members[j]):
                i, j, matrix = j, i, np.linalg.inv(matrix)
            change = self._to_scene[j] @ matrix @ np.linalg.inv(self._to_scene[i])
            self._to_scene[members[i]] = change @ self._to_scene[members[i]]
            for k in members[i]:
                members[j].append(k)
                members[k] = members[j]
        self.groups = sorted(sorted(group) for i, group in enumerate(members) if group[0] == i)

    def across(self, image: int, boxes: Array) -> Array:
        """How far to the right the boxes' centres lie, in a frame that a whole group shares."""
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 * self._pixel_sizes[image] - 0.5
        return moved(centres, self._to_scene[image])[:, 0]

    def widths(self, image: int, boxes: Array) -> Array:
        """In that frame."""
        sides = (boxes[:, 2:] - boxes[:, :2]) * self._pixel_sizes[image]
        return sides @ np.abs(self._to_scene[image, 0, :2])


def _candidates(sketches: Sequence[Sketch]) -> Iterator[tuple[int, int]]:
    """Pairs that follow each other, look alike, or whose largest objects' surroundings do."""
    numbers = np.arange(len(sketches))
    yield from ((i, i + 1) for i in range(len(sketches) - 1))
    yield from _nearest(np.array([own.whole for own in sketches]), numbers)
    patches = [own.surroundings[:2] for own in sketches]
    yield from _nearest(np.concatenate(patches), np.repeat(numbers, list(map(len, patches))))


def _nearest(patches: Array, owners: Array) -> Iterator[tuple[int, int]]:
    """By the strength of their low frequencies, which no flip changes."""
    if len(patches) < 2:
        return
    spectra = np.abs(fft.dctn(patches.reshape(-1, PATCH, PATCH), axes=(1, 2), norm="ortho"))
    # A tree is slow on points that coincide, so those are paired here and enter it once.
    keys, firsts, same = np.unique(
        (spectra + spectra.mT)[:, *_FREQUENCIES], axis=0, return_index=True, return_inverse=True
    )
    ranks = list(range(1, min(_NEIGHBOURS + 1, len(keys)) + 1))
    _, nearest = spatial.KDTree(keys).query(keys, ranks, eps=1.0)
    neighbours = owners[firsts[nearest[same.ravel()]]]  # NumPy 2.0.0 gives `same` as a column
    for own, others in zip(owners.tolist(), neighbours.tolist(), strict=True):
        yield from ((min(own, other), max(own, other)) for other in others)
