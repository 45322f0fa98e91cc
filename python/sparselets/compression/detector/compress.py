"""Compresses a detector in the way that the request calls for, or says why it stays exact."""

from collections.abc import Sequence
from dataclasses import replace

from ..._typing import ImageLike
from ...banks import Bank, FilterBank
from ...detection.annotation import Annotation, base_class, unify_labels
from ...detection.atoms import NestedBank
from ...detection.detector import Detector
from ...detection.filters import DetectorBank, Role
from ...detection.search import Search
from ...features import FeatureKind
from ...learn.samples import Moments, Samples, TooFewPatchesError, count_distinct, measure
from ..sizing import WORTHWHILE, Request, split, warn
from .nested import NestedCompressor, can_nest
from .patches import bank_samples
from .points import Tolerances, fit_points, survey_classes
from .sparse import SparseCompressor

TOLERANCE = 0.02
LOW_TOLERANCE = 0.08  # by default, of the many weak detections at lower thresholds
_SCARCE_CAUTION = 0.02  # times the tolerance, where the images may not stand for others
_IMAGES = 100  # that nested atoms are fitted to
_ENOUGH_IMAGES = 6
_ENOUGH_CELLS = 12_000  # on the finest levels of those images together
_LEAST_PIXEL_COST = 200  # in multiply-adds: no outside kind of features is thought to cost less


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
    if light := _light_classes(detector):
        return _compress_others(detector, light, images, truths, request)
    original = exact(detector)
    low = request.tolerance if request.tolerance_given else LOW_TOLERANCE
    scarcity = why_scarce(Samples(images, original.grammars[0].pyramid.levels))
    try:
        if scarcity and request.automatic:
            raise TooFewPatchesError(scarcity)
        if _nests(original, request):
            tolerances = Tolerances(request.tolerance, low)
            result = _nested(original, images, request, tolerances, bool(scarcity))
        else:
            request = replace(request, tolerance=low)
            sparse = SparseCompressor(original, images, truths, request, bool(scarcity))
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


def dictionaries_of(detector: Detector) -> list[Bank]:
    """The banks whose atoms other classes may share: its parts' or, without any, its roots'."""
    return detector.part_banks or [
        group.atoms.sparselets(FilterBank(group.atoms.dictionary)) if group.atoms else group.bank
        for group in detector.banks
        if group.role == Role.ROOT
    ]


def _light_classes(detector: Detector) -> list[str]:
    """Those on outside features that cost more than all their filters do."""
    kinds: dict[FeatureKind, list[str]] = {}
    for grammar in detector.grammars:
        if isinstance(grammar.pyramid.features, FeatureKind):
            kinds.setdefault(grammar.pyramid.features, []).append(grammar.name)
    return [
        name
        for kind, names in kinds.items()
        if detector.select(names).cost() < _LEAST_PIXEL_COST * kind.stride**2
        for name in names
    ]


def _compress_others(
    detector: Detector,
    light: Sequence[str],
    images: Sequence[ImageLike],
    truths: Sequence[Annotation] | None,
    request: Request,
) -> Detector:
    others = [name for name in detector.classes if name not in light]
    subject = f"the classes {light} stay" if others else "the detector stays"
    warn(f"{subject} exact, since the time goes into computing the features, not into the filters")
    if not others:
        return detector
    result = compress_detector(detector.select(others), images, truths, request)
    changed = {grammar.name: grammar for grammar in result.grammars}
    return Detector([replace(changed.get(g.name, g), rivals=g.rivals) for g in detector.grammars])


def exact(detector: Detector) -> Detector:
    """With the filters that give its scores, and no sparselets."""
    if all(group.bank is group.exact and not group.atoms for group in detector.banks):
        return detector
    banks = {
        group: DetectorBank(group.role, group.features, group.exact) for group in detector.banks
    }
    grammars = detector.with_banks(banks).grammars
    return Detector([replace(grammar, search=Search()) for grammar in grammars])


def _nests(detector: Detector, request: Request) -> bool:
    """Nested atoms are dense and learned one way, so other requests get sparselets of one size."""
    return (
        request.rescore
        and request.method == "response"
        and request.sparsity is None
        and all(isinstance(bank, NestedBank) for bank in request.dictionaries)
        and any(map(can_nest, detector.grammars))
    )


def _nested(
    original: Detector,
    images: Sequence[ImageLike],
    request: Request,
    tolerances: Tolerances,
    scarce: bool,
) -> Detector | None:
    parts = [group.bank for group in original.banks if group.role == Role.PART]
    if parts:  # refuses impossible sizes
        request.size_families(max(parts, key=lambda bank: bank.weights.size))
    if scarce:
        tolerances = Tolerances(*(_SCARCE_CAUTION * share for share in tolerances))
    chosen = split(images, request.seed, held_out=0)[0][:_IMAGES]

    def moments(group: DetectorBank, shape: tuple[int, ...]) -> Moments:
        measured = measure(bank_samples(original.grammars, group, chosen), shape, request.seed)
        return measured.with_white_noise() if scarce else measured

    grammars = NestedCompressor(original, moments, request).unfitted()
    result = Detector(fit_points(grammars, survey_classes(Detector(grammars), chosen), tolerances))
    share = result.cost() / original.cost()
    if share <= WORTHWHILE:
        return result
    if not any(grammar.search.points for grammar in result.grammars) and request.automatic:
        raise TooFewPatchesError("the images give too few detections; pass more, and larger ones")
    if request.automatic:
        return None
    warn(
        f"this does {share:.2f} times the work of the exact detector, and so is hardly faster; "
        "more atoms or more images may help"
    )
    return result


def why_scarce(samples: Samples) -> str | None:
    """Why the images may not stand for others."""
    advice = "pass some dozens of varied ones, like those that it will see"
    images = samples.items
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
