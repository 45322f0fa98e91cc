"""Fits operating points: how far below its score the estimate of a detection may lie.

Estimates are regressed on the exact scores of each class's best detections in the sample. That
holds at thresholds which few of them reach, so it needs far fewer images than counting losses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..._core import DENSITIES
from ..._typing import Array, ImageLike
from ...detection.atoms import Survey
from ...detection.detector import Detector
from ...detection.grammar import Grammar
from ...detection.search import OperatingPoint, Search
from ...images import map_images
from ...progress import track

LEAST_DETECTIONS = 30
"""Of a class, for it to get points."""

_PER_IMAGE = 12  # detections of a class
_PILOT_IMAGES, _BACKGROUND_IMAGES = 3, 24
_SPACING = 127  # between background positions
_SURVEYED_DENSITY = 0.03  # positions for each cell above the survey's threshold
_SLOPE_SPREAD = 0.07  # between classes
_PRIOR_COUNT = 4  # detections, by which a component is drawn to its class
_STRONGEST = 0.15  # the share of the detections that is most like objects

# Most detections lie well above the threshold, so one on it may be lost this much more often than
# the tolerance. Objects' estimates have heavier tails than those of weak detections.
_DEFAULT_LEEWAY, _LOW_LEEWAY = 0.8, 1.8


class Tolerances(NamedTuple):
    """The shares of the detections that may be lost."""

    default: float
    low: float
    """At the low thresholds."""


@dataclass(frozen=True)
class ClassSurvey:
    """One class's detections, and some of its background."""

    found: Survey
    background: Survey
    cells: float
    """That one position of the background stands for."""


class _Line(NamedTuple):
    """Estimates against scores."""

    slope: float
    variance: float
    """Of the slope."""


