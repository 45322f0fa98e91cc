"""Finds the image that a label refers to. Every format and every list of images comes here.

Of the images with the label's name, the one whose folders agree best with the label's is taken.
The labels of one folder are resolved together, so that a label whose image is missing cannot take
a namesake from a place where its neighbours' images are not.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .index import ImageIndex, Name, fold, is_image_folder, telling
from .splits import role_in
from .tree import Folders, Tree, common_start

_ABSOLUTE = re.compile(r"/|\w+:")


class Agreement(NamedTuple):
    """How well an image's place agrees with a label's. Earlier fields weigh more."""

    suffix: bool
    """Whether it has the suffix that the label names."""
    named_folders: int
    """How many of the folders that the label names lead to it."""
    common_start: int
    """How many folders their paths have in common before they part."""
    common_names: int
    """How many names, such as `train`, their paths share after that."""
    same_path: bool


class Match(NamedTuple):
    images: list[Path]
    """Empty if the image is missing, and several if nothing tells them apart."""
    rank: tuple[object, ...] = ()
    """Of two labels that match one image, that with the greater rank is its own."""


def ambiguity(label: object, images: Sequence[Path]) -> ValueError:
    advice = "remove one" if images[0].parent == images[1].parent else "name the images' folder"
    return ValueError(f"{label} may be for {images[0]} or {images[1]}; {advice}")


class Resolver:
    """Matches the labels in a tree to the images there, or to those in the folder `images`."""

    def __init__(self, labels: Tree, images: Path | None) -> None:
        self.labels = labels
        self.pictures = Tree(images) if images else labels

    def has_split_folder(self, name: str) -> bool:
        """Whether a folder of images is named after the split that this name mentions."""
        return role_in(name) in self._index.roles

    def knows(self, name: str) -> bool:
        """Whether any image has this name, in whichever folder."""
        return fold(self._index.parse(name).stem) in self._index.by_stem

    def match(self, folder: Path, names: Sequence[str], hint: str = "") -> list[Match]:
        """The image for each name that the labels in `folder` use.

        `hint` is the name of their file, such as `instances_val2017`, which may name a folder.
        """
        matches: dict[str, Match] = {}
        groups: dict[Folders, dict[str, Name]] = {}
        for text in names:
            if image := self.stated(folder, text):
                matches[text] = Match([image], (Agreement(True, len(text), 0, 0, True),))
            else:
                name = self._index.parse(text)
                groups.setdefault(name.folders, {})[text] = name
        found = {key: self._match_group(folder, hint, group) for key, group in groups.items()}
        for key in self._misplaced(found):
            found[key] = dict.fromkeys(found[key], Match([]))
        for group in found.values():
            matches |= group
        return [matches[text] for text in names]

    def stated(self, folder: Path, text: str) -> Path | None:
        """The file that an absolute path names, or one that climbs out of its label's folder."""
        text = text.strip().replace("\\", "/")
        if self.pictures is not self.labels or not (os.path.isabs(text) or text.startswith("../")):
            return None
        path = Path(os.path.normpath(folder / text))
        if not os.path.isfile(path):
            return None
        namesakes = self._index.by_stem.get(fold(path.stem), ())
        return next((own for own in namesakes if os.path.samefile(own, path)), path)

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(self.pictures)

    def _match_group(self, folder: Path, hint: str, names: dict[str, Name]) -> dict[str, Match]:
        """For names that are written with the same folders."""
        own, written = self.labels.folders(folder), next(iter(names.values())).folders
        by_name = self._index.namesakes(names.values(), own)
        namesakes = {text: by_name[name] for text, name in names.items()}
        counts = Counter(path.parent for paths in namesakes.values() for path in paths)
        places = {
            parent: self._agreement(own, hint, written, parent, held, len(names))
            for parent, held in counts.items()
        }
        options: dict[str, list[tuple[Agreement, Path]]] = {text: [] for text in names}
        for text, paths in namesakes.items():
            for path in paths:
                place = places[path.parent]
                if place and names[text].fits_suffix(path):
                    options[text].append((place, path))
                # Images may have been converted where they lay. Elsewhere, these are masks.
                elif place and (place.same_path or place.named_folders):
                    options[text].append((place._replace(suffix=False), path))
        best = max((place for pairs in options.values() for place, _ in pairs), default=None)
        kept = {text: [p for place, p in pairs if place == best] for text, pairs in options.items()}
        return {
            text: Match(paths, (best, paths[0].stem == names[text].stem) if paths else ())
            for text, paths in self._settle(kept, folder).items()
        }

    def _agreement(
        self, own: Folders, hint: str, written: Folders, folder: Path, held: int, names: int
    ) -> Agreement | None:
        """None for a folder whose images cannot be those of the labels in the folder `own`.

        The labels use that many `names`, and the folder has `held` of them.
        """
        theirs = self.pictures.folders(folder)
        named = common_start(*([fold(name) for name in path[::-1]] for path in (written, theirs)))
        ours, others = telling(own), telling(theirs)
        start = common_start(ours, others)
        hints = {fold(hint), fold(hint).removeprefix("instances_"), role_in(hint)}
        if self._contradicts(written, others[start:], held, names):
            return None
        if not named:
            # Labels that have images in their own folder do not refer to those of a neighbour.
            if start < len(ours) and self._index.count_below(ours) >= held:
                return None
            if self._in_other_splits(ours[start:], hint, others[start:]):
                return None
        shared = _words(others[start:]) & {*_words(ours[start:] + telling(written)), *hints}
        return Agreement(True, named, start, len(shared), ours == others)

    def _contradicts(self, written: Folders, theirs: Folders, held: int, names: int) -> bool:
        """Whether a relative path such as `cam2/0.png` rules out an image in `cam1`.

        It does not if `cam1` holds most of the names, since the folder was then renamed.
        """
        if _ABSOLUTE.match("/".join((*written, ""))) or ".." in written:
            return False
        named, actual = _words(telling(written)), _words(theirs)
        renamed = held > names / 2 and (held > 1 or self._index.folder_count == 1)
        return bool(named and actual and not named & actual and not renamed)

    def _in_other_splits(self, ours: Folders, hint: str, theirs: Folders) -> bool:
        own, others = ({role_in(name) for name in path} - {None} for path in (ours, theirs))
        own = own or {role_in(hint)} - {None}
        return bool(own and others and not own & others and "trainval" not in own | others)

    def _settle(self, options: dict[str, list[Path]], folder: Path) -> dict[str, list[Path]]:
        """Choose between folders that agree equally well with the labels, and hold namesakes."""
        contested = [paths for paths in options.values() if len(paths) > 1]
        if not contested:
            return options
        held: dict[Path, set[str]] = {}
        for text, paths in options.items():
            for path in paths:
                held.setdefault(path.parent, set()).add(text)
        usual = {
            parent: (parent == folder, any(map(is_image_folder, self.pictures.folders(parent))))
            for parent in held
        }

        def beats(one: Path, other: Path) -> bool:
            holds_more = held[one] > held[other] and len(held[one]) >= 2 * len(held[other])
            return usual[one] > usual[other] or (usual[one] == usual[other] and holds_more)

        rivals = {frozenset(path.parent for path in paths) for paths in contested}
        beaten = {b for parents in rivals for a in parents for b in parents if beats(a, b)}
        return {
            text: [p for p in paths if p.parent not in beaten] for text, paths in options.items()
        }

    def _misplaced(self, groups: dict[Folders, dict[str, Match]]) -> set[Folders]:
        """The written folders that must not be overlooked, though no image lies in them.

        Folders of the machine that the labels were made on may be. But `cam2/0.png` is not
        `0.png` if the data set has a `cam1` that the labels name, or a `cam2`.
        """
        depths: dict[Folders, int] = {}
        claims: dict[Path, list[Folders]] = {}
        for written, matches in groups.items():
            for images, rank in matches.values():
                if images and written and isinstance(rank[0], Agreement):
                    depths[written] = rank[0].named_folders
                    claims.setdefault(images[0], []).append(written)
        some_are_found = any(depths.values())
        misplaced = {
            written
            for written, depth in depths.items()
            if not depth and (some_are_found or self._index.has_folder(written[-1]))
        }
        for rivals in {frozenset(names) for names in claims.values() if len(names) > 1}:
            misplaced |= {
                one
                for one in rivals
                for other in rivals
                if depths[one] <= depths[other]
                and common_start(one[::-1], other[::-1]) < min(len(one), len(other))
            }
        return misplaced


def _words(folders: Folders) -> set[str | None]:
    """Their names, and the splits that those name."""
    return {*folders, *filter(None, map(role_in, folders))}
