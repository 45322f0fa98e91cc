"""A detector's accuracy on labelled images, and agreement between two detectors."""

import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._typing import Array, ImageLike
from ..boxes import overlaps
from ..detection import matching
from ..detection.annotation import Annotation, Naming, class_names, unify_labels
from ..detection.detector import Detections, Detector, Threshold
from ..detection.matching import Curve, Matches
from ..images import as_image, list_images, map_images
from ..progress import track
from ..text import printable, table
from .coco_ap import coco_ap
from .losses import check_losses

Job = Callable[[Array], Detections]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Figures by class and their means, in percent but for counts. Print it for a table."""

    ap: dict[str, float]
    """The 11-point average precision of PASCAL VOC 2007."""
    coco_ap50: dict[str, float]
    """COCO's average precision at overlap 0.5."""
    coco_ap: dict[str, float]
    """COCO's average precision over the overlaps 0.5 to 0.95."""
    thresholds: dict[str, float]
    """Where `precision` and `recall` are taken: the detector's defaults."""
    matches: dict[str, Matches]
    left_out: dict[str, str]
    """Classes that do not count in the means, and why."""
    unmatched_labels: dict[str, int]
    """Labels that match no class, with their numbers of boxes."""
    scored_as: dict[str, str]
    """The only label, if it was paired with the only class in spite of its name."""
    images: int
    sources: Sequence[ImageLike] | None
    """The images, for `plot.mistakes`."""
    advice: tuple[str, ...] = ()
    """Sentences on how far the figures can be trusted, and what to try."""

    @property
    def mean_ap(self) -> float:
        return self._mean(self.ap)

    @property
    def mean_coco_ap50(self) -> float:
        return self._mean(self.coco_ap50)

    @property
    def mean_coco_ap(self) -> float:
        return self._mean(self.coco_ap)

    @property
    def precision(self) -> dict[str, float]:
        return {c: m.precision_recall(self.thresholds[c])[0] for c, m in self.matches.items()}

    @property
    def recall(self) -> dict[str, float]:
        return {c: m.precision_recall(self.thresholds[c])[1] for c, m in self.matches.items()}

    @property
    def count_error(self) -> dict[str, float]:
        """By how many objects the count in an image is wrong, on average."""
        return {
            name: float(np.abs(matches.count_errors(self.thresholds[name], self.images)).mean())
            for name, matches in self.matches.items()
        }

    @property
    def objects(self) -> dict[str, int]:
        return {name: matches.objects for name, matches in self.matches.items()}

    @property
    def curves(self) -> dict[str, Curve]:
        return {name: matches.curve for name, matches in self.matches.items()}

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        means = ("mean_ap", "mean_coco_ap50", "mean_coco_ap")
        columns = ("ap", "coco_ap50", "coco_ap", "precision", "recall", "count_error", "objects")
        notes = ("left_out", "unmatched_labels", "scored_as", "images")
        figures = {name: getattr(self, name) for name in (*means, *columns, *notes)}
        return figures | {"advice": list(self.advice)}

    def __repr__(self) -> str:
        return f"Evaluation(mean AP {self.mean_ap:.2f}; {self.images} images)"

    def __str__(self) -> str:
        named = {
            "AP": self.ap,
            "COCO AP50": self.coco_ap50,
            "COCO AP": self.coco_ap,
            "precision": self.precision,
            "recall": self.recall,
            "count error": self.count_error,
        }
        columns = named.values()
        rows = [["class", "objects", *named]]
        for name, count in self.objects.items():
            rows.append([name, str(count), *(f"{column[name]:.1f}" for column in columns)])
        means = [f"{self._mean(column):.1f}" for column in columns]
        rows.append([f"mean, {self.images} images", "", *means])
        notes = [f"{name} is scored against {label}" for name, label in self.scored_as.items()]
        for why in dict.fromkeys(self.left_out.values()):
            names = [name for name, reason in self.left_out.items() if reason == why]
            notes.append(f"Left out of the mean: {', '.join(names)} ({why})")
        if self.unmatched_labels:
            labels = [f"{label} ({count})" for label, count in self.unmatched_labels.items()]
            notes.append(f"Labels that match no model: {', '.join(labels)}")
        advice = [f"\n{textwrap.fill(printable(text), 100)}" for text in self.advice]
        return "\n".join([table(rows), *map(printable, notes), *advice])

    def _mean(self, values: Mapping[str, float]) -> float:
        return float(np.mean([v for name, v in values.items() if name not in self.left_out]))


def evaluate(
    detector: Detector | Iterable[Detections],
    images: Iterable[ImageLike] | None,
    annotations: Iterable[Annotation],
    **options: Any,
) -> Evaluation:
    """Measure a detector, or ready `Detections` for each image, against the images' annotations.

    A detector runs at its `low_thresholds`; precision and recall are those of its default
    thresholds. Ready detections all count, and need no `images` unless mistakes are plotted.

    `options` are those of `Detector.detect`, such as `zoom`. A `threshold` among them says where
    precision and recall are taken. A few files that cannot be read are left out, with a warning.
    """
    truths = list(annotations)
    matching.check_annotations(truths)
    sources = None if images is None else list_images(images)
    if sources is not None:
        matching.check_images(sources, truths)
    if not isinstance(detector, Detector):
        if options:
            raise TypeError(f"{', '.join(options)} is for a Detector, not for ready Detections")
        return _evaluate_ready(detector, sources, truths)
    if sources is None:
        raise ValueError("a detector needs images to be evaluated on")
    return run_and_score(detector, sources, truths, _run_here, **options)


