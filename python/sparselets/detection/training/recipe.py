"""How long and how closely a class is fitted, which depends on how much its objects vary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..annotation import Annotation


class Round(NamedTuple):
    """Each places the objects anew, and mines a share of the images, up to so many."""

    share: float
    most: int


class Recipe(NamedTuple):
    """The defaults suit rigid objects."""

    box_cells: float = 64
    """The most that a box covers."""
    negative_cost: float = 0.003
    """The SVM's C."""
    positive_weight: float = 2.0
    near_object: float = 0.4
    """The overlap from which a window is not a negative."""
    part_length: float = 0.0
    """Of the copy of the root that a part starts as."""
    turns: tuple[float, ...] = ()
    """Degrees by which each image is also turned, for more negatives."""
    root_rounds: tuple[Round, ...] = (Round(0.15, 50), Round(0.3, 150), Round(1.0, 400))
    part_rounds: tuple[Round, ...] = (
        Round(0.1, 80),
        Round(0.15, 150),
        Round(0.25, 400),
        Round(1.0, 4000),
    )


_RIGID = Recipe()
_VARIED = Recipe(
    box_cells=80,
    negative_cost=0.005,
    positive_weight=4.0,
    part_length=0.1,
    root_rounds=(Round(0.1, 50),) * 3 + _RIGID.root_rounds,
    part_rounds=(Round(0.1, 80),) * 4 + _RIGID.part_rounds,
)
_CLEAR_OF_OBJECTS = 0.02
_FEW_IMAGES = 20
_TURNS = (30, 60, 90)  # flips give the others


def usual_shapes(aspects: Array) -> int:
    """How many kinds of box, up to three, these logarithms of their aspects can tell apart."""
    return min(int(aspects.std() / 0.12), len(aspects) // 50, 3)


def choose_recipe(sides: Array, truths: Sequence[Annotation], rotations: int) -> Recipe:
    """Upright objects of several shapes have poses to sort out, which takes more rounds.

    A piece of one may also look like the whole of another. So where enough images have none,
    windows that touch an object are not negatives.

    An object that is turned takes its background along. A few images may show that background's
    grain one way only, and any other way would then pass for the object.
    """
    if rotations > 1 and len(truths) < _FEW_IMAGES:
        return _RIGID._replace(turns=_TURNS)
    if rotations > 1 or usual_shapes(np.log(sides[:, 0] / sides[:, 1])) < 2:
        return _RIGID
    mostly_background = np.mean([len(truth) == 0 for truth in truths]) >= 0.5
    return _VARIED._replace(near_object=_CLEAR_OF_OBJECTS) if mostly_background else _VARIED
