"""An account of what was read from a data set."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..detection.annotation import Annotation
from ..text import printable
from .records import DAMAGED, MISSING, Notes

_SHOWN, _SHOWN_IF_LOST = 3, 10  # names in a note
_GLUE = "\N{NO-BREAK SPACE}"  # keeps a count on its class's line


@dataclass(frozen=True)
class Reading:
    """One split of a data set. Print it for a summary."""

    path: Path
    formats: Sequence[str]
    split: str
    """Empty for a data set that has no splits."""
    remark: str
    """Why this split was chosen, if it is not the usual one."""
    images: list[Path]
    annotations: list[Annotation]
    notes: Notes

    @property
    def boxes(self) -> dict[str, int]:
        """By class."""
        counts = Counter(label for own in self.annotations for label in own.labels.tolist())
        # Numbers that stand for names go in their order.
        names = sorted(
            counts, key=lambda name: name.zfill(9) if name.isdigit() else name.casefold()
        )
        return {name: counts[name] for name in names}

    def note_lines(self) -> list[str]:
        lines = []
        for what, names in self.notes.items():
            distinct = list(dict.fromkeys(names))
            limit = _SHOWN_IF_LOST if what in (MISSING, DAMAGED) else _SHOWN
            shown = ", ".join(distinct[:limit] + ["..."] * (len(distinct) > limit))
            lines.append(f"{what}: {len(names)} ({shown})")
        return lines

    def __str__(self) -> str:
        split = f"split {self.split}" if self.split else "no splits"
        remark = f" ({self.remark})" if self.remark else ""
        empty = sum(not len(own) for own in self.annotations)
        difficult = sum(int(own.difficult.sum()) for own in self.annotations)
        boxes = self.boxes
        classes = ", ".join(f"{printable(name)}{_GLUE}({count})" for name, count in boxes.items())
        lines = [
            f"images: {len(self.images)}" + f", {empty} of them with no objects" * bool(empty),
            f"boxes: {sum(boxes.values())}" + f", {difficult} of them difficult" * bool(difficult),
            f"classes: {classes or 'none'}",
            *map(printable, self.note_lines()),
        ]
        heading = f"Read {self.path}: {' and '.join(self.formats)}, {split}{remark}"
        return "\n".join([printable(heading), *map(_indented, lines)])


def _indented(line: str) -> str:
    return textwrap.fill(
        line,
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_GLUE, " ")
