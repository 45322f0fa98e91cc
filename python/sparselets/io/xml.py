"""XML documents, with errors that name the cause."""

from contextlib import suppress
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from .._typing import PathLike

_UNREADABLE = (ElementTree.ParseError, LookupError, ValueError)


def read_xml(path: PathLike) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except _UNREADABLE as error:
        raise ValueError(
            f"not well-formed XML ({error}); if it is in another encoding, save it as UTF-8"
        ) from error


def root_tag(path: PathLike) -> str | None:
    """From the start of the file alone. None if that is not XML."""
    tags: list[str] = []
    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: tags.append(tag)
    with open(path, "rb", buffering=0) as file, suppress(expat.ExpatError, *_UNREADABLE):
        while not tags and (piece := file.read(128)):
            parser.Parse(piece)
    return tags[0] if tags else None


def child(parent: Element, tag: str) -> Element:
    element = parent.find(tag)
    if element is None:
        raise ValueError(f"<{parent.tag}> has no <{tag}>")
    return element
