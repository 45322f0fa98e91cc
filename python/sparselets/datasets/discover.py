"""Works out what a file or folder holds: which labels, which images, and which splits."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from . import declarations, formats
from .declarations import ClassLists, Declaration, find_declarations
from .formats import COCO, CSV, IMGLAB, MANIFESTS, SIDECARS, VOC, YOLO, Format, identify
from .index import is_image_folder, is_label_folder
from .listings import Listing, find_listings, images_outside, read_listing
from .manifests import from_manifests
from .records import Layout, UnlabelledError
from .resolver import Resolver
from .sidecars import Members, Sidecars
from .splits import splits_of_folders
from .tree import Tree

Files = dict[Path, Format | None]

_BY_SUFFIX = {".json": COCO, ".xml": IMGLAB, ".csv": CSV, ".tsv": CSV}
_DEEP = 2  # a manifest below more folders than this is a by-product, if there are other labels


def discover(path: Path, images: Path | None) -> Layout | None:
    """None if there are no labels."""
    if path.is_dir():
        return _from_folder(path, images)
    if path.suffix.lower() in declarations.SUFFIXES:
        return _from_declaration(Declaration(path), images) or _from_folder(path.parent, images)
    if path.suffix.lower() not in _BY_SUFFIX:
        return None
    kind = identify(path) or _BY_SUFFIX[path.suffix.lower()]
    if kind in SIDECARS:
        raise ValueError(f"{path}: this is one image's {kind.name}; give the data set's folder")
    return from_manifests([path], kind, _around_file(path, kind, images), alone=True)


def is_voc(folder: Path) -> bool:
    return (folder / "Annotations").is_dir() and (folder / "JPEGImages").is_dir()


def _from_folder(folder: Path, images: Path | None) -> Layout | None:
    tree = Tree(folder)
    declared = None if is_voc(folder) else _main_declaration(tree)
    if declared and (layout := _from_declaration(declared, images)):
        return layout
    files = _identify_all(tree)
    resolver = Resolver(tree, images)
    if not (images or tree.images) and is_label_folder(folder.resolve().name):
        resolver = _resolver(_above(folder), None)
    by_format = {kind: [file for file in files if files[file] is kind] for kind in MANIFESTS}
    manifest = next((kind for kind in MANIFESTS if by_format[kind]), None)
    sidecars = Sidecars(resolver, files, ClassLists(resolver.labels, declared))
    # A table is usually made from the other labels.
    if manifest is None or (
        sidecars.labels
        and (
            manifest is CSV
            or (is_voc(folder) and VOC in files.values())
            or all(len(tree.folders(file.parent)) > _DEEP for file in by_format[manifest])
        )
    ):
        return _from_sidecars(sidecars, files)
    unused = [file for file, kind in files.items() if kind in MANIFESTS and kind is not manifest]
    unused += [own[0] for own in sidecars.labels.values()]
    layout = from_manifests(by_format[manifest], manifest, resolver)
    return replace(layout, unused=[resolver.labels.show(file) for file in unused])


def _main_declaration(tree: Tree) -> Declaration | None:
    """The one that speaks for the whole folder: not that of a data set inside a larger one."""
    found = find_declarations(tree)
    if not found:
        return None
    first, folder = found[0], found[0].file.parent
    depth = len(tree.folders(folder))
    if depth and len(tree.images_in(folder)) not in (0, len(tree.images)):
        return None
    peers = [other.file for other in found if len(other.file.parts) == len(first.file.parts)]
    if len(peers) > 1 and first.file.stem != "data":
        if depth:
            return None
        raise ValueError(f"{folder}: name one of {', '.join(file.name for file in peers)}")
    return first


def _from_declaration(declared: Declaration, images: Path | None) -> Layout | None:
    """None if none of its splits is where it says, or if they have no files of labels."""
    places = {
        name: {place: declared.locate(place, images) for place in written}
        for name, written in declared.written_places.items()
    }
    found = [path for own in places.values() for path in own.values() if path]
    if not found:
        return None
    base = next((r for r in declared.roots if _holds(r, found[0])), declared.roots[0])
    outside = [path for path in found if path.is_dir() and not (images or _holds(base, path))]
    resolver = _resolver(base, images, outside)
    resolver = _with_listed(resolver, [path for path in found if path.is_file()], outside)
    files = _identify_all(resolver.labels)
    sidecars = Sidecars(resolver, files, ClassLists(resolver.labels, declared), YOLO)
    if not sidecars.labels:
        return None

    def members(name: str) -> Members:
        parts = []
        for place, path in places[name].items():
            if path is None:
                raise UnlabelledError(f"{declared.file}: {place} is missing from {base}")
            if path.is_file():
                folder = path.parent if resolver.pictures.images_in(path.parent) else base
                parts.append(read_listing(Listing(path, folder), sidecars))
            else:
                parts.append(_in_folder(path, sidecars))
        return _joined(parts)

    return _layout(sidecars, files, list(places), members)


def _from_sidecars(sidecars: Sidecars, files: Files) -> Layout | None:
    resolver = sidecars.resolver
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    lists, for_classes = find_listings(resolver, [f for f in texts if f not in sidecars.formats])
    wider = _with_listed(resolver, [one.file for own in lists.values() for one in own], [])
    if wider is not resolver:
        files = _identify_all(wider.labels)
        sidecars = Sidecars(wider, files, ClassLists(wider.labels, None))
    if not (sidecars.labels or sidecars.orphans):
        return None
    if not lists:
        groups = _by_folder(sidecars)
        return _layout(sidecars, files, list(groups), groups.__getitem__)

    def members(name: str) -> Members:
        return _joined([read_listing(one, sidecars) for one in (lists | for_classes)[name]])

    return replace(_layout(sidecars, files, list(lists), members), class_splits=list(for_classes))


def _by_folder(sidecars: Sidecars) -> dict[str, Members]:
    """The folders of an image's labels give its split, or else its own do."""
    labels, pictures = sidecars.resolver.labels, sidecars.resolver.pictures
    paths = {
        image: labels.folders(own[0].parent) + pictures.folders(image.parent)
        for image, own in sidecars.labels.items()
    }
    orphans = {file: labels.folders(file.parent) for file in sidecars.orphans}
    splits = splits_of_folders(paths.values() or orphans.values())
    groups = {name: Members() for name in sorted(set(splits.values()))}
    # The rest goes with its labelled neighbours.
    homes = {image.parent: splits[path] for image, path in paths.items()}
    homes |= {own[0].parent: splits[paths[image]] for image, own in sidecars.labels.items()}

    def group_of(file: Path, tree: Tree) -> Members:
        if file.parent not in homes:
            (homes[file.parent],) = splits_of_folders([tree.folders(file.parent)]).values()
        return groups.setdefault(homes[file.parent], Members())

    for file in orphans:
        group_of(file, labels).orphans.append(file)
    labelled = list(groups)
    for image in dict.fromkeys([*pictures.images, *paths]):
        group = groups[splits[paths[image]]] if image in paths else group_of(image, pictures)
        group.images.append(image)
    return {name: groups[name] for name in labelled}


