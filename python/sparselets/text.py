"""Plain-text tables, in which users' names stay text."""

from collections.abc import Iterable, Sequence


def printable(value: object) -> str:
    """With control characters escaped, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def table(rows: Iterable[Sequence[object]]) -> str:
    """The first column is aligned left and the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max(len(row[i]) for row in cells if i < len(row)) for i in range(max(map(len, cells)))
    ]
    lines = (
        [row[0].ljust(widths[0]), *(c.rjust(w) for c, w in zip(row[1:], widths[1:], strict=False))]
        for row in cells
    )
    return "\n".join("  ".join(line).rstrip() for line in lines)
