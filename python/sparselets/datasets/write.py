"""Writes images and their boxes as a data set that other tools import."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from .._typing import ImageLike, PathLike
from ..detection.annotation import Annotation, class_names, unify_labels
from ..detection.results import Detections
from ..images import as_image, image_size, is_path, list_images
from ..io.errors import naming
from ..progress import track
from ..runtime import thread_map
from ..storage import writing
from . import declarations, formats
from .index import Name, fold
from .tree import Tree
from .writers import WRITERS, Item

_COPIED = (".jpg", ".jpeg", ".png", ".bmp", ".webp")  # every tool shows these
# What some file system, or some tool's list of images, would take for more than a name.
_UNSAFE = re.compile(r"""[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\\/:*?"<>|]|^[\s.#']|[\s.']$""")
_LONGEST_STEM = 230  # bytes, which leaves room for a number and a suffix
_OWN_NAMES = frozenset(
    "images labels annotations jpegimages imagesets classes.txt labelmap.txt review.csv".split()  # noqa: SIM905
)


def write_dataset(
    folder: PathLike,
    images: Any,
    annotations: Iterable[Annotation | Detections],
    format: str = "yolo",
    *,
    classes: Sequence[str] = (),
) -> list[Path]:
    """Write a complete data set, with copies of its images, and return the paths of those.

    Nothing is overwritten, and nothing is left behind if it fails.

    Args:
        folder: a new one, or one that holds no labels.
        images: paths or arrays.
        annotations: an `Annotation` or `Detections` for each image.
        format: "yolo", "voc" or "coco".
        classes: the classes to list first, in this order, whether or not they have boxes.
    """
    if format not in WRITERS:
        raise ValueError(f"the format is one of {', '.join(WRITERS)}, got {format!r}")
    writer, root = WRITERS[format], Path(folder).expanduser()
    sources, truths = list_images(images), [_as_annotation(own) for own in annotations]
    if len(sources) != len(truths):
        raise ValueError(f"{len(sources)} images need as many annotations, got {len(truths)}")
    truths, names = _with_class_list(truths, classes)
    check_destination(root)
    # Hidden, so that what a killed run leaves is not read as labels.
    nearest = next(path for path in (root, *root.absolute().parents) if path.is_dir())
    with writing(root), tempfile.TemporaryDirectory(prefix=".writing-", dir=nearest) as scratch:
        pictures = Path(scratch, writer.image_folder)
        pictures.mkdir()
        jobs = zip(sources, _distinct_stems(sources), truths, strict=True)
        saved = thread_map(lambda job: _save_image(pictures, *job), jobs)
        items = list(track(saved, "Copying the images", len(sources)))
        for name, text in writer.files(items, names):
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(text.encode())
        check_destination(root)
        root.mkdir(parents=True, exist_ok=True)
        for entry in sorted(Path(scratch).iterdir()):
            entry.rename(root / entry.name)
    return [root / writer.image_folder / item.name for item in items]


def check_destination(folder: Path) -> None:
    """Refuse a folder in which a new data set would replace or mix with another."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file; name a new folder for the data set")
    tree = Tree(folder)
    taken = [path for path in sorted(folder.iterdir()) if path.name.lower() in _OWN_NAMES]
    taken += [declaration.file for declaration in declarations.find_declarations(tree)]
    if found := next(iter(taken or filter(formats.identify, tree.files(*formats.SUFFIXES))), None):
        raise ValueError(
            f"{folder} already holds {tree.show(found)}, and a data set is never overwritten; "
            "name a new folder"
        )


def _as_annotation(labels: Annotation | Detections) -> Annotation:
    if isinstance(labels, Detections):
        return Annotation(labels.boxes, labels.labels)
    if not isinstance(labels, Annotation):
        raise TypeError("annotations are an Annotation or a Detections for each image")
    return labels


def _with_class_list(
    truths: Sequence[Annotation], first: Sequence[str]
) -> tuple[list[Annotation], list[str]]:
    """Classes keep the numbers that they had in the data set that they were read from."""
    given = Annotation([], [], classes=first).classes
    declared = given or next((truth.classes for truth in truths if truth.classes), ())
    unified = unify_labels(truths, declared)
    return unified, list(dict.fromkeys([*declared, *class_names(unified)]))


def _distinct_stems(sources: Sequence[ImageLike]) -> Iterator[str]:
    """A file keeps its name where it can, and an array is named by its place in the list."""
    stems = [
        _safe_stem(source) if is_path(source) else f"{number:06}"
        for number, source in enumerate(sources)
    ]
    wanted = set(map(fold, stems))
    used: dict[str, int] = {}  # with the last number that each was given
    for stem in stems:
        name, key = stem, fold(stem)
        while fold(name) in used or (name != stem and fold(name) in wanted):
            used[key] += 1
            name = f"{stem}-{used[key]}"
        used.setdefault(fold(name), 1)
        yield name


def _safe_stem(path: PathLike) -> str:
    stem = _UNSAFE.sub("_", os.fsdecode(os.fsencode(Path(path).stem)[:_LONGEST_STEM]))
    # The labels of a.png.jpg would pass for those of an a.png.
    return "_".join(stem.rsplit(".", 1)) if Name.parse(stem).suffix else stem


def _save_image(folder: Path, source: ImageLike, stem: str, annotation: Annotation) -> Item:
    if is_path(source) and Path(source).suffix.lower() in _COPIED:
        name = stem + Path(source).suffix
        rows, cols = image_size(source)
        shutil.copyfile(source, folder / name)
    else:
        name, pixels = f"{stem}.png", as_image(source)
        rows, cols = pixels.shape[:2]
        Image.fromarray(pixels).save(folder / name, compress_level=1)
    with naming(source if is_path(source) else name):
        annotation.check_inside(rows, cols)
    return Item(name, cols, rows, annotation)
