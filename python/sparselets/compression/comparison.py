"""Measures a compressed model against its original."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import numpy as np

from .._typing import Array
from ..banks import Bank, SparseletBank, TopK
from ..detection.detector import Detector
from ..evaluation.evaluate import reproduced
from ..images import as_image, list_images
from ..learn.samples import Samples, random_patches, samples_of
from ..progress import track
from ..runtime import config
from ..scenes.classifier import SceneClassifier
from ..text import table

M = TypeVar("M")

_TIE = 2e-6  # share of a score
_AGREEMENTS = ("kept", "variance_kept", "same_label")

# Each measure's caption and format.
_ROWS = {
    "detections": ("Original's detections", "d"),
    "kept": ("Found again (overlap 0.5)", ".1%"),
    "identical": ("Found again, the same box", ".1%"),
    "extra": ("Detections it did not make", "d"),
    "score_error": ("Score error (RMS)", ".2g"),
    "peaks_kept": ("Filters whose best place is the same", ".1%"),
    "best_filters_kept": ("Places whose best filter is the same", ".1%"),
    "variance_kept": ("Response variance kept, all filters", ".1%"),
    "typical_variance_kept": ("Response variance kept, median filter", ".1%"),
    "response_error": ("Response error (RMS)", ".2g"),
    "peak_error": ("Error of best responses (RMS)", ".2g"),
    "same_label": ("Same label", ".1%"),
}


@dataclass(frozen=True)
class Comparison:
    """Print it for a table. Times are per image, without decoding, from interleaved runs."""

    images: int
    original_seconds: float
    compressed_seconds: float
    speedup: float
    agreement: float
    """The share of detections found again, of response variance kept, or of equal labels.

    It is NaN if the original detects nothing.
    """
    measures: dict[str, float]
    theoretical_speedup: float
    """The papers' η, over direct convolution. It is 1 for nested atoms, whose work varies."""
    kernel_set: str
    threads: int

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        if math.isnan(self.agreement):
            fields["agreement"] = None
        return fields.pop("measures") | fields

    def __repr__(self) -> str:
        rows = [
            ("Images", f"{self.images}"),
            ("Kernel set, threads", f"{self.kernel_set}, {self.threads}"),
            ("Original", f"{1000 * self.original_seconds:.1f} ms"),
            ("Compressed", f"{1000 * self.compressed_seconds:.1f} ms"),
            ("Measured speedup", f"{self.speedup:.2f}x"),
        ]
        if self.theoretical_speedup > 1:
            rows.append(("The papers' operation count", f"{self.theoretical_speedup:.1f}x fewer"))
        for name, value in self.measures.items():
            caption, form = _ROWS[name]
            rows.append((caption, format(value, form)))
        if math.isnan(self.agreement):
            rows.append(("Agreement", "unknown: the original detects nothing"))
        return table(rows)


def compare(
    original: Any,
    compressed: Any,
    images: Any = None,
    *,
    features: Any = None,
    normalize: bool = False,
) -> Comparison:
    """Speed, error and agreement of two banks, detectors or classifiers on the same images.

    Detectors run at their own thresholds. Banks are timed by `top_k`, on the images'
    pyramids or on ready `features`; `normalize` is passed to that and to `peaks`.
    """
    race = _Race()
    if isinstance(original, Bank) and isinstance(compressed, Bank):
        samples = samples_of(images, features, original.pyramid)
        banks, measures = [compressed], _banks(original, compressed, samples, normalize, race)
    elif isinstance(original, Detector) and isinstance(compressed, Detector):
        banks, measures = compressed.part_banks, _detectors(original, compressed, images, race)
    elif isinstance(original, SceneClassifier) and isinstance(compressed, SceneClassifier):
        banks = [compressed.bank_] if hasattr(compressed, "bank_") else []
        measures = _classifiers(original, compressed, images, race)
    else:
        kinds = " and ".join(type(model).__name__ for model in (original, compressed))
        raise ValueError(f"compare takes two models of one kind, got {kinds}")
    direct = np.array([np.prod(bank.shape, dtype=float) for bank in banks])
    gains = [b.theoretical_speedup if isinstance(b, SparseletBank) else 1 for b in banks]
    first, second = np.mean(race.seconds, axis=0).tolist()
    return Comparison(
        images=len(race.seconds),
        original_seconds=first,
        compressed_seconds=second,
        speedup=first / second,
        agreement=next(
            (value for name, value in measures.items() if name in _AGREEMENTS), math.nan
        ),
        measures=measures,
        theoretical_speedup=float(direct.sum() / (direct / gains).sum()) if banks else 1.0,
        kernel_set=config()["kernel set"],
        threads=int(config()["threads"]),
    )


