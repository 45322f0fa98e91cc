"""The features that a detector's filters see."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._typing import Array, ImageLike
from ...banks import Bank
from ...detection.detector import Detector
from ...detection.filters import DetectorBank, Filter, Role
from ...detection.grammar import Grammar
from ...detection.results import Derivations
from ...features import padded
from ...learn.samples import Samples

OVERHANG = 3  # cells by which a filter may stick out of the image


class PlacedPatches(NamedTuple):
    """One row for each placed filter of one bank."""

    detection: Array
    filter: Array
    """Its row in the bank."""
    patches: Array


def rows_in(grammar: Grammar, bank: DetectorBank) -> list[int]:
    """The rows of a bank that a class uses."""
    return [item.slot.row for item in grammar.filters if item.slot and item.slot.bank is bank]


def all_filters(detector: Detector) -> list[Filter]:
    """As a search numbers them."""
    return [item for grammar in detector.grammars for item in grammar.filters]


def scoring_with(detector: Detector, group: DetectorBank, bank: Bank) -> Detector:
    """The detector with other filters in place of one bank's."""
    return detector.with_banks({group: replace(group, bank=bank)})


def bank_samples(
    grammars: Sequence[Grammar], bank: DetectorBank, images: Sequence[ImageLike]
) -> Samples:
    return Samples(
        images, partial(scanned_levels, next(g for g in grammars if rows_in(g, bank)), bank)
    )


def class_importance(
    grammars: Sequence[Grammar], bank: DetectorBank, variances: Array, power: float
) -> Array:
    """By filter. Classes with small weights have crowded scores, so an error costs them more."""
    importance = np.ones(len(variances))
    for grammar in grammars:
        own = rows_in(grammar, bank)
        if variances[own].any():
            importance[own] = (variances[own].mean() / variances.mean()) ** (power / 2)
    return importance


def scanned_levels(grammar: Grammar, bank: DetectorBank, image: ImageLike) -> list[Array]:
    """The levels of a class's pyramid that the bank's filters meet.

    Filters often stick out of the image, so their responses to the padding must be learned too.
    """
    spec = grammar.pyramid
    levels, octave = spec.levels(image), spec.levels_per_octave
    own = levels[:-octave] if bank.role == Role.PART else levels[grammar.first_octave * octave :]
    return [padded(level, spec.features, OVERHANG) for level in own or levels]


def placed_patches(
    filters: Sequence[Filter], bank: DetectorBank, found: Derivations
) -> PlacedPatches:
    """The patches under the detections' filters of one bank. `filters` are `all_filters`."""
    rows = []
    used = np.zeros(len(found), int)
    for placed in (found.roots, found.parts):
        for detection, number in zip(placed.detection, placed.filter, strict=True):
            item = filters[number]
            cells = found.features[detection][used[detection] :][: item.weights.size]
            used[detection] += item.weights.size
            if item.slot and item.slot.bank is bank:
                rows.append((detection, item.slot.row, cells.reshape(item.weights.shape)))
    patches = np.zeros((len(rows), *bank.bank.shape[1:]), np.float32)
    for patch, (_, _, cells) in zip(patches, rows, strict=True):
        patch[: len(cells), : cells.shape[1]] = cells
    detections, bank_rows = (np.array([row[i] for row in rows], int) for i in (0, 1))
    return PlacedPatches(
        detections, bank_rows, patches.reshape(len(rows), np.prod(patches.shape[1:]))
    )
