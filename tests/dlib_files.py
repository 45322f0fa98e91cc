"""Writes dlib's detector files, and runs them slowly and plainly by dlib's rules."""

import math
from dataclasses import dataclass

import numpy as np

import twins


def integers(*values):
    out = b""
    for value in map(int, values):
        length = max((abs(value).bit_length() + 7) // 8, 1)
        out += bytes([length + 128 * (value < 0)]) + abs(value).to_bytes(length, "little")
    return out


def reals(values):
    parts = map(math.frexp, np.ravel(values))
    return b"".join(integers(fraction * 2**53, exponent - 53) for fraction, exponent in parts)


def matrix(values):
    return integers(-len(values), -(values.size // len(values))) + reals(values)


def rounded(value):
    return np.trunc(value + np.copysign(0.5, value))


@dataclass
class DlibDetector:
    """Random filters of `rows` by `cols` cells, `border` included."""

    rows: int = 6
    cols: int = 5
    cell: int = 8
    border: int = 1
    windows: int = 2
    min_rows: int = 30
    min_cols: int = 40
    max_levels: int = 1000
    overlap: float = 0.3
    covered: float = 0.8
    upsamplings: int | None = None
    version: int = 2
    features: bytes = integers(0, 0)
    seed: int = 0

    @property
    def weights(self):
        shape = (self.windows, 31, self.rows, self.cols)
        weights = np.random.default_rng(self.seed).normal(0, 0.3, shape)
        return weights - weights.mean(axis=(1, 2, 3), keepdims=True)

    @property
    def thresholds(self):
        return 0.3 + 0.1 * np.arange(self.windows)

    def pixels(self, cells):
        """The least window that dlib gives this many cells."""

        def spanned(size):
            first, last = (int((p - 1) / self.cell) for p in (-(size // 2), size - size // 2 - 1))
            return last - first + 1

        return next(size for size in range(1, 1 << 15) if spanned(size) == cells - 2 * self.border)

    def content(self):
        window = self.pixels(self.cols), self.pixels(self.rows)
        scanner = integers(1) + self.features + integers(self.cell, self.border, *window)
        scanner += integers(self.max_levels, self.min_cols, self.min_rows)
        scanner += reals([0]) + integers(31 * self.rows * self.cols)
        limits = reals([self.overlap, self.covered])
        vectors = b"".join(map(matrix, map(np.append, self.weights, self.thresholds)))
        rest = vectors + limits if self.version == 1 else limits + integers(self.windows) + vectors
        ending = b"" if self.upsamplings is None else integers(1, self.upsamplings)
        return integers(self.version) + scanner + rest + ending

    def save(self, path):
        path.write_bytes(self.content())
        return path

    def detect(self, image, upsamplings=0):
        """Half-open boxes and their scores, best first."""
        for _ in range(upsamplings):
            image = resize(image, 2 * len(image) + 1, 2 * image.shape[1] + 2)
        found = [item for level in enumerate(self.images(image)) for item in self.scan(*level)]
        kept = []
        for score, box in sorted(found, key=lambda item: -item[0]):
            if not any(self.overlaps(box, other) for _, other in kept):
                kept.append((score, box))
        boxes = np.reshape([box for _, box in kept], (-1, 4))
        for _ in range(upsamplings):
            boxes = boxes / 2 - [1.25, 0.75, 1.25, 0.75]
        return rounded(boxes) + np.array([0, 0, 1, 1]), np.array([score for score, _ in kept])

    def images(self, image):
        last = np.subtract(image.shape[:2], 1)
        for _ in range(self.max_levels):
            yield image
            last = rounded((last - 0.3) * (5 / 6))
            if (last + 1 < (self.min_rows, self.min_cols)).any():
                return
            image = resize(image, 5 * len(image) // 6, 5 * image.shape[1] // 6)

    def scan(self, level, image):
        cells = twins.hog(np.atleast_3d(image), self.cell, dlib=True)[..., :31]
        if not cells.size:
            return
        sides = np.array([self.cols, self.rows])
        before = (sides - 1) // 2
        cells = np.pad(cells, [(before[1], self.rows // 2), (before[0], self.cols // 2), (0, 0)])
        scores = twins.correlate(np.moveaxis(self.weights, 1, 3), -self.thresholds, cells)
        for window, y, x in np.argwhere(scores > 0):
            first = np.array([x, y]) - before + self.border
            box = (np.append(first, first + sides - 2 * self.border - 1) + 1) * self.cell + 1
            box = box + np.where(box < 0, -1, 1) * (self.cell // 2)
            for _ in range(level):
                box = box * (6 / 5) + 0.3
            yield scores[window, y, x], rounded(box).tolist()

    def overlaps(self, a, b):
        def area(x1, y1, x2, y2):
            return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)

        low, high = list(map(min, a, b)), list(map(max, a, b))
        shared = area(*high[:2], *low[2:])
        covered = shared / min(area(*a), area(*b))
        return shared / area(*low[:2], *high[2:]) > self.overlap or covered > self.covered


def resize(image, rows, cols):
    """Bilinear and truncated: four columns at a time in float32, and the last ones in float64."""
    height, width = image.shape[:2]
    ys = np.cumsum([0] + [(height - 1) / max(rows - 1, 1)] * (rows - 1))
    upper, down = ys.astype(int), (ys % 1)[:, None, None]
    lower = np.minimum(upper + 1, height - 1)

    def corners(xs):
        left = xs.astype(int)
        sides = left, np.minimum(left + 1, width - 1)
        return (xs % 1)[:, None], *(image[y][:, x] for y in (upper, lower) for x in sides)

    step = (width - 1) / max(cols - 1, 1)
    fours = [-4 * step + np.arange(4) * step] + [[4 * step] * 4] * (cols // 4)
    fours = np.cumsum(np.array(fours, np.float32), axis=0)[1:]
    r, a, b, c, d = corners(fours[fours[:, 3].astype(int) + 1 < width].ravel())
    u, v = (1 - down).astype(np.float32), down.astype(np.float32)
    most = u * (1 - r) * a + u * r * b + v * (1 - r) * c + v * r * d
    r, a, b, c, d = corners(np.cumsum([-step + len(r) * step] + [step] * (cols - len(r)))[1:])
    rest = (1 - down) * ((1 - r) * a + r * b) + down * ((1 - r) * c + r * d)
    return np.hstack([most, rest]).astype(np.uint8)
