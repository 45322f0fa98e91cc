"""Which classes never share an object, so that an object is given only one of their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..boxes import overlapping
from ..detection.annotation import Annotation
from ..detection.grammar import Grammar

_OVERLAP = 0.45  # a little under that at which rivals suppress, as detected boxes are not exact
# Shares of the rarer class's objects. One pair of boxes may be a slip, so it needs the larger.
_SOME, _MANY = 0.02, 0.1


def with_rivals(grammars: Sequence[Grammar], annotations: Sequence[Annotation]) -> list[Grammar]:
    """Any two of these classes become rivals, unless the labels show their boxes to overlap."""
    boxes: Counter[str] = Counter()
    shared: Counter[tuple[str, str]] = Counter()
    for truth in annotations:
        single = truth[~truth.crowd]
        pairs = overlapping(single.boxes, single.boxes, _OVERLAP)
        boxes.update(single.labels.tolist())
        shared.update(zip(single.labels[pairs.first], single.labels[pairs.second], strict=True))

    def overlap(first: str, second: str) -> bool:
        count = shared[first, second]
        return count >= (_SOME if count > 1 else _MANY) * min(boxes[first], boxes[second])

    names = [grammar.name for grammar in grammars]
    return [
        replace(g, rivals=tuple(n for n in names if n != g.name and not overlap(g.name, n)))
        for g in grammars
    ]
