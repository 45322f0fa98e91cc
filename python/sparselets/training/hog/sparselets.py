"""Compresses models in training, from far fewer images than `compress` looks at.

The patches' moments are shared, and each class is surveyed only on images that matter to it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..._typing import ImageLike
from ...compression.detector.compress import LOW_TOLERANCE, TOLERANCE
from ...compression.detector.nested import NestedCompressor
from ...compression.detector.points import Tolerances, fit_points, survey_classes
from ...compression.sizing import WORTHWHILE, Request
from ...detection.detector import Detector
from ...images import spread
from ...learn.samples import TooFewPatchesError
from ..data import TrainingData
from .typical import TypicalWindows

_PYRAMID_COST = 6000  # for each cell, in the units of `Detector.cost`
_MINING = Tolerances(default=0.1, low=0.25)  # the hardest negatives are seldom among those lost
_MINING_SURVEY, _LEAST_MINED = 4, 12  # images
_WITH_OBJECTS, _OF_ANY_KIND = 6, 5  # images in the survey of a finished class


def for_mining(
    detector: Detector, typical: TypicalWindows, images: Sequence[ImageLike]
) -> Detector | None:
    """One class, roughly compressed, if that saves time on these images."""
    if len(images) < _LEAST_MINED:
        return None
    return _compressed(detector, typical, [spread(images, _MINING_SURVEY)], _MINING, levels=1)


def for_use(detector: Detector, typical: TypicalWindows, data: TrainingData) -> Detector | None:
    """The finished classes within the tolerances of `compress`, if that makes detection faster."""
    surveyed = []
    for name in detector.classes:
        order = data.rng(f"survey of {name}").permutation(len(data.images)).tolist()
        own = [i for i in order[_OF_ANY_KIND:] if name in data.annotations[i].labels]
        surveyed.append([data.images[i] for i in order[:_OF_ANY_KIND] + own[:_WITH_OBJECTS]])
    tolerances = Tolerances(TOLERANCE, LOW_TOLERANCE)
    result = _compressed(detector, typical, surveyed, tolerances, levels=4)
    limit = WORTHWHILE * (detector.cost() + _PYRAMID_COST) - _PYRAMID_COST
    return result if result and result.cost() <= limit else None


def _compressed(
    detector: Detector,
    typical: TypicalWindows,
    surveyed: Sequence[Sequence[ImageLike]],
    tolerances: Tolerances,
    levels: int,
) -> Detector | None:
    """`surveyed` holds each class's images, which are searched at `levels` scales an octave."""
    if detector.cost() < _PYRAMID_COST or typical.scarce:
        return None
    request = Request("response", None, None, tolerances.default, seed=0)
    try:
        grammars = NestedCompressor(detector, typical.moments, request).unfitted()
    except TooFewPatchesError:
        return None
    surveys = []
    for grammar, images in zip(grammars, surveyed, strict=True):
        sparser = replace(grammar, pyramid=replace(grammar.pyramid, levels_per_octave=levels))
        surveys += survey_classes(Detector([sparser]), images)
    return Detector(fit_points(grammars, surveys, tolerances))