def run_and_score(
    detector: Detector,
    sources: Sequence[ImageLike],
    truths: Sequence[Annotation],
    run: Callable[[Job, Any, float], Iterable[Detections | Exception]],
    threshold: Threshold = None,
    **options: Any,
) -> Evaluation:
    """`run` takes a job, the images and the zoom, and gives each image's result or error."""
    thresholds = default_thresholds(
        detector if threshold is None else detector.with_thresholds(threshold)
    )
    low = np.minimum(detector.low_thresholds, list(thresholds.values()))
    job: Job = partial(detector.detect, threshold=low, **options)
    job(np.zeros((1, 1, 3), np.uint8))  # a bad option fails once, not for each image
    results = track(run(job, sources, options.get("zoom", 1)), "Evaluating", len(sources))
    found, problems = {}, []
    for number, result in enumerate(results):
        if isinstance(result, Exception):
            problems.append(str(result))
            check_losses(problems, len(sources) - len(problems))
        else:  # without the parts, which would fill the memory
            found[number] = Detections(result.boxes, result.scores, result.labels)
    for problem in problems:
        warnings.warn(f"an image is left out: {problem}", stacklevel=3)
    return score(
        found.values(), [truths[i] for i in found], thresholds, [sources[i] for i in found]
    )


def _run_here(
    job: Job, sources: Sequence[ImageLike], zoom: float
) -> Iterable[Detections | Exception]:
    def attempt(source: ImageLike) -> Detections | Exception:
        try:
            pixels = as_image(source)
        except (ValueError, OSError) as error:
            return error
        return job(pixels)

    return map_images(attempt, sources, zoom)


def default_thresholds(detector: Detector) -> dict[str, float]:
    return dict(zip(detector.classes, detector.thresholds.tolist(), strict=True))


def score(
    found: Iterable[Detections],
    annotations: Sequence[Annotation],
    thresholds: Mapping[str, float],
    sources: Sequence[ImageLike] | None = None,
) -> Evaluation:
    """Evaluate the classes that `thresholds` names. `found` may be lazy; its parts are not kept."""
    naming = Naming.of(annotations, list(thresholds))
    annotations = unify_labels(annotations, naming.apart)
    labels = matching.pair_classes(list(thresholds), annotations, naming)
    boxes, scores = matching.by_class(found, labels, naming)
    matches, coco = {}, {}
    for name, label in labels.items():
        truths = matching.objects_of(annotations, label)
        matches[name] = matching.match_boxes(boxes[name], scores[name], truths)
        coco[name] = coco_ap(boxes[name], scores[name], truths)
    counts = Counter(label for truth in annotations for label in truth.labels.tolist())
    renamed = {c: own for c, own in labels.items() if not matching.own_label(c, [own], naming)}
    return Evaluation(
        ap={name: matches[name].ap for name in labels},
        coco_ap50={name: float(coco[name][0]) for name in labels},
        coco_ap={name: float(coco[name].mean()) for name in labels},
        thresholds={name: thresholds[name] for name in labels},
        matches=matches,
        left_out=_left_out(thresholds, labels),
        unmatched_labels={k: n for k, n in counts.most_common() if k not in labels.values()},
        scored_as=renamed,
        images=len(annotations),
        sources=sources,
    )


def reproduced(original: Detections, other: Detections, overlap: float) -> Array:
    """For each of the original's detections, the row of its match in `other`, or -1."""
    matches = np.full(len(original), -1)
    for name in np.intersect1d(original.labels, other.labels):
        theirs = np.flatnonzero(other.labels == name)
        for i in np.flatnonzero(original.labels == name):
            row = overlaps(original.boxes[[i]], other.boxes[theirs])[0]
            if row.size and row.max() >= overlap:
                matches[i] = theirs[row.argmax()]
                theirs = np.delete(theirs, row.argmax())
    return matches


def _evaluate_ready(
    results: Iterable[Detections], sources: Sequence[ImageLike] | None, truths: list[Annotation]
) -> Evaluation:
    found = list(results) if isinstance(results, Iterable) else [results]
    if not all(isinstance(detections, Detections) for detections in found):
        raise TypeError(
            "evaluate takes a Detector, or a list of Detections with one for each image"
        )
    if len(found) != len(truths):
        raise ValueError(f"{len(truths)} annotations need as many Detections, got {len(found)}")
    detected = sorted({str(label) for detections in found for label in detections.labels.tolist()})
    naming = Naming.of(truths)
    classes = {naming.key(name): name for name in detected}
    labels = class_names(truths)
    # A class that was never detected has AP 0, unless it is the only one under another name.
    if naming.apart or not len(classes) == len(labels) == 1:
        classes = {naming.key(label): label for label in labels} | classes
    return score(found, truths, dict.fromkeys(classes.values(), -np.inf), sources)


def _left_out(classes: Iterable[str], labels: Mapping[str, str]) -> dict[str, str]:
    left_out = {}
    first: dict[str, str] = {}
    for name in classes:
        if name not in labels:
            left_out[name] = "no ground truth"
        elif first.setdefault(labels[name], name) != name:
            left_out[name] = f"a second model of {first[labels[name]]}"
    return left_out
