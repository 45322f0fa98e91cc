"""Star models in the XML of OpenCV's dpm module. Its cascade is not used."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from .._typing import Array, PathLike
from ..detection.grammar import Anchor, Costs, Edge, Grammar, Padding, Rule, Window
from ..features import HOG_CHANNELS, PyramidSpec
from .dpm import RELEASE5_REACH, integers, published_grammar, reals
from .errors import NotADetectorError, check_size, unread_format
from .xml import child, read_xml


def read_opencv(path: PathLike) -> Grammar:
    check_size(Path(path).stat().st_size)
    # These hold bytes that are not XML, so they are known by their start.
    with open(path, "rb") as file:
        if re.search(rb"<Model>.*<NumComponents>", file.read(1024), re.DOTALL):
            raise unread_format("a model of OpenCV's old latentsvm module")
    return parse_storage(read_xml(path), Path(path).stem)


def parse_storage(root: Element, name: str) -> Grammar:
    if root.tag != "opencv_storage" or root.find("RootFilters") is None:
        raise NotADetectorError("it is not a model of OpenCV's dpm module")
    components = _integer(root, "NumComponents")
    counts = integers(_words(child(root, "NumParts")), "<NumParts>", components)
    if min(counts, default=-1) < 0:
        raise ValueError("<NumParts> is empty or negative")
    biases = reals(_words(child(root, "Bias")), "<Bias>", components)
    roots = [_filter(item) for item in _items(root, "RootFilters", components)]
    parts = [_filter(item) for item in _items(root, "PartFilters", sum(counts))]
    anchors = [integers(_words(a), "<Anchor>", 2) for a in _items(root, "Anchor", len(parts))]
    costs = [reals(_words(d), "<Deformation>", 4) for d in _items(root, "Deformation", len(parts))]

    rules, first = [], 0
    for i, location in enumerate(_items(root, "LocationWeight", components)):
        edges = [Edge(i, True)] + [
            Edge(
                components + p,
                True,
                Anchor(*anchors[p])._replace(octaves=1),
                Costs(*costs[p]),
                RELEASE5_REACH,
            )
            for p in range(first, first + counts[i])
        ]
        bias = biases[i] + reals(_words(location), "<LocationWeight>", 3)
        rules.append(Rule(edges, bias, Window(*roots[i].shape[:2])))
        first += counts[i]
    threshold = reals(_words(child(root, "ScoreThreshold")), "<ScoreThreshold>", 1)[0]
    return published_grammar(
        name,
        roots + parts,
        [rules],
        recall_threshold=threshold,
        pyramid=PyramidSpec(
            cell_size=_integer(root, "SBin"), levels_per_octave=_integer(root, "Interval")
        ),
        padding=Padding(_integer(root, "MaxSizeY"), _integer(root, "MaxSizeX")),
    )


def _words(element: Element) -> list[str]:
    return (element.text or "").split()


def _integer(parent: Element, tag: str) -> int:
    return integers(_words(child(parent, tag)), f"<{tag}>", 1)[0]


def _items(parent: Element, tag: str, count: int) -> list[Element]:
    items = list(child(parent, tag))
    if len(items) != count:
        raise ValueError(f"<{tag}> has {len(items)} entries, expected {count}")
    return items


def _filter(matrix: Element) -> Array:
    rows, cols = _integer(matrix, "rows"), _integer(matrix, "cols")
    if rows < 1 or cols < 1 or cols % HOG_CHANNELS:
        raise ValueError(f"a filter of {rows} x {cols} does not hold cells of {HOG_CHANNELS}")
    data = reals(_words(child(matrix, "data")), "a filter's <data>", rows * cols)
    return data.reshape(rows, -1, HOG_CHANNELS)