def _in_folder(folder: Path, sidecars: Sidecars) -> Members:
    """The images below a folder, and the labels that lie among theirs but have no image."""
    images = sidecars.resolver.pictures.images_in(folder)
    homes = {sidecars.labels[image][0].parent for image in images if image in sidecars.labels}
    inside = set(images)
    orphans = [
        file
        for file, candidates in sidecars.orphans.items()
        if (inside.intersection(candidates) if candidates else file.parent in homes)
    ]
    return Members(images, orphans=orphans)


def _joined(parts: Sequence[Members]) -> Members:
    return Members(
        list(dict.fromkeys(image for part in parts for image in part.images)),
        list(dict.fromkeys(line for part in parts for line in part.missing)),
        list(dict.fromkeys(file for part in parts for file in part.orphans)),
        any(part.listed for part in parts),
    )


def _layout(
    sidecars: Sidecars, files: Files, splits: list[str], members: Callable[[str], Members]
) -> Layout:
    members = cache(members)

    def strays() -> list[str]:
        left = set(sidecars.labels)
        # trainval comes first, since it may leave nothing to look for.
        for name in sorted(splits, key=len, reverse=True):
            with suppress(ValueError):
                left -= set(members(name).images if left else ())
        return sorted(map(sidecars.resolver.pictures.show, left))

    others = [file for file, kind in files.items() if kind in MANIFESTS] + sidecars.outranked
    unused = [sidecars.resolver.labels.show(file) for file in others]
    return Layout(splits, lambda name: sidecars.contents(members(name)), (), unused, strays)


def _identify_all(tree: Tree) -> Files:
    return {file: identify(file) for file in tree.files(*formats.SUFFIXES)}


def _resolver(root: Path, images: Path | None, outside: Sequence[Path] = ()) -> Resolver:
    """The labels of images in `outside` lie beside them, or beside the `images` that holds them."""
    homes = [
        next((up.parent for up in [own, *own.parents][:2] if is_image_folder(up.name)), own)
        for own in outside
    ]
    return Resolver(Tree(root, *homes), images)


def _with_listed(resolver: Resolver, lists: Sequence[Path], outside: Sequence[Path]) -> Resolver:
    """Widened to the images that these lists name outside the data set, if they name any."""
    listed = sorted({folder for file in lists for folder in images_outside(file, resolver)})
    return _resolver(resolver.labels.tops[0], None, [*outside, *listed]) if listed else resolver


def _around_file(file: Path, kind: Format, images: Path | None) -> Resolver:
    """A file in a folder without images, such as `annotations`, refers to the folder above."""
    folder, above = file.parent, _above(file.parent)
    if images or Tree(folder).has_images():
        return _resolver(folder, images)
    if is_label_folder(folder.resolve().name):
        return _resolver(above, None)
    # dlib's paths start at the file, and labels further up make that another data set.
    others = (path for path in Tree(above).walk() if not _holds(folder, path))
    return _resolver(folder if kind is IMGLAB or any(map(identify, others)) else above, None)


def _above(folder: Path) -> Path:
    return Path(os.path.normpath(folder / ".."))


def _holds(folder: Path, path: Path) -> bool:
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))