class _Race:
    def __init__(self) -> None:
        self.seconds: list[list[float]] = []

    def run(
        self,
        models: Sequence[M],
        items: Sequence[Any],
        prepare: Callable[[Any], Any],
        work: Callable[[M, Any], Any],
    ) -> Iterator[tuple[Any, Any, Any]]:
        """Each prepared item and both models' results. The first one also warms up."""
        repeats = 3 if len(items) < 5 else 1
        for item in map(prepare, track(items, "Comparing")):
            times, results = [], []
            for _ in range(repeats + (not self.seconds)):
                for model in models:
                    start = time.perf_counter()
                    results.append(work(model, item))
                    times.append(time.perf_counter() - start)
            self.seconds.append(np.median(np.reshape(times, (-1, 2))[-repeats:], axis=0).tolist())
            yield item, results[0], results[1]


def _rms(pieces: Sequence[Array]) -> float:
    values = np.concatenate([piece.ravel() for piece in pieces])
    return float(np.sqrt(np.square(values).mean())) if values.size else 0.0


def _banks(
    original: Bank, other: Bank, samples: Samples, normalize: bool, race: _Race
) -> dict[str, float]:
    if original.shape != other.shape:
        raise ValueError(f"the banks differ in shape: {original.shape} and {other.shape}")
    weights = original.weights.reshape(len(original), -1)
    difference = other.weights.reshape(weights.shape) - weights
    rng, count, peak_errors, same_peaks, same_filters = np.random.default_rng(0), 0, [], [], []
    sums = np.zeros((3, len(original)))
    for maps, *winners in race.run(
        (original, other),
        samples.items,
        samples.maps,
        lambda bank, maps: bank.top_k(maps, normalize=normalize),
    ):
        patches = random_patches(maps, original.shape[1:3], 500, rng)
        if not len(patches):
            continue
        responses = (patches @ weights.T).astype(float)
        errors = patches @ difference.T + (other.bias - original.bias)
        sums += [values.sum(axis=0) for values in (responses, responses**2, errors**2)]
        count += len(patches)
        first, second = (bank.peaks(maps, normalize=normalize) for bank in (original, other))
        peak_errors.append(second.scores - first.scores)
        same_peaks.append(_same(first.places, second.places, first.scores, second.scores))
        same_filters += _same_best_filters(*winners)
    mean, square, error = sums / max(count, 1)
    variance = square - mean**2
    if not variance.sum() > 1e-9 * square.sum():
        raise ValueError(
            "the responses do not vary: the images are blank, or smaller than the filters"
        )
    live = variance > 1e-9 * square
    return {
        "peaks_kept": float(np.concatenate(same_peaks).mean()),
        "best_filters_kept": float(np.concatenate(same_filters).mean()),
        "variance_kept": float(1 - error.sum() / variance.sum()),
        "typical_variance_kept": float(1 - np.median(error[live] / variance[live])),
        "response_error": float(np.sqrt(error.mean())),
        "peak_error": _rms(peak_errors),
    }


def _same(first: Array, second: Array, first_scores: Array, second_scores: Array) -> Array:
    """Which winners, one to a row, are the same or tie with the original's but for rounding."""
    rounding = _TIE * np.abs(first_scores) + 0.1 * _TIE * np.abs(first_scores).max(initial=0)
    return (first == second).all(axis=-1) | (np.abs(first_scores - second_scores) <= rounding)


def _same_best_filters(first: TopK, second: TopK) -> list[Array]:
    return [
        _same(a, b, a_scores[..., 0], b_scores[..., 0]).ravel()
        for a_scores, a, b_scores, b in zip(*first, *second, strict=True)
    ]


def _detectors(original: Detector, other: Detector, images: Any, race: _Race) -> dict[str, float]:
    if original.classes != other.classes:
        raise ValueError(f"the detectors' classes differ: {original.classes} and {other.classes}")
    total = kept = identical = extra = 0
    errors = []
    for _, first, second in race.run(
        (original, other), list_images(images), as_image, Detector.detect
    ):
        near, same = reproduced(first, second, 0.5), reproduced(first, second, 0.99)
        total += len(first)
        kept += int((near >= 0).sum())
        identical += int((same >= 0).sum())
        extra += len(second) - int((near >= 0).sum())
        errors.append(second.scores[near[near >= 0]] - first.scores[near >= 0])
    if not total:
        return {"detections": 0, "extra": extra}
    return {
        "detections": total,
        "kept": kept / total,
        "identical": identical / total,
        "extra": extra,
        "score_error": _rms(errors),
    }


def _classifiers(
    original: SceneClassifier, other: SceneClassifier, images: Any, race: _Race
) -> dict[str, float]:
    if not np.array_equal(original.classes_, other.classes_):
        raise ValueError("the classifiers have different classes")
    same, errors = [], []
    for _, first, second in race.run(
        (original, other), list_images(images), as_image, SceneClassifier.class_scores
    ):
        same.append(first.argmax() == second.argmax())
        errors.append(second - first)
    return {"same_label": float(np.mean(same)), "score_error": _rms(errors)}
