"""Rivals are classes that cannot share an object, so only the more probable detection stays."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._typing import Array
from .grammar import Grammar


def rival_numbers(grammars: Sequence[Grammar]) -> list[list[int]]:
    """For each class, its rivals' places in `grammars`."""
    numbers = {grammar.name: number for number, grammar in enumerate(grammars)}
    rivals: list[set[int]] = [set() for _ in grammars]
    for own, grammar in enumerate(grammars):
        if isinstance(grammar.rivals, str):
            raise TypeError(f"rivals takes a tuple of names, got {grammar.rivals!r}")
        for other in {numbers.get(name, own) for name in grammar.rivals} - {own}:
            rivals[own].add(other)
            rivals[other].add(own)
    return [sorted(others) for others in rivals]


def unrivalled(grammars: Sequence[Grammar], boxes: Array, classes: Array, scores: Array) -> Array:
    """Which of one image's detections `detect` would keep. `classes` are places in `grammars`."""
    slopes, offsets = np.array([grammar.calibration for grammar in grammars])[classes].T
    log_odds = np.where(slopes > 0, slopes * scores + offsets, scores)
    sure = scores > np.array([grammar.threshold for grammar in grammars])[classes]
    overlaps = [grammar.rival_overlap for grammar in grammars]
    kept = _core.unrivalled(
        boxes, classes.tolist(), log_odds, sure.tolist(), rival_numbers(grammars), overlaps
    )
    return np.array(kept, bool)
