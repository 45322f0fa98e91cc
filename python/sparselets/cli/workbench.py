"""Labelled pictures for the demonstration: drawn hardware, lying on gravel, grass or bricks."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from .._typing import Array
from ..detection.annotation import Annotation

_SPRITE = 200  # pixels a side, before it is scaled down
_SLOT = 128  # pixels of the picture that one object has to itself


def _gravel(pen: ImageDraw.ImageDraw, size: Array, rng: np.random.Generator) -> None:
    for x, y in rng.uniform(0, size, (size.prod() // 60, 2)).tolist():
        pebble = (x, y, rng.uniform(3, 11))
        shade, sides, turn = rng.integers([70, 5, 0], [200, 8, 360]).tolist()
        pen.regular_polygon(pebble, sides, turn, fill=shade, outline=shade // 2)


def _grass(pen: ImageDraw.ImageDraw, size: Array, rng: np.random.Generator) -> None:
    for root in rng.uniform(0, size, (size.prod() // 25, 2)):
        tip = root + rng.normal(0, 10, 2)
        pen.line([*root.tolist(), *tip.tolist()], int(rng.integers(40, 200)), 2)


def _bricks(pen: ImageDraw.ImageDraw, size: Array, rng: np.random.Generator) -> None:
    for row, y in enumerate(range(-int(rng.integers(30)), size[1], 30)):
        for x in range(-40 * (row % 2), size[0], 80):
            pen.rectangle((x, y, x + 80, y + 30), int(rng.integers(80, 130)), 170, 2)


_GROUNDS = ((_gravel, (0.9, 0.8, 0.65)), (_grass, (0.6, 0.85, 0.5)), (_bricks, (1, 0.7, 0.6)))


def _key(pen: ImageDraw.ImageDraw) -> None:
    pen.ellipse((5, 62, 81, 138), 225)
    pen.ellipse((20, 86, 48, 114), 0)
    teeth = [(190 - 11 * i, 112 + 12 * (i % 2)) for i in range(9)]
    pen.polygon([(75, 86), (185, 86), (197, 100), *teeth, (75, 114)], 225)
    pen.line((85, 98, 182, 98), 120, 5)


def _screw(pen: ImageDraw.ImageDraw) -> None:
    pen.pieslice((15, 62, 75, 138), 90, 270, 235)
    pen.polygon([(45, 83), (160, 83), (192, 100), (160, 117), (45, 117)], 210)
    for x in range(70, 165, 15):
        pen.line((x, 78, x + 9, 122), 110, 6)


def _nut(pen: ImageDraw.ImageDraw) -> None:
    pen.regular_polygon((100, 100, 62), 6, fill=220)
    pen.ellipse((60, 60, 140, 140), 140)
    pen.ellipse((70, 70, 130, 130), 0)


_SHAPES: dict[str, Callable[[ImageDraw.ImageDraw], None]] = {
    "key": _key,
    "screw": _screw,
    "nut": _nut,
}


def workbench(seed: int, rows: int = 3, cols: int = 4) -> tuple[Array, Annotation]:
    """A picture with an object in each of its slots, at any angle, and their boxes."""
    rng = np.random.default_rng(seed)
    paint, tint = _GROUNDS[seed % len(_GROUNDS)]
    ground = Image.new("L", (_SLOT * cols, _SLOT * rows), 70)
    paint(ImageDraw.Draw(ground), np.array(ground.size), rng)
    shades = np.asarray(ground.filter(ImageFilter.GaussianBlur(0.7)))
    shades = shades + rng.normal(0, 6, shades.shape)
    picture = Image.fromarray((25 + 0.6 * shades[..., None] * tint).astype(np.uint8))
    names = rng.permutation(np.resize(list(_SHAPES), rows * cols))
    boxes = []
    for name, (row, col) in zip(names, np.ndindex(rows, cols), strict=True):
        metal, mask = _sprite(name, rng)
        x, y = (
            _SLOT * np.array([col, row]) + rng.integers(_SLOT - mask.width + 1, size=2)
        ).tolist()
        picture.paste("black", (x + 2, y + 3), mask.filter(ImageFilter.GaussianBlur(2)))
        picture.paste(metal, (x, y), mask)
        boxes.append(np.add(mask.point(lambda v: v > 127).getbbox() or 0, (x, y, x, y)))
    return np.asarray(picture), Annotation(boxes, names)


def _sprite(name: str, rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """The object's colours, and its mask."""
    shades = Image.new("L", (_SPRITE, _SPRITE))
    _SHAPES[name](ImageDraw.Draw(shades))
    shades = shades.rotate(rng.uniform(0, 360))
    size = (int(rng.integers(80, 116)),) * 2
    mask = shades.point(lambda v: 255 * (v > 0)).resize(size)
    brass = np.array([1, 0.85, 0.5]) ** rng.uniform(0, 1.2)
    light = rng.uniform(0.7, 1) + rng.normal(0, 0.04, (*size, 1))
    metal = np.asarray(shades.resize(size))[..., None] * brass * light
    return Image.fromarray(metal.clip(0, 255).astype(np.uint8)), mask
