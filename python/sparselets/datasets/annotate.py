"""Turns records into annotations, with the checks that all formats share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._typing import Array
from ..boxes import overlapping
from ..detection.annotation import Annotation, unify_labels
from ..evaluation.losses import check_losses
from ..images.files import read_header
from ..images.orientation import Header
from ..io.errors import naming
from .records import DAMAGED, LARGEST_FRACTION, MISSING, Contents, Notes, Record

_SAME_BOX = 0.75  # the overlap that a small box keeps when a converter rounds it


def annotate(contents: Contents, notes: Notes, path: Path) -> tuple[list[Path], list[Annotation]]:
    """Check the labels against their images' headers, and note what was left out."""
    labelled = [own[0] for own in contents.images.values() if own and own[0].boxes]
    doubted = [record for record in labelled if record.doubt]
    if len(doubted) > len(labelled) / 2:
        raise ValueError(f"{doubted[0].source}: {doubted[0].doubt}")
    images, annotations, problems = [], [], []
    for image, records in contents.images.items():
        try:
            header = read_header(image)
        except (ValueError, OSError) as error:
            problems.append(str(error))
            notes.add(DAMAGED, [image.name])
            continue
        images.append(image)
        annotations.append(_annotation(image, records, header, notes))
    notes.add(MISSING, contents.missing)
    advice = "if the images are elsewhere, give their folder with --images or images="
    problems += [f"{name} is missing; {advice}" for name in contents.missing]
    with naming(path):
        check_losses(problems, len(images))
    return images, unify_labels(annotations)


def _annotation(image: Path, records: Sequence[Record], header: Header, notes: Notes) -> Annotation:
    if not records:
        return Annotation([], [])
    first, *others = records
    annotation = _convert(image, first, header, notes)
    for record in others:
        other = _convert(image, record, header, Notes())
        repeated = set(overlapping(other.boxes, annotation.boxes, _SAME_BOX).first)
        # A conversion to another format may have dropped boxes, but it adds none.
        converted = record.source.suffix != first.source.suffix
        same_labels = sorted(annotation.labels) == sorted(other.labels)
        if len(repeated) < len(other) or not (converted or same_labels):
            raise ValueError(
                f"{first.source} and {record.source} label {image.name} differently; remove one"
            )
    return annotation


def _convert(image: Path, record: Record, header: Header, notes: Notes) -> Annotation:
    rows, cols = header.upright_size
    boxes = [box for box in record.boxes if not box.is_empty]
    corners = np.array([box.corners for box in boxes], float).reshape(-1, 4)
    with naming(f"{record.source}, for {image.name}"):
        stated = record.size
        # A tool that states the upright size has turned the picture itself. dlib reads no TIFF.
        as_stored = stated == (header.cols, header.rows) or not all(stated)
        if record.ignores_exif and as_stored and image.suffix.lower() not in (".tif", ".tiff"):
            corners, stated = _upright(corners, header.orientation, cols, rows), (cols, rows)
        _check_size(stated, cols, rows)
        if record.normalized:
            corners *= [cols, rows, cols, rows]
        elif len(corners) and corners.max() <= LARGEST_FRACTION and (corners % 1).any():
            raise ValueError("the boxes are fractions of the image's sides; give them in pixels")
        annotation = Annotation(
            corners,
            [box.label for box in boxes],
            [box.difficult for box in boxes],
            [box.crowd for box in boxes],
            classes=record.classes,
        )
        annotation.check_inside(rows, cols)
    notes.add("empty boxes left out", [image.name] * (len(record.boxes) - len(boxes)))
    notes.add("repeated boxes left out", [image.name] * (len(boxes) - len(annotation)))
    notes.add("points and lines left out", [image.name] * record.other_shapes)
    return annotation


def _check_size(stated: tuple[float, float], cols: int, rows: int) -> None:
    width, height = stated
    if width and height and (width, height) != (cols, rows):
        swapped = (height, width) == (cols, rows)
        cause = "rotated, perhaps by its EXIF tag," if swapped else "resized"
        raise ValueError(
            f"labelled at the size {width:g} x {height:g}, but the image is {cols} x {rows}; "
            f"was it {cause} after labelling?"
        )


def _upright(corners: Array, turn: int, cols: int, rows: int) -> Array:
    """Boxes on the stored pixels, moved to the upright picture, whose size is given."""
    x, y = corners[:, ::2], corners[:, 1::2]
    if turn > 4:
        x, y = y, x
    if turn in (2, 3, 6, 7):
        x = cols - x[:, ::-1]
    if turn in (3, 4, 7, 8):
        y = rows - y[:, ::-1]
    return np.stack([x, y], axis=2).reshape(-1, 4)
