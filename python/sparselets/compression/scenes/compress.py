"""Compresses a scene classifier's bank and refits its SVM, without which accuracy collapses."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._typing import ImageLike
from ...banks import SparseletBank
from ...learn.samples import Samples
from ...scenes.classifier import SceneClassifier
from ...scenes.inputs import index_labels
from ...scenes.parts import PartDescriber
from ...text import printable
from ..sizing import Request, cheapest_within, warn
from .sample import TO_JUDGE, TO_REFIT, SceneSample

TOLERANCE = 0.003
"""The accuracy that may be lost, as a share of all pictures."""

_MUCH = 0.01  # for a given size to lose
_RUINOUS = 0.05  # whatever the tolerance


def compress_classifier(
    classifier: SceneClassifier, images: Sequence[ImageLike], labels: Any, request: Request
) -> SceneClassifier:
    check_is_fitted(classifier)
    truth = None if labels is None else index_labels(labels, len(images), classifier.classes_)
    if not isinstance(classifier.describer_, PartDescriber):
        warn(
            "the classifier stays as it is: its time goes into the network "
            f"{printable(classifier.features_)}, and it has no part filters to compress"
        )
        return classifier
    layout = classifier.describer_.layout
    if not any(request.size_families(classifier.bank_)):
        warn(f"{len(classifier.bank_)} parts are too few to gain from sparselets; they stay exact")
        return classifier
    sample = SceneSample(classifier, layout, images, truth, request.seed)
    gap = sample.lacks(TO_JUDGE)
    if gap and request.automatic:
        warn(f"the classifier stays exact, as its accuracy cannot be checked: {gap}")
        return classifier
    if wide_gap := sample.lacks(TO_REFIT):
        raise ValueError(f"the classifier's SVM cannot be refitted: {wide_gap}")

    calibration = sample.calibration()
    problem = request.problem(classifier.bank_, Samples(sample.training, layout.maps))
    found = cheapest_within(
        request, problem, lambda b: sample.trial(b)[1].accuracy_lost(calibration)
    )
    if found is None:
        warn(
            f"no sparselets that lose at most {_points(request.tolerance)} of accuracy would be "
            "faster than these parts; they stay exact. A larger tolerance may help"
        )
        return classifier
    bank, lost = found
    _report(bank, lost, gap, request)
    head, errors = sample.trial(bank)
    recalibrated = classifier.calibration_ and errors.recalibrate(classifier.calibration_)
    return classifier.with_bank(bank, sample.refit(bank, head), recalibrated)


def _report(bank: SparseletBank, lost: float, gap: str | None, request: Request) -> None:
    """Warns of what obeying the request costs."""
    searched = request.sparsity is None or (request.n_atoms is None and not request.dictionaries)
    allowed = request.tolerance if searched or request.tolerance_given else _MUCH
    if gap:
        warn(f"{bank} loses about {_points(lost)} of accuracy, and perhaps more: {gap}")
    elif lost > (limit := min(allowed, _RUINOUS)):
        remedy = "more atoms or a lower sparsity would help"
        if lost <= request.tolerance:
            remedy = "lower the tolerance"
        warn(
            f"{bank} loses about {_points(lost)} of accuracy on new pictures, more than "
            f"{_points(limit)}; {remedy}"
        )
    if (ratio := request.scan_share(bank)) > 1:
        warn(f"{bank} is slower than the exact parts: it takes about {ratio:.2f} times as long")


def _points(share: float) -> str:
    return f"{100 * share:.2f} points"
