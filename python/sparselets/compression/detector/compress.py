"""Compresses a detector in the way that the request calls for, or says why it stays exact."""

from collections.abc import Sequence
from dataclasses import replace

from ..._typing import ImageLike
from ...detection.annotation import Annotation, base_class, unify_labels
from ...detection.atoms import NestedBank
from ...detection.detector import Detector
from ...detection.filters import DetectorBank, Role
from ...detection.grammar import Rescoring
from ...learn.samples import Samples, TooFewPatchesError, count_distinct
from ..sizing import WORTHWHILE, Request, split, warn
from .nested import NestedCompressor, is_star
from .points import Tolerances
from .sparse import SparseCompressor

TOLERANCE = 0.02
_LOW_TOLERANCE = 0.08  # by default, of the many weak detections at lower thresholds
_SCARCE_CAUTION = 0.02  # times the tolerance, where the images may not stand for others
_IMAGES = 100  # that nested atoms are fitted to
_ENOUGH_IMAGES = 6
_ENOUGH_CELLS = 12_000  # on the finest levels of those images together


def compress_detector(
    detector: Detector,
    images: Sequence[ImageLike],
    truths: Sequence[Annotation] | None,
    request: Request,
) -> Detector:
    if truths is not None:
        if not all(isinstance(truth, Annotation) for truth in truths):
            raise ValueError("a detector's labels are an Annotation for each image")
        truths = unify_labels(truths, [base_class(name) for name in detector.classes])
    original = _exact(detector)
    low = request.tolerance if request.tolerance_given else _LOW_TOLERANCE
    scarcity = _scarcity(original, images)
    try:
        if scarcity and request.automatic:
            raise TooFewPatchesError(scarcity)
        if _nests(original, request):
            tolerances = Tolerances(request.tolerance, low)
            result = _nested(original, images, request, tolerances, bool(scarcity))
        else:
            sparse = SparseCompressor(
                original, images, truths, replace(request, tolerance=low), bool(scarcity)
            )
            result = sparse.proposing() if request.rescore else sparse.pure()
    except TooFewPatchesError as error:
        if not request.automatic:
            raise
        warn(f"the detector stays exact, since it might lose detections on other images: {error}")
        return detector
    if result is None:
        warn(
            f"no sparselets that keep {1 - request.tolerance:.1%} of the detections would be "
            "faster than these filters; they stay exact"
        )
    return result or detector


def _exact(detector: Detector) -> Detector:
    if not detector.rescores and all(held.bank is held.exact for held in detector.banks):
        return detector
    banks = {held: DetectorBank(held.role, held.features, held.exact) for held in detector.banks}
    grammars = detector.with_banks(banks).grammars
    return Detector([replace(grammar, rescoring=Rescoring()) for grammar in grammars])


def _nests(detector: Detector, request: Request) -> bool:
    """Nested atoms are dense and learned one way, so other requests get sparselets of one size."""
    return (
        request.rescore
        and request.method == "response"
        and request.sparsity is None
        and all(isinstance(bank, NestedBank) for bank in request.dictionaries)
        and any(map(is_star, detector.grammars))
    )


def _nested(
    original: Detector,
    images: Sequence[ImageLike],
    request: Request,
    tolerances: Tolerances,
    scarce: bool,
) -> Detector | None:
    parts = [held.bank for held in original.banks if held.role == Role.PART]
    if parts:  # refuses impossible sizes
        request.size_families(max(parts, key=lambda bank: bank.weights.size))
    if scarce:
        tolerances = Tolerances(*(_SCARCE_CAUTION * share for share in tolerances))
    chosen = split(images, request.seed, held_out=0)[0][:_IMAGES]
    result = NestedCompressor(original, chosen, request, scarce).compress(tolerances)
    share = result.cost() / original.cost()
    if share <= WORTHWHILE:
        return result
    if not any(grammar.rescoring.points for grammar in result.grammars) and request.automatic:
        raise TooFewPatchesError("the images give too few detections; pass more, and larger ones")
    if request.automatic:
        return None
    warn(
        f"this does {share:.2f} times the work of the exact detector, and so is hardly faster; "
        "more atoms or more images may help"
    )
    return result


def _scarcity(detector: Detector, images: Sequence[ImageLike]) -> str | None:
    """Why the images may not stand for others."""
    advice = "pass some dozens of varied ones, like those that it will see"
    samples = Samples(images, detector.grammars[0].pyramid.levels)
    distinct = count_distinct(samples, _ENOUGH_IMAGES)
    if distinct < min(len(images), _ENOUGH_IMAGES):
        return f"the images are blank or alike; {advice}"
    if distinct < _ENOUGH_IMAGES:
        return f"{distinct} image{'s are' if distinct > 1 else ' is'} too few; {advice}"
    cells = 0
    for image in images[:_IMAGES]:
        cells += samples.maps(image)[0][..., 0].size
        if cells >= _ENOUGH_CELLS:
            return None
    return f"the images are small; {advice}"
