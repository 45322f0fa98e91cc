"""What the readers of voc-release's descendants share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._typing import Array
from ..detection.filters import Filter, Role
from ..detection.grammar import Grammar, Rule

RELEASE5_REACH = 4
_LARGEST = 1e9


def published_grammar(
    name: str,
    weights: Sequence[Array],
    symbols: list[list[Rule]],
    recall_threshold: float,
    evaluation_threshold: float = -1.1,
    **fields: Any,
) -> Grammar:
    """These files name no roots, and their one threshold is set for recall.

    A root is a filter that leads a rule, at the rule's own resolution.
    """
    leading = [rule.edges[0] for symbol in symbols for rule in symbol if rule.edges]
    roots = {edge.target for edge in leading if edge.to_filter and edge.anchor.octaves == 0}
    return Grammar(
        name,
        [Filter(w, Role.ROOT if i in roots else Role.PART) for i, w in enumerate(weights)],
        symbols,
        threshold=_core.balanced_threshold(recall_threshold),
        recall_threshold=recall_threshold,
        low_threshold=min(recall_threshold, evaluation_threshold),
        **fields,
    )


def reals(value: Any, what: str, count: int | None = None) -> Array:
    """A flat float64 array, in MATLAB's column-major order."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufU":
            raise TypeError
        array = array.astype(np.float64).ravel(order="F")
    except (TypeError, ValueError):
        raise ValueError(f"{what} is not numeric") from None
    if count is not None and array.size != count:
        raise ValueError(f"{what} has {array.size} numbers, expected {count}")
    if not (np.abs(array) <= _LARGEST).all():
        raise ValueError(f"{what} holds NaN, infinity or a number beyond {_LARGEST:g}")
    return array


def integers(value: Any, what: str, count: int | None = None) -> list[int]:
    array = reals(value, what, count)
    if (array != np.rint(array)).any():
        raise ValueError(f"{what} must hold whole numbers")
    return [int(number) for number in array]
