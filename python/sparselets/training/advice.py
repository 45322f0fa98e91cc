"""Plain sentences on how far a held-out table can be trusted, and what to try."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..boxes import areas, overlapping
from ..detection.annotation import Annotation
from ..detection.matching import FALSE_ALARM, IGNORED, MIN_OVERLAP, Matches
from ..evaluation.evaluate import Evaluation
from .data import TrainingData

POOR_AP = 60.0

_FEW_OBJECTS, _FEW_DETECTIONS, _FEW_SCENES = 30, 10, 5
_TINY = 16  # pixels
_CLOSE_UP = 0.25  # of an image, filled by its one object
_MOSTLY = 0.8
_MANY_MISTAKES = 0.2  # for each object


def advise(
    data: TrainingData, held_out: Evaluation, annotations: Sequence[Annotation], remedy: str
) -> tuple[str, ...]:
    """`annotations` are the evaluated images'. `remedy` is what else to try for a poor class."""
    return (
        *_on_evidence(data, held_out),
        *_on_quality(data, held_out, remedy),
        *_on_confusion(held_out, annotations),
    )


def confusions(
    annotations: Sequence[Annotation], name: str, matches: Matches, threshold: float
) -> list[str]:
    """For each false alarm above the threshold that lies on another class's object, that class."""
    alarms = (matches.outcomes == FALSE_ALARM) & (matches.scores > threshold)
    labels = []
    for image in np.unique(matches.images[alarms]):
        others = annotations[image][annotations[image].labels != name]
        boxes = matches.boxes[alarms & (matches.images == image)]
        labels += others.labels[overlapping(boxes, others.boxes, MIN_OVERLAP).second].tolist()
    return labels


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _on_evidence(data: TrainingData, held_out: Evaluation) -> Iterator[str]:
    folds, objects = data.folds, held_out.objects
    few = {name: f"{name} ({count})" for name, count in objects.items() if count < _FEW_OBJECTS}
    if few:
        remedy = f"Label at least {_FEW_OBJECTS} objects of each class."
        if all(len(data.boxes(name)) >= _FEW_OBJECTS for name in few):
            remedy = "Evaluate the detector on a separate test set."
        yield (
            f"Too few objects were held out to judge {_listed([*few.values()])}, so new pictures "
            f"may give very different figures. {remedy}"
        )
    if one := [name for name in objects if name in folds.within_scene]:
        yield (
            f"Most objects of {_listed(one)} are in one picture, or in copies or video frames of "
            "it, so the table says little about other scenes. Add pictures of other scenes."
        )
    narrow = [name for name in objects if name not in one and folds.scenes[name] < _FEW_SCENES]
    if narrow:
        yield (
            f"Fewer than {_FEW_SCENES} different scenes show {_listed(narrow)}; copies and video "
            "frames count as one. Add pictures of other scenes."
        )
    if np.mean(data.filled > _CLOSE_UP) > _MOSTLY:
        yield (
            "Most images are close-ups with little background, so wider views may give more false "
            "alarms than the table shows. Add such views, with or without objects."
        )
    yield from _on_detections(held_out)


def _on_detections(held_out: Evaluation) -> Iterator[str]:
    kept = {
        name: np.count_nonzero(own.outcomes[own.scores > held_out.thresholds[name]] != IGNORED)
        for name, own in held_out.matches.items()
    }
    if none := [name for name, count in kept.items() if not count]:
        yield (
            f"The precision of {_listed(none)} is unknown, as nothing was detected at the default "
            "threshold."
        )
    thin = [
        f"{name} ({count})"
        for name, count in kept.items()
        if 0 < count < min(_FEW_DETECTIONS, held_out.objects[name] / 2)
    ]
    if thin:
        yield f"There are too few detections of {_listed(thin)} to tell their precision."


def _on_quality(data: TrainingData, held_out: Evaluation, remedy: str) -> Iterator[str]:
    poor = [name for name, ap in held_out.ap.items() if ap < POOR_AP]
    if poor:
        yield (
            f"The detector is poor at finding {_listed(poor)}. Look at its mistakes (--mistakes, "
            "or plot.mistakes) for objects that have no box, and label more pictures. " + remedy
        ).strip()
    if tiny := [name for name in poor if np.median(areas(data.boxes(name))) < _TINY**2]:
        yield (
            f"Most objects of {_listed(tiny)} are under {_TINY} pixels across, which shows little "
            "of them. Take the pictures from nearer, or at a higher resolution."
        )


def _on_confusion(held_out: Evaluation, annotations: Sequence[Annotation]) -> Iterator[str]:
    for name, matches in held_out.matches.items():
        taken = confusions(annotations, name, matches, held_out.thresholds[name])
        if len(taken) > max(_MANY_MISTAKES * matches.objects, 2):
            other = max(sorted(set(taken)), key=taken.count)
            yield (
                f"Objects of {other} are often taken for {name}. Check their labels, add "
                "pictures of both, or make them one class."
            )
