"""Grammars of plain sliding windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..features import HOG_CHANNELS, PyramidSpec
from .filters import Filter, Role
from .grammar import Edge, Grammar, Rule, Window


def rigid_grammars(
    weights: Any, bias: Any, classes: str | Sequence[str], cell_size: int
) -> list[Grammar]:
    """A grammar for each distinct name, with a component for each of its filters."""
    single = len(weights) and np.ndim(weights[0]) == 2
    filters = [np.array(item, np.float32) for item in ([weights] if single else weights)]
    for item in filters:
        if item.ndim != 3 or item.shape[2] != HOG_CHANNELS:
            raise ValueError(
                f"a filter has shape {item.shape}; reshape it like a window of sl.hog, "
                f"(rows, cols, {HOG_CHANNELS})"
            )
        # `hog` leaves this channel at zero, so a model trained on it says nothing of the padding.
        item[..., -1] = 0
    names = [classes] * len(filters) if isinstance(classes, str) else list(map(str, classes))
    biases = np.atleast_1d(np.asarray(bias, float))
    if biases.shape != (len(filters),) or len(names) != len(filters):
        raise ValueError(
            f"{len(filters)} filters need as many biases and classes, "
            f"got {biases.size} and {len(names)}"
        )
    grammars: dict[str, Grammar] = {}
    for item, offset, name in zip(filters, biases, names, strict=True):
        if name not in grammars:
            grammars[name] = Grammar(
                name, [], [[]], 0.0, -0.5, -1.0, PyramidSpec(cell_size=cell_size), first_octave=1
            )
        grammar = grammars[name]
        root = Edge(len(grammar.filters))
        grammar.components.append(Rule([root], np.full(3, offset), Window(*item.shape[:2])))
        grammar.filters.append(Filter(item, Role.ROOT))
    return list(grammars.values())
