"""What the readers of voc-release's descendants share."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._typing import Array
from ..detection.filters import Filter, Role
from ..detection.grammar import Grammar, Rule

RELEASE5_REACH = 4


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
