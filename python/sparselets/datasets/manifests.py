"""Data sets whose files of labels each name many images."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..images.drawings import is_drawing
from ..io.errors import naming
from .formats import COCO, CSV, Format
from .records import UNLABELLED, Contents, Layout, Record
from .resolver import Match, Resolver, ambiguity
from .splits import UNSPLIT, role, role_in, split_in, splits_of_folders

_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")


def from_manifests(
    files: Sequence[Path], kind: Format, resolver: Resolver, alone: bool = False
) -> Layout:
    """A file that is given `alone` is used whole, whatever its name."""
    if kind is COCO:
        files = [file for file in files if not file.name.startswith(_OTHER_TASKS)] or files
    groups = {UNSPLIT: list(files)} if alone else _by_split(files, resolver)
    if kind is CSV and list(groups) == [UNSPLIT]:
        named = {record.split for file in files for record in kind.read(file)}
        if any(map(role, named)):
            return Layout(sorted(named), partial(_read, files, kind, resolver))
    # Where several files share a folder, each leaves the others' images unnamed.
    read = _read if alone or len({file.parent for file in files}) < len(files) else _read_whole
    return Layout(list(groups), lambda name: read(groups[name], kind, resolver))


def _by_split(files: Sequence[Path], resolver: Resolver) -> dict[str, list[Path]]:
    """Files of one folder that would share a split are alternatives, and go by their paths."""
    tree = resolver.labels
    by_folder = splits_of_folders(tree.folders(file.parent) for file in files)
    names = {
        file: by_folder[tree.folders(file.parent)] or split_in(file.stem) or UNSPLIT
        for file in files
    }
    rivals = Counter((file.parent, name) for file, name in names.items())
    groups: dict[str, list[Path]] = {}
    for file, name in names.items():
        key = name if rivals[file.parent, name] == 1 else tree.show(file)
        groups.setdefault(key, []).append(file)
    return groups


def _read(
    files: Sequence[Path], kind: Format, resolver: Resolver, split: str | None = None
) -> Contents:
    contents = Contents(formats={kind.name})
    for file in files:
        records = [record for record in kind.read(file) if split in (None, record.split)]
        names = list(dict.fromkeys(record.name for record in records))
        matches = dict(zip(names, _match(file, names, resolver, split), strict=True))
        contents.missing += [name for name, match in matches.items() if not match.images]
        found: dict[Path, list[Record]] = {}
        for record in records:
            images = matches[record.name].images
            if len(images) > 1:
                with naming(file):
                    raise ambiguity(record.name, images)
            for image in images:
                found.setdefault(image, []).append(record)
        for image, own in found.items():
            # An image that one file lists twice has the boxes of both entries.
            boxes = [box for record in own for box in record.boxes]
            contents.images.setdefault(image, []).append(replace(own[0], boxes=boxes))
    empty = [image.name for image, own in contents.images.items() if not own[0].boxes]
    if len(contents.images) > len(empty) > len(contents.images) / 2:
        contents.notes.add("most images are listed without boxes, and taken as background", empty)
    return contents


def _read_whole(files: Sequence[Path], kind: Format, resolver: Resolver) -> Contents:
    """With a note of the images that lie among the labelled ones, and that no file names."""
    contents = _read(files, kind, resolver)
    homes = {image.parent for image in contents.images}
    beside = (path for path in resolver.pictures.images if path.parent in homes)
    unnamed = [path.name for path in beside if not (path in contents.images or is_drawing(path))]
    contents.notes.add(UNLABELLED, unnamed)
    return contents


def _match(file: Path, names: list[str], resolver: Resolver, split: str | None) -> list[Match]:
    """If every name leads from the file to an image, no folder needs to be searched."""
    hint = split or file.stem
    beside = [Path(os.path.normpath(file.parent / name)) for name in names]
    if resolver.pictures is resolver.labels and all(map(os.path.isfile, beside)):
        own_folder = role_in(hint) and any(
            role_in(path.name) == role_in(hint) and path.is_dir() for path in file.parent.iterdir()
        )
        if not own_folder:
            return [Match([path]) for path in beside]
    return resolver.match(file.parent, names, hint)
