"""Lists of images that make up splits, such as VOC's ImageSets and Darknet's train.txt."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..io.errors import naming
from .formats.documents import first_lines
from .lists import read_lines, readings
from .resolver import Resolver, ambiguity
from .sidecars import Members, Sidecars
from .splits import split_in


class Listing(NamedTuple):
    file: Path
    base: Path
    """The folder that its lines refer to."""


Listings = dict[str, list[Listing]]
"""By the name of their split. VOCdevkit has a list of one name for each year."""


def find_listings(resolver: Resolver, files: list[Path]) -> tuple[Listings, Listings]:
    """The lists of splits among these text files, and VOC's lists for single classes."""
    for place in (("imagesets", "main"), ("imagesets",)):
        found = [
            Listing(file, file.parents[len(place)])
            for file in files
            if tuple(name.lower() for name in file.parts[-1 - len(place) : -1]) == place
        ]
        if found:
            names = {listing.file.stem for listing in found}
            splits: Listings = {}
            for_classes: Listings = {}
            for listing in found:
                name = listing.file.stem
                for_class = any(name.endswith(f"_{other}") for other in names)
                (for_classes if for_class else splits).setdefault(name, []).append(listing)
            return splits, for_classes
    return _loose_listings(resolver, files), {}


def read_listing(listing: Listing, sidecars: Sidecars) -> Members:
    resolver = sidecars.resolver
    lines = read_lines(listing.file)
    names = [_name_in(line, listing.base, resolver) for line in lines]
    members = Members(listed=True)
    # val.txt may pick its images from `train`, if no folder is called `val`.
    hint = listing.file.stem if resolver.has_split_folder(listing.file.stem) else ""
    matches = resolver.match(listing.base, names, hint)
    for line, (images, _) in zip(lines, matches, strict=True):
        images = [image for image in images if image in sidecars.labels] or images
        if len(images) > 1:
            with naming(listing.file):
                raise ambiguity(repr(line), images)
        members.images += images
        members.missing += [] if images else [f"{line} of {listing.file.name}"]
    return members


def images_outside(file: Path, resolver: Resolver) -> set[Path]:
    """The folders of the images that a list names by a path that leaves the data set."""
    if not any(line.startswith(("/", "..", '"')) or ":" in line for line in first_lines(file)):
        return set()
    names = (_name_in(line, file.parent, resolver) for line in read_lines(file))
    images = set(filter(None, (resolver.stated(file.parent, name) for name in names)))
    return {image.parent for image in images - set(resolver.pictures.images)}


def _loose_listings(resolver: Resolver, files: list[Path]) -> Listings:
    """Outside ImageSets, a list is a file that is named after a split and names images."""
    tree = resolver.labels
    named = {
        file: name
        for file in files
        if (name := split_in(file.stem))
        and any(_names_image(line, file.parent, resolver) for line in first_lines(file))
    }
    # A list in a folder of its own serves the folder above.
    bases = {
        file: file.parent
        if file.parent == tree.root or tree.images_in(file.parent)
        else file.parent.parent
        for file in named
    }
    rivals = Counter((bases[file], name) for file, name in named.items())
    listings: Listings = {}
    for file, name in named.items():
        plain = file.stem == name and file.parent == bases[file]
        key = name if plain or rivals[bases[file], name] == 1 else tree.show(file)
        listings.setdefault(key, []).append(Listing(file, bases[file]))
    return listings


def _names_image(line: str, base: Path, resolver: Resolver) -> bool:
    name = _name_in(line, base, resolver)
    return bool(resolver.knows(name) or resolver.stated(base, name))


def _name_in(line: str, base: Path, resolver: Resolver) -> str:
    """A line may have further columns, the second of which may be the file of labels."""
    names = [
        name if resolver.knows(name) else name.removesuffix(".xml").removesuffix(".txt")
        for name in readings(line)
    ]
    known = [name for name in names if resolver.knows(name) or resolver.stated(base, name)]
    # A longer reading that only adds a second path ends in that path's name.
    return next((name for name in known if "/" not in name[len(known[-1]) :]), line)