def survey_classes(detector: Detector, images: Sequence[ImageLike]) -> list[ClassSurvey]:
    """For a detector whose points are not fitted yet, and which so scans exactly."""
    first = images[: min(len(images) // 8 + 1, _PILOT_IMAGES)]
    pilot = _survey(detector, first, np.full(len(detector.classes), 1e9))
    thresholds = [
        _thresholds(
            own.background.estimates[:, -1] + own.background.biases, own, [_SURVEYED_DENSITY]
        )[0]
        if len(own.background.scores)
        else low
        for own, low in zip(pilot, detector.low_thresholds, strict=True)
    ]
    return _survey(detector, images, np.array(thresholds))


def _survey(
    detector: Detector, images: Sequence[ImageLike], thresholds: Array
) -> list[ClassSurvey]:
    surveys: list[Survey] = []
    for batch, spacing in (images[:_BACKGROUND_IMAGES], _SPACING), (images[_BACKGROUND_IMAGES:], 0):
        look = partial(detector.survey, threshold=thresholds, limit=_PER_IMAGE, spacing=spacing)
        surveys += track(map_images(look, batch), "Detecting", len(batch))
    cells = np.sum([survey.cells for survey in surveys[:_BACKGROUND_IMAGES]], axis=0)
    whole = Survey(*map(np.concatenate, zip(*surveys, strict=True)))

    def rows(mask: Array) -> Survey:
        return Survey._make([*(column[mask] for column in whole[:-1]), cells])

    found = ~np.isnan(whole.scores)
    owners = (whole.classes == number for number in range(len(cells)))
    return [
        ClassSurvey(rows(own & found), rows(own & ~found), count / _SPACING)
        for own, count in zip(owners, cells, strict=True)
    ]


def fit_points(
    grammars: Sequence[Grammar], surveys: Sequence[ClassSurvey], tolerances: Tolerances
) -> list[Grammar]:
    """The grammars with their surveyed points fitted. A class with few detections loses them."""
    enough = [i for i, own in enumerate(surveys) if len(own.found.scores) >= LEAST_DETECTIONS]
    fitted: list[list[OperatingPoint]] = [[] for _ in grammars]
    for k in range(len(grammars[enough[0]].search.points) if enough else 0):
        slopes = _pooled([_line(surveys[i].found, k) for i in enough])
        for i, slope in zip(enough, slopes, strict=True):
            if slope > 0.1:
                fitted[i].append(_fit(grammars[i], surveys[i], k, slope, tolerances))
    return [
        replace(
            grammar, search=grammar.search._replace(points=tuple(points)) if points else Search()
        )
        for grammar, points in zip(grammars, fitted, strict=True)
    ]


def _line(found: Survey, k: int) -> _Line:
    """Within components, whose biases and offsets differ."""
    groups = np.unique(found.components, return_inverse=True)[1]
    x, y = (
        values - (np.bincount(groups, values) / np.bincount(groups))[groups]
        for values in (found.scores - found.biases, found.estimates[:, k])
    )
    spread = x @ x + 1e-30
    slope = x @ y / spread
    freedom = max(len(x) - groups.max() - 2, 1)
    return _Line(slope, np.square(y - slope * x).sum() / freedom / spread + 1e-12)


def _pooled(lines: Sequence[_Line]) -> Array:
    """Slopes that are known poorly are drawn to the others', and all err on the low, safe side."""
    slopes, variances = np.array(lines).T
    weights = 1 / (variances + _SLOPE_SPREAD**2)
    common = np.average(slopes, weights=weights)
    own = _SLOPE_SPREAD**2 * weights
    error = np.sqrt(own * variances + (1 - own) ** 2 / weights.sum())
    return np.minimum(own * slopes + (1 - own) * common - error, 1)


def _deviations(share: float) -> float:
    return -NormalDist().inv_cdf(min(max(share, 1e-6), 0.5))


def _fit(
    grammar: Grammar, survey: ClassSurvey, k: int, slope: float, tolerances: Tolerances
) -> OperatingPoint:
    found, count = survey.found, len(grammar.components)
    scores = found.scores - found.biases
    shortfalls = scores - found.estimates[:, k] / slope
    counts = np.bincount(found.components, minlength=count) + _PRIOR_COUNT
    sums = np.bincount(found.components, shortfalls, count) + _PRIOR_COUNT * shortfalls.mean()
    means = sums / counts
    errors = shortfalls - means[found.components]
    caution = 1 + 1 / np.sqrt(2 * len(scores))
    strong = found.scores >= np.quantile(found.scores, 1 - _STRONGEST)
    spread = caution * max(
        errors.std(),
        np.sqrt(np.square(errors[strong]).mean()),
        _object_spread(found.scores, errors, grammar.threshold),
    )
    margin = _deviations(_DEFAULT_LEEWAY * tolerances.default) * spread
    low_margin = _deviations(_LOW_LEEWAY * tolerances.low) * caution * errors.std()
    missed = (scores - found.screened[:, k]).clip(0)
    allowance = max(np.quantile(some, 1 - tolerances.default) for some in (missed, missed[strong]))
    low_allowance = np.quantile(missed, max(1 - _LOW_LEEWAY * tolerances.low, 0.5))
    point = grammar.search.points[k]._replace(
        gain=1 / slope,
        offsets=tuple(means + margin * np.sqrt(1 + 2 / counts)),
        allowance=allowance,
        offset_discount=max(margin - low_margin, 0),
        allowance_discount=max(allowance - low_allowance, 0),
        weak=min(grammar.low_threshold, grammar.threshold),
        strong=grammar.threshold,
    )
    others = survey.background
    bounds = point.gain * others.estimates[:, k] + np.take(point.offsets, others.components)
    strictly = _thresholds(bounds + others.biases, survey, DENSITIES)
    # A discounted bound passes a threshold when the strict one passes that plus its discount.
    ends = [min(point.weak + point.offset_discount, point.strong), point.strong]
    discounts = np.interp(strictly, ends, [point.offset_discount, 0])
    return point._replace(thresholds=tuple(np.maximum.accumulate(strictly - discounts)))


def _object_spread(scores: Array, errors: Array, threshold: float) -> float:
    """The typical shortfall of the detections above the threshold, had they scored just that.

    An object that resembles its filters owes much of its score to what the first atoms leave out.
    Its estimate then falls short in proportion to how far it stands out from the weak detections.
    """
    centre = np.median(scores)
    short = (scores >= threshold) & (errors > 0) & (centre < threshold)
    scaled = errors[short] * (threshold - centre) / (scores[short] - centre)
    return float(np.sqrt(np.square(scaled).sum() / (len(scaled) + 1)))


def _thresholds(values: Array, survey: ClassSurvey, densities: Sequence[float]) -> Array:
    """Those that the background's values pass so many times for each cell."""
    if not len(values):
        return np.full(len(densities), 1e9)
    shares = np.multiply(densities, survey.cells / len(values))
    return np.quantile(values, 1 - shares.clip(max=1))
