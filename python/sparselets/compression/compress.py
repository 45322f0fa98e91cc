"""compress: a bank, detector or classifier in, the same kind out."""

from numbers import Integral
from typing import Any

from .._core import Precision
from ..banks import Bank, SparseletBank
from ..banks.arguments import check_channels
from ..detection.detector import Detector
from ..images import list_images
from ..learn import METHODS, OPTIONS
from ..learn.samples import samples_of
from ..runtime import serial_blas
from ..scenes.classifier import SceneClassifier
from .bank import compress as bank
from .detector import compress as detector
from .scenes import compress as classifier
from .sizing import Request


def compress(
    model: Bank | Detector | SceneClassifier,
    images: Any = None,
    labels: Any = None,
    *,
    features: Any = None,
    method: str = "response",
    n_atoms: int | None = None,
    sparsity: float | None = None,
    tolerance: float | None = None,
    rescore: bool = True,
    dictionary: Any = None,
    seed: int = 0,
    **options: Any,
) -> Any:
    """Replace a model's part filters with sparselets.

    What is left at None is chosen: the cheapest setting that is expected to keep the original's
    results on other images. If no setting would be faster, a warning says so and the
    model comes back as it is.

    Args:
        model: a bank, a detector or a fitted scene classifier.
        images: typical images, as paths, arrays or a folder. Up to 300 are learned from, and
            more where labels train a detector.
        labels: optional; a class for each image to refit a classifier to, or an `Annotation`
            for each to train a detector's "discriminative" activations on.
        features: for a bank, ready feature maps instead of images.
        method: "response", "coarse-to-fine", "discriminative", "regularized" or "reconstructive".
        n_atoms: the dictionary size K.
        sparsity: the share of zeros among the activations.
        tolerance: the share that may be lost of a detector's detections, of the variance of a
            bank's responses, or of all pictures that a classifier labels rightly.
        rescore: whether a bank or a detector keeps its original filters to score candidates with.
        dictionary: a compressed model whose atoms to reuse.
        seed: for sampling and initialisation.
        options: the method's own, listed in docs/compression.md.
    """
    if not isinstance(model, Bank | Detector | SceneClassifier):
        raise TypeError(
            f"expected a bank, a detector or a scene classifier, got {type(model).__name__}"
        )
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    if unknown := options.keys() - OPTIONS.get(method, ()):
        raise TypeError(f"compress with method {method!r} takes no argument {min(unknown)!r}")
    if n_atoms is not None and (not isinstance(n_atoms, Integral) or n_atoms < 1):
        raise ValueError(f"n_atoms must be a whole number from 1, got {n_atoms}")
    for name, share in (("sparsity", sparsity), ("tolerance", tolerance)):
        if share is not None and not 0 <= share < 1:
            raise ValueError(f"{name} is a share, from 0 up to but not including 1; got {share}")
    if labels is not None:
        _check_labels_are_used(model, method)
    request = Request(
        method=method,
        n_atoms=n_atoms,
        sparsity=sparsity,
        tolerance=_default_tolerance(model) if tolerance is None else tolerance,
        seed=seed,
        dictionaries=_dictionaries(dictionary),
        options=options,
        precision=Precision.FLOAT32 if isinstance(model, Bank) else Precision.INT16,
        rescore=rescore,
        tolerance_given=tolerance is not None,
    )

    with serial_blas():
        if isinstance(model, Bank):
            samples = samples_of(images, features, model.pyramid)
            if features is not None:
                check_channels(samples.maps(samples.items[0])[0].shape, model.shape)
            small = bank.compress_bank(model, samples, request)
            small.pyramid = model.pyramid
            return small
        if images is None or features is not None:
            raise ValueError(f"a {model.kind} is compressed from images, not features")
        pictures = list_images(images)
        if labels is not None and len(labels) != len(pictures):
            raise ValueError(
                f"{len(pictures)} images need {len(pictures)} labels, got {len(labels)}"
            )
        if isinstance(model, Detector):
            return detector.compress_detector(model, pictures, labels, request)
        return classifier.compress_classifier(model, pictures, labels, request)


def _check_labels_are_used(model: Bank | Detector | SceneClassifier, method: str) -> None:
    if isinstance(model, Bank):
        raise ValueError("a bare bank has no use for labels")
    if isinstance(model, Detector) and method != "discriminative":
        raise ValueError(
            f"method {method!r} makes no use of a detector's labels; leave them out, or use "
            "method 'discriminative'"
        )


def _default_tolerance(model: Bank | Detector | SceneClassifier) -> float:
    if isinstance(model, Bank):
        return bank.TOLERANCE
    return detector.TOLERANCE if isinstance(model, Detector) else classifier.TOLERANCE


def _dictionaries(source: Any) -> list[SparseletBank]:
    if source is None:
        return []
    banks = (
        detector.dictionaries_of(source)
        if isinstance(source, Detector)
        else [getattr(source, "bank_", source)]
    )
    found = [item for item in banks if isinstance(item, SparseletBank)]
    if not found:
        raise ValueError("dictionary= takes a compressed bank, detector or classifier")
    return found
