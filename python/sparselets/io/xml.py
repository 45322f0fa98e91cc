"""XML documents, with errors that name the cause."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .._typing import PathLike


def read_xml(path: PathLike) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"not well-formed XML ({error})") from error


def child(parent: Element, tag: str) -> Element:
    element = parent.find(tag)
    if element is None:
        raise ValueError(f"<{parent.tag}> has no <{tag}>")
    return element
