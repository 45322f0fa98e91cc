"""dlib's HOG detectors: a serialized `object_detector<scan_fhog_pyramid<pyramid_down<6>>>`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._typing import Array
from ..detection.filters import Filter, Role
from ..detection.grammar import Anchor, Edge, Grammar, Padding, Rule, Suppression, Window
from ..features import HOG_CHANNELS, Features, PyramidSpec
from .errors import NotADetectorError, check_size

CHANNELS = 31
CELL_SIZES = range(2, 65)
FILTER_SIDES = range(2, 257)
WINDOW_COUNTS = range(1, 1025)
UPSAMPLINGS = range(5)

# The versions of the detector and of its scanner, then the capacity of the scanner's features.
_DETECTOR = re.compile(rb"\x01[\x01\x02]\x01\x01(?:[\x01-\x08](?!.?loss_)|\Z)", re.DOTALL)
_OTHER_KINDS = {
    "a dlib neural network": re.compile(rb"\x01[\x01-\x09]\x01.loss_", re.DOTALL),
    "a dlib shape predictor": re.compile(rb"\x01\x01(?:\x81.|\x82..)\x81\x01", re.DOTALL),
}
# dlib's files have no signature, but all begin with two small numbers, or with a name.
_ANY_KIND = re.compile(
    rb"(?:[\x01\x81].|[\x02\x82]..)(?:[\x01-\x08\x81-\x88]|[a-z_]{5})", re.DOTALL
)


def is_dlib(head: bytes) -> bool:
    """Whether a file that begins with these bytes is one of dlib's, of whatever kind."""
    return bool(_ANY_KIND.match(head))


def read_dlib(path: Path) -> Grammar:
    with open(path, "rb") as file:
        _check_kind(file.read(32))
    check_size(path.stat().st_size)
    return parse_detector(path.read_bytes(), path.stem)


def _check_kind(head: bytes) -> None:
    if _DETECTOR.match(head):
        return
    kinds = (kind for kind, start in _OTHER_KINDS.items() if start.match(head))
    raise NotADetectorError(
        f"this is {next(kinds, 'another kind of dlib file, or a damaged one')}; of dlib's files, "
        "only HOG detectors are read (fhog_object_detector and simple_object_detector)"
    )


def _damaged(why: str) -> ValueError:
    return ValueError(f"this dlib detector is damaged: {why}")


class _Numbers:
    """An integer is a byte with its sign and length, then its magnitude from the low byte up."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._at = 0

    @property
    def ended(self) -> bool:
        return self._at == len(self._content)

    def integer(self) -> int:
        content, at = self._content, self._at
        if at >= len(content) or at + (content[at] & 15) >= len(content):
            raise _damaged("it is cut short")
        length = content[at] & 127
        if not 1 <= length <= 8:
            raise _damaged(f"byte {at} does not begin a number")
        self._at = at + 1 + length
        magnitude = int.from_bytes(content[at + 1 : self._at], "little")
        return -magnitude if content[at] & 128 else magnitude

    def count(self) -> int:
        value = self.integer()
        if value < 0:
            raise _damaged("a size is negative")
        return value

    def reals(self, count: int) -> Array:
        """Each is a mantissa and a power of two. The largest powers mean infinity and NaN."""
        if 4 * count > len(self._content) - self._at:
            raise _damaged("it is cut short")
        pairs = np.fromiter((self.integer() for _ in range(2 * count)), float).reshape(count, 2)
        with np.errstate(over="ignore"):
            values = np.ldexp(pairs[:, 0], pairs[:, 1].clip(-2000, 2000).astype(np.intc))
        if (pairs[:, 1] > 1024).any() or not np.isfinite(values).all():
            raise _damaged("it holds NaN or infinity")
        return values

    def matrix(self) -> Array:
        """Flattened. Its sides are stored negated."""
        return self.reals(abs(self.integer() * self.integer()))

    def array_size(self) -> int:
        self.count()  # its capacity
        return self.count()


@dataclass(frozen=True)
class _Scanner:
    cell_size: int
    border: int
    """The cells of a filter that lie around its box."""
    rows: int
    """Of a filter."""
    cols: int
    min_rows: int
    min_cols: int
    max_levels: int


def _within(value: int, limits: range, what: str) -> int:
    if value not in limits:
        raise ValueError(
            f"this dlib detector's {what} is {value}; the limits are {limits[0]} and {limits[-1]}"
        )
    return value


def _window_cells(pixels: int, cell_size: int) -> int:
    """The cells that dlib counts in a window about the origin. It divides towards zero."""
    first = -(pixels // 2) - 1
    return int((first + pixels - 1) / cell_size) - int(first / cell_size) + 1


def _read_scanner(numbers: _Numbers) -> _Scanner:
    numbers.integer()  # its version
    # The features of the last image that it saw, by level and channel.
    for _ in range(numbers.array_size()):
        for _ in range(numbers.array_size()):
            numbers.matrix()
    cell_size, border, width, height = (numbers.count() for _ in range(4))
    max_levels, min_cols, min_rows = (min(numbers.count(), 2**31 - 1) for _ in range(3))
    numbers.reals(1)  # a setting for training
    _within(cell_size, CELL_SIZES, "cell size")
    if not (width and height and max_levels):
        raise _damaged("its window or its pyramid is empty")
    rows, cols = (_window_cells(side, cell_size) + 2 * border for side in (height, width))
    if numbers.count() != rows * cols * CHANNELS:
        raise ValueError("this dlib detector is damaged, or has other features than dlib's HOG")
    _within(rows, FILTER_SIDES, "height in cells")
    _within(cols, FILTER_SIDES, "width in cells")
    return _Scanner(cell_size, border, rows, cols, min_rows, min_cols, max_levels)


def _read_suppression(numbers: _Numbers) -> Suppression:
    overlap, covered = numbers.reals(2).tolist()
    if not (0 <= overlap <= 1 and 0 <= covered <= 1):
        raise _damaged("an overlap limit is not between 0 and 1")
    return Suppression(overlap, covered, covering=covered, enclosing=True)


def _read_upsamplings(numbers: _Numbers) -> int:
    """Python's trainer adds a version and, in most files, how often to double the image."""
    if numbers.ended:
        return 0
    if numbers.integer() == 1:
        count = 0 if numbers.ended else numbers.count()
        if numbers.ended:
            return _within(count, UPSAMPLINGS, "number of upsamplings")
    raise _damaged("something else follows it")


