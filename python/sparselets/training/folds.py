"""Which objects and which background are held out together, for every class and every trainer."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..detection.annotation import Annotation
from .duplicates import Duplicates

_FOLDS = 4
_ENOUGH_OBJECTS, _MOST_IMAGES = 150, 1000
_MOST_HELD = 0.75  # of a class's objects; a group with more is cut, or too few would be left
_CLEAR_GAP = 0.2  # in widths of an object: between two objects, not between copies of one


class _Cut(NamedTuple):
    """An image as upright strips. Most are one strip."""

    edges: Array
    pieces: Array
    """The number of the piece that each strip belongs to. Pieces are dealt out whole."""


class Folds:
    """Groups of near-duplicates are dealt out whole, so that each class is spread evenly.

    A group that holds most of a class is first cut: into upright strips between its objects, or
    failing that into runs of consecutive images.
    """

    count: int
    objects: dict[str, Array]
    """By class, how many objects each fold holds."""
    scenes: dict[str, int]
    """By class, how many groups its objects lie in."""
    within_scene: set[str]
    """The classes that are held out within one group, which then flatters them."""

    def __init__(
        self,
        annotations: Sequence[Annotation],
        classes: Sequence[str],
        duplicates: Duplicates,
        rng: np.random.Generator,
    ) -> None:
        self._duplicates = duplicates
        targets = [t[~t.difficult & np.isin(t.labels, classes)] for t in annotations]
        members = [t.labels[:, None] == np.array(classes, str) for t in targets]
        by_image = np.array([own.sum(axis=0) for own in members])
        by_group = np.array([by_image[group].sum(axis=0) for group in duplicates.groups])
        holds_most = by_group > _MOST_HELD * by_group.sum(axis=0)
        self.scenes = dict(zip(classes, np.count_nonzero(by_group, axis=0).tolist(), strict=True))
        self.within_scene = set(compress(classes, holds_most.any(axis=0)))

        self._cuts: dict[int, _Cut] = {}
        pieces = 0
        for group, mostly_here in zip(duplicates.groups, holds_most, strict=True):
            names = list(compress(classes, mostly_here))
            edges = self._edges(group, targets, names) if names else np.empty(0)
            runs = min(_FOLDS, len(group)) if names and not len(edges) else 1
            for run in np.array_split(group, runs):
                cut = _Cut(edges, pieces + np.arange(len(edges) + 1))
                self._cuts |= dict.fromkeys(run.tolist(), cut)
                pieces += len(cut.pieces)

        objects, images = np.zeros((pieces, len(classes))), np.zeros(pieces)
        for i, (truth, own) in enumerate(zip(targets, members, strict=True)):
            np.add.at(objects, self._pieces(i, truth.boxes), own)
            images[self._cuts[i].pieces] += 1 / len(self._cuts[i].pieces)
        self.count = min(max(_FOLDS, len(annotations) // _MOST_IMAGES), pieces)
        self._of_piece = _deal(objects, images, self.count, rng)
        self.objects = {
            name: np.bincount(self._of_piece, column, self.count).astype(int)
            for name, column in zip(classes, objects.T, strict=True)
        }

    def of(self, image: int, boxes: Array) -> Array:
        """The fold of each box in this image, be it an object, a detection or background."""
        return self._of_piece[self._pieces(image, boxes)]

    def images(self, fold: int) -> list[int]:
        """Those that lie wholly or partly in this fold."""
        return sorted(i for i, cut in self._cuts.items() if fold in self._of_piece[cut.pieces])

    def needed(self, classes: Iterable[str]) -> int:
        """How many of the first folds to hold out in turn, for enough objects of each class."""
        before = (np.cumsum(self.objects[name])[:-1] for name in classes)
        return 1 + max(int(np.count_nonzero(counts < _ENOUGH_OBJECTS)) for counts in before)

    def _pieces(self, image: int, boxes: Array) -> Array:
        edges, pieces = self._cuts[image]
        return pieces[np.searchsorted(edges, self._duplicates.across(image, boxes))]

    def _edges(self, group: list[int], targets: Sequence[Annotation], names: list[str]) -> Array:
        """Edges that spread each of these classes over the strips.

        They lie in the widest gaps between objects, so that a detection shares its object's strip.
        """
        centres, widths = (
            np.concatenate([measure(i, targets[i].boxes) for i in group])
            for measure in (self._duplicates.across, self._duplicates.widths)
        )
        order = np.argsort(centres, kind="stable")
        labels = np.concatenate([targets[i].labels for i in group])[order]
        gaps = np.diff(centres[order])
        least = _CLEAR_GAP * np.median(widths) if len(group) > 1 else 1e-9
        chosen = set()
        for name in names:
            own = np.flatnonzero(labels == name)
            for span in np.array_split(np.arange(len(own) - 1), _FOLDS - 1):
                if len(span):
                    first, last = own[span[0]], own[span[-1] + 1]
                    chosen.add(first + gaps[first:last].argmax())
        widest = np.array([i for i in sorted(chosen) if gaps[i] > least], int)
        return centres[order][widest] + gaps[widest] / 2


def _deal(objects: Array, images: Array, count: int, rng: np.random.Generator) -> Array:
    """Each piece, the weightiest first, goes to the fold that has least of what it holds."""
    shares = np.column_stack([objects / objects.sum(axis=0), 0.01 * images / images.sum()])
    shuffled = rng.permutation(len(shares))
    held, folds = np.zeros((count, shares.shape[1])), np.empty(len(shares), int)
    for piece in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        folds[piece] = (held @ shares[piece]).argmin()
        held[folds[piece]] += shares[piece]
    return folds
