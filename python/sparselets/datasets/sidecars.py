"""Data sets with a file of labels for each image: which file is whose, and which images count."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..images.drawings import is_drawing
from .declarations import ClassLists
from .formats import DOTA, LABELME, SIDECARS, VOC, YOLO, Format, yolo
from .formats.documents import first_lines
from .index import Name, is_label_folder
from .lists import readings
from .records import UNLABELLED, Contents, Record, UnlabelledError
from .resolver import Match, Resolver, ambiguity
from .splits import split_in

_BACKGROUND_FOLDER = re.compile(r"neg|negatives?|backgrounds?", re.IGNORECASE)


@dataclass
class Members:
    """What belongs to one split."""

    images: list[Path] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """The lines of a list that name no image."""
    orphans: list[Path] = field(default_factory=list)
    """Files of labels that have no image, or several."""
    listed: bool = False
    """Whether a list names the images one by one."""


class Sidecars:
    """Pairs files of labels with images."""

    def __init__(
        self,
        resolver: Resolver,
        files: dict[Path, Format | None],
        classes: ClassLists,
        preferred: Format | None = None,
    ) -> None:
        """`files` may hold any file, with None for those whose format was not recognised."""
        self.resolver = resolver
        self._classes = classes
        self._order = sorted(SIDECARS, key=lambda kind: kind is not preferred)
        self.formats = self._assign_formats(files, preferred)
        self.labels: dict[Path, list[Path]] = {}
        """For each image: the file of labels that is read, then any that must agree with it."""
        self.orphans: dict[Path, list[Path]] = {}
        """The files that have no one image, with those that they may be for."""
        self.outranked: list[Path] = []
        """The files whose image has a nearer one, or one in a preferred format."""
        self._pair({file for file in self.formats if files[file] is None})

    def contents(self, members: Members) -> Contents:
        for file in members.orphans:
            if self.orphans[file]:
                raise ambiguity(file, self.orphans[file])
        labelled = [image for image in members.images if image in self.labels]
        show = self.resolver.labels.show
        missing = members.missing + [f"the image of {show(file)}" for file in members.orphans]
        if members.images and not labelled and not missing:
            raise UnlabelledError(f"{members.images[0].parent}: no image has a file of labels")
        contents = Contents(missing=missing)
        contents.formats = {self.formats[self.labels[image][0]].name for image in labelled}
        background = self._background(members, contents)
        for image in members.images:
            if image in self.labels or image in background:
                contents.images[image] = [self._read(file) for file in self.labels.get(image, ())]
        return contents

    def _read(self, file: Path) -> Record:
        kind = self.formats[file]
        if kind is YOLO:
            classes = self._classes.for_folder(file.parent)
            kind = replace(kind, parse=partial(yolo.parse, classes=classes))
        (record,) = kind.read(file)
        declared = self._classes.for_voc if kind is VOC else ()
        return replace(record, classes=declared) if declared else record

    def _assign_formats(
        self, files: dict[Path, Format | None], preferred: Format | None
    ) -> dict[Path, Format]:
        """An empty or damaged file that is named after an image has the format of its like."""
        formats = {file: kind for file, kind in files.items() if kind and kind in SIDECARS}
        named = {file for file in files if self.resolver.knows(file.stem)}
        # Rows of numbers are labels only in a folder of labels: results look the same.
        homes = {file.parent for file in formats if file in named}
        if self.resolver.pictures.images:
            formats = {
                file: kind
                for file, kind in formats.items()
                if kind not in (YOLO, DOTA)
                or file.parent in homes
                or is_label_folder(file.parent.name)
            }
        present = {*formats.values(), preferred}
        if not formats and self._classes.files:
            present.add(YOLO)
        by_suffix = {kind.suffix: kind for kind in reversed(self._order) if kind in present}
        if not formats:  # damaged XML is still worth an error that names it
            by_suffix.setdefault(".xml", VOC)
        for file, kind in files.items():
            suffix = file.suffix.lower()
            if kind is None and file in named and suffix in by_suffix and not self._is_list(file):
                formats[file] = by_suffix[suffix]
        return formats

    def _is_list(self, file: Path) -> bool:
        """test.txt may be the labels of test.jpg, or a list of images."""
        lines = first_lines(file) if split_in(file.stem) else []
        return any(self.resolver.knows(name) for line in lines for name in readings(line))

    def _pair(self, unrecognised: set[Path]) -> None:
        groups: dict[tuple[Path, str], list[Path]] = {}
        for file in self.formats:
            groups.setdefault((file.parent, file.suffix.lower()), []).append(file)
        claims: dict[Path, list[tuple[tuple[object, ...], Path]]] = {}
        for (folder, _), files in groups.items():
            for file, match in zip(files, self._match(folder, files), strict=True):
                if len(match.images) == 1:
                    order = -self._order.index(self.formats[file])
                    rank = (file not in unrecognised, order, *match.rank)
                    claims.setdefault(match.images[0], []).append((rank, file))
                elif match.images or file not in unrecognised:
                    self.orphans[file] = match.images
        for image, rivals in claims.items():
            best, first = max(rivals, key=lambda claim: claim[0])
            self.labels[image] = [first]
            for rank, file in rivals:
                if file is first or file in unrecognised:
                    continue
                # Two formats in one folder come from a tool whose format was switched.
                switched = file.parent == first.parent and rank[1] != best[1]
                (self.labels[image] if switched or rank == best else self.outranked).append(file)

    def _match(self, folder: Path, files: list[Path]) -> list[Match]:
        """The name inside a file goes stale when files are renamed, so it only settles doubts."""
        stems = [file.stem for file in files]
        matches = self.resolver.match(folder, stems)
        doubts = [i for i, match in enumerate(matches) if len(match.images) != 1]
        written = {i: name for i in doubts if (name := self._written_name(files[i]))}
        if written:
            plain = {i: "".join(Name.parse(name)[1:]) for i, name in written.items()}
            again = self.resolver.match(folder, [plain.get(i, s) for i, s in enumerate(stems)])
            taken = {match.images[0] for match in matches if len(match.images) == 1}
            for i in written:
                images = again[i].images
                among = not matches[i].images or set(images) <= set(matches[i].images)
                if images and among and not taken.intersection(images):
                    matches[i] = again[i]
        return [self._as_stated(file, match) for file, match in zip(files, matches, strict=True)]

    def _as_stated(self, file: Path, match: Match) -> Match:
        """LabelMe writes the way from its file to the image, which outweighs any search."""
        beside = [image.parent for image in match.images] == [file.parent]
        if self.formats[file] is not LABELME or beside:
            return match
        name = self._written_name(file)
        image = self.resolver.stated(file.parent, name) if name.startswith("..") else None
        return Match([image], match.rank) if image and image.stem == file.stem else match

    def _written_name(self, file: Path) -> str:
        try:
            return "" if file.suffix.lower() == ".txt" else self._read(file).name
        except ValueError:  # it is raised again if the file turns out to be needed
            return ""

    def _background(self, members: Members, contents: Contents) -> set[Path]:
        """Of the images without a file of labels, those that hold no objects.

        Tools save no file for an image without objects, nor for one that was never opened. So
        such images are background only in a folder where most images have been labelled.
        """
        bare = [image for image in members.images if image not in self.labels]
        bare = [image for image in bare if not is_drawing(image)]
        if not bare:
            return set()
        labelled = [image for image in members.images if image in self.labels]
        balance = Counter(image.parent for image in labelled)
        homes, stems = set(balance), {image.stem for image in self.labels}
        balance.subtract(image.parent for image in bare)
        copied = {image.with_suffix("") for image in labelled}
        # Only YOLO's lists name background images that have no file.
        lost = members.listed and YOLO.name not in contents.formats
        background: list[Path] = []
        left_out: list[Path] = []
        for image in bare:
            if _BACKGROUND_FOLDER.fullmatch(image.parent.name):
                background.append(image)
            elif image.with_suffix("") in copied:
                continue
            elif image.parent in homes or members.listed or image.stem not in stems:  # not a mask
                (left_out if lost or balance[image.parent] < 0 else background).append(image)
        contents.notes.add(
            "images with no file of labels, taken as background",
            [image.name for image in background],
        )
        contents.notes.add(UNLABELLED, [image.name for image in left_out])
        return set(background)