def parse_detector(content: bytes, name: str) -> Grammar:
    _check_kind(content[:32])
    numbers = _Numbers(content)
    version = numbers.integer()
    scanner = _read_scanner(numbers)
    if version == 1:
        vectors = [numbers.matrix()]
        suppression = _read_suppression(numbers)
    else:
        suppression = _read_suppression(numbers)
        count = _within(numbers.count(), WINDOW_COUNTS, "number of windows")
        vectors = [numbers.matrix() for _ in range(count)]
    pyramid = PyramidSpec(
        Features.DLIB_HOG,
        scanner.cell_size,
        zoom=2.0 ** _read_upsamplings(numbers),
        min_rows=scanner.min_rows,
        min_cols=scanner.min_cols,
        max_levels=scanner.max_levels,
    )
    return Grammar(
        name,
        [_filter(scanner, vector) for vector in vectors],
        [[_rule(scanner, i, vector[-1]) for i, vector in enumerate(vectors)]],
        threshold=0.0,
        recall_threshold=-0.5,
        low_threshold=-1.0,
        pyramid=pyramid,
        padding=Padding(scanner.rows // 2 - 1, scanner.cols // 2 - 1),
        clips=False,
        suppression=suppression,
    )


def _filter(scanner: _Scanner, vector: Array) -> Filter:
    """The vector is a plane for each channel, then the threshold."""
    if len(vector) != CHANNELS * scanner.rows * scanner.cols + 1:
        raise _damaged("a window has the wrong number of weights")
    if np.abs(vector).max() > np.finfo(np.float32).max:
        raise _damaged("a weight is too large")
    # No weight on the last channel makes the padding act as dlib's zeros.
    weights = np.zeros((scanner.rows, scanner.cols, HOG_CHANNELS), np.float32)
    weights[..., :CHANNELS] = np.moveaxis(vector[:-1].reshape(-1, scanner.rows, scanner.cols), 0, 2)
    return Filter(weights, Role.ROOT)


def _rule(scanner: _Scanner, number: int, threshold: float) -> Rule:
    # dlib centres a filter on each cell, so an even one sticks out less before a level than after
    # it. The padding is that of the longer side, and the anchor leaves out the first position.
    anchor = Anchor(x=1 - scanner.cols % 2, y=1 - scanner.rows % 2)
    # A box runs from the pixel after its first cell's centre to the one after its last cell's.
    pixel = 1 / scanner.cell_size
    start = scanner.border + (scanner.cell_size // 2 + 1) * pixel
    rows, cols = (side - 2 * scanner.border - 1 + pixel for side in (scanner.rows, scanner.cols))
    window = Window(rows, cols, y=anchor.y + start, x=anchor.x + start)
    return Rule([Edge(number, anchor=anchor)], np.full(3, -threshold), window)
