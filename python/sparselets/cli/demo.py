"""A demonstration that needs no files: part detectors from the photographs in scikit-image."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from .._typing import Array
from ..banks import Bank, FilterBank, SparseletBank
from ..compression.comparison import Comparison, compare
from ..compression.compress import compress
from ..features import Pyramid, hog_pyramid
from ..images import read_image
from ..learn.samples import Samples, random_patches
from ..runtime import serial_blas
from ..scenes.mining import Background, refine

_SOURCES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png")
_TARGET = "motorcycle_right.png"
_PARTS_EACH, _SHAPE = 200, (6, 6, 32)
_ATOMS, _SPARSITY = 128, 0.85
_RIDGE = 0.5  # five photographs support only strongly regularised detectors
_SHOWN = 12


@dataclass(frozen=True)
class Demo:
    bank: SparseletBank
    comparison: Comparison
    image: Array
    exact_boxes: Array
    """Where the detectors that matched best did so."""
    compressed_boxes: Array


def run() -> Demo:
    *sources, target = (
        read_image(str(files("skimage") / "data" / name)) for name in (*_SOURCES, _TARGET)
    )
    rng = np.random.default_rng(0)
    with serial_blas():
        # From the second octave on, a window is large enough to show a part of something.
        patches = [
            random_patches(hog_pyramid(s)[10:], _SHAPE[:2], _PARTS_EACH, rng) for s in sources
        ]
        samples = Samples(sources, hog_pyramid)
        background = Background(samples, _SHAPE, seed=0, ridge=_RIDGE)
        exact = background.discriminants(refine(np.concatenate(patches), samples, background))
    fast = compress(exact, sources, n_atoms=_ATOMS, sparsity=_SPARSITY)
    pyramid = hog_pyramid(target)
    best = np.argsort(-exact.max_pool(pyramid))[:_SHOWN]
    boxes = [_best_boxes(bank, best, pyramid) for bank in (exact, fast)]
    return Demo(fast, compare(exact, fast, [target]), target, *boxes)


def _best_boxes(bank: Bank, chosen: Array, pyramid: Pyramid) -> Array:
    boxes = []
    levels = FilterBank(bank.weights[chosen]).correlate(pyramid)
    for i in range(len(chosen)):
        level = int(np.argmax([maps[i].max(initial=-np.inf) for maps in levels]))
        y, x = np.unravel_index(levels[level][i].argmax(), levels[level][i].shape)
        corners = np.array([x, y, x + _SHAPE[1], y + _SHAPE[0]]) + 1
        boxes.append(corners * 8 / pyramid.scales[level])
    return np.array(boxes)
