"""Star models in the XML of OpenCV's dpm module. Its cascade is not used."""

from pathlib import Path
from xml.etree.ElementTree import Element

from .._typing import Array, PathLike
from ..detection.grammar import HOG_CHANNELS, RELEASE5_REACH, Edge, Grammar, Rule
from .errors import NotADetectorError
from .numbers import integers, reals
from .xml import child, read_xml


def read_opencv(path: PathLike) -> Grammar:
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
            Edge(components + p, True, (*anchors[p], 1), costs[p].tolist(), RELEASE5_REACH)
            for p in range(first, first + counts[i])
        ]
        bias = biases[i] + reals(_words(location), "<LocationWeight>", 3)
        rules.append(Rule(edges, bias, window=roots[i].shape[:2]))
        first += counts[i]
    threshold = reals(_words(child(root, "ScoreThreshold")), "<ScoreThreshold>", 1)[0]
    return Grammar(
        name=name,
        filters=roots + parts,
        symbols=[rules],
        cell_size=_integer(root, "SBin"),
        levels_per_octave=_integer(root, "Interval"),
        padding=(_integer(root, "MaxSizeY"), _integer(root, "MaxSizeX")),
        threshold=threshold,
        low_threshold=min(threshold, -1.1),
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
