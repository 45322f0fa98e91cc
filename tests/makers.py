"""Small pictures, models and model files for the tests."""

from dataclasses import asdict, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage, sparse

import sparselets as sl
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import (
    Anchor,
    Costs,
    Edge,
    Grammar,
    Padding,
    Rule,
    Window,
)
from sparselets.detection.search import Proposer, Search, SparseletSettings
from sparselets.features import PyramidSpec

PYRAMID_FIELDS = asdict(PyramidSpec()).keys()


def picture(seed=0, rows=120, cols=150):
    """Blobs at several scales over fine noise."""
    rng = np.random.default_rng(seed)
    layers = [
        s * ndimage.gaussian_filter(rng.normal(size=(rows, cols, 3)), (s, s, 0)) for s in (1, 3, 7)
    ]
    return (128 + 120 * sum(layers)).clip(0, 255).astype(np.uint8)


def scene(kind, seed, size=96):
    rng = np.random.default_rng([seed, len(kind)])
    canvas = Image.fromarray(picture(seed, size, size) // 4 + 60)
    draw = ImageDraw.Draw(canvas)
    for x, y in rng.integers(0, size - 20, (6, 2)):
        shape = {"rings": draw.ellipse, "crates": draw.rectangle, "slashes": draw.line}[kind]
        shape(
            [x, y, x + 24, y + 24], **{"fill" if kind == "slashes" else "outline": "white"}, width=3
        )
    return np.asarray(canvas)


def scenes(count, start=0, kinds=("crates", "rings", "slashes")):
    labels = [kind for kind in kinds for _ in range(count)]
    return [scene(kind, start + i) for i, kind in enumerate(labels)], labels


def related_filters(count, shape, seed=0, rank=6, noise=0.05):
    """Mixtures of a few patterns that all seeds share."""
    patterns = np.random.default_rng(99).normal(size=(rank, *shape))
    rng = np.random.default_rng(seed)
    mixed = np.tensordot(rng.normal(size=(count, rank)), patterns, 1) / np.sqrt(rank)
    filters = 0.02 * (mixed + noise * rng.normal(size=mixed.shape))
    return (filters - filters.mean(axis=(1, 2), keepdims=True)).astype(np.float32)


def sparselet_bank(rng, count, n_atoms, shape):
    activations = sparse.csr_array(
        rng.normal(size=(count, n_atoms)) * (rng.random((count, n_atoms)) < 0.3)
    )
    return sl.SparseletBank(rng.normal(size=(n_atoms, *shape)), activations, rng.normal(size=count))


def star(seed=0, name="blob", components=2, parts=3, reach=-1, part_size=(4, 4), **settings):
    rng = np.random.default_rng(seed)
    pool = iter(related_filters(components * parts, (*part_size, 32), seed))
    filters, rules = [], []
    for c in range(components):
        window = (3 + c % 3, 5 - c % 2)
        edges = [Edge(len(filters), True)]
        filters.append(rng.normal(0, 0.01, (*window, 32)).astype(np.float32))
        filters[-1] -= filters[-1].mean(axis=(0, 1))
        for _ in range(parts):
            costs = Costs(*rng.uniform([0.01, -0.01] * 2, [0.05, 0.01] * 2))
            edges.append(Edge(len(filters), True, Anchor(*rng.integers(0, 6, 2), 1), costs, reach))
            filters.append(next(pool))
        rules.append(Rule(edges, rng.normal(0, 0.01, 3) + 0.06, Window(*window)))
    for weights in filters:
        weights[..., 31] = -0.003
    seen = {name: settings.pop(name) for name in PYRAMID_FIELDS & settings.keys()}
    settings = {"padding": (5, 5), "threshold": 0.2, "low_threshold": 0.1} | settings
    return Grammar(
        name,
        [Filter(w, Role.PART if i % (parts + 1) else Role.ROOT) for i, w in enumerate(filters)],
        [rules],
        recall_threshold=settings["threshold"],
        pyramid=PyramidSpec(**{"levels_per_octave": 3} | seen),
        **settings | {"padding": Padding(*settings["padding"])},
    )


def with_margin(detector, margin):
    search = Search(Proposer.SPARSELET_SCAN, SparseletSettings(margin))
    return sl.Detector([replace(grammar, search=search) for grammar in detector.grammars])


def nested(seed=0):
    """A grammar that chooses among resolutions, moves whole symbols, and spans two octaves."""
    rng = np.random.default_rng(seed)
    sizes = [(3, 4), (2, 4), (4, 4), (2, 2), (3, 3)]
    filters = [related_filters(1, (*size, 32), seed + i)[0] for i, size in enumerate(sizes)]
    costs = Costs(0.03, 0.01, 0.02, -0.02)

    def rule(edges, **more):
        return Rule(edges, rng.normal(0, 0.02, 3), **more)

    limb = [
        rule([Edge(1, True), Edge(2, True, Anchor(1, 0, 1), costs, 4, rng.normal(0, 0.02, 3))]),
        rule([Edge(1, True), Edge(3, True, Anchor(2, -1, 0), costs, 2)]),
    ]
    start = [
        rule([Edge(0, True), Edge(0, False, Anchor(0, 3, 0), costs, 4)], window=Window(5, 4)),
        rule(
            [
                Edge(0, True),
                Edge(0, False, Anchor(1, 2, 1)),
                Edge(4, True, Anchor(3, 3, 2), costs, 3),
            ],
            window=Window(3, 4, y=-1),
        ),
    ]
    held = [Filter(w, Role.ROOT if i < 2 else Role.PART) for i, w in enumerate(filters)]
    pyramid = PyramidSpec(levels_per_octave=2, extra_octave=True)
    return Grammar("nested", held, [limb, start], 0.2, 0.2, 0.1, pyramid, Padding(5, 4))


def _cells(items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def _structs(dicts):
    array = np.empty(len(dicts), [(name, object) for name in dicts[0]])
    for i, fields in enumerate(dicts):
        array[i] = tuple(fields.values())
    return array


def matlab_model(grammar, release=4):
    """A star grammar as voc-release4 or 5 would store it, for `savemat`."""
    blocks, filters, symbols, rules = [], [], [{"type": "N", "filter": 0}], [None]

    def weights(values):
        if release == 4:
            return {"w": values}
        blocks.append({"w": np.ravel(values, order="F")})
        return {"blocklabel": len(blocks), "flip": 0}

    def rule(kind, rhs, bias, **more):
        terms = {"offset": weights(bias[0] / (1 if release == 4 else 10))}
        if release == 5:
            terms |= {"loc": weights(bias - bias[0]), "shiftwindow": [0, 0]}
        return {"type": kind, "rhs": rhs, **terms, **more}

    starts = []
    for component in grammar.symbols[0]:
        rhs = []
        for edge in component.edges:
            w = grammar.filters[edge.target].weights
            filters.append({"size": np.uint8(w.shape[:2]), **weights(w)})
            symbols += [{"type": "T", "filter": len(filters)}, {"type": "N", "filter": 0}]
            cost = weights(edge.costs if edge.reach else [1000, 0, 1000, 0])
            moving = rule("D", len(symbols) - 1, np.zeros(3), **{"def": cost})
            rules += [np.empty(0), _structs([moving])]
            rhs.append(len(symbols))
        anchors = _cells([np.array(edge.anchor) for edge in component.edges])
        starts.append(
            rule("S", rhs, component.bias, anchor=anchors, detwindow=component.window[:2])
        )
    rules[0] = _structs(starts)
    model = {
        "class": grammar.name,
        "sbin": np.uint8(grammar.pyramid.cell_size),
        "interval": grammar.pyramid.levels_per_octave,
        "thresh": grammar.threshold,
        "maxsize": np.uint8(grammar.padding),
        "start": 1,
        "filters": _structs(filters),
        "symbols": _structs(symbols),
        "rules": _cells(rules),
    }
    if release == 5:
        features = {"bias": 10, "extra_octave": int(grammar.pyramid.extra_octave)}
        model |= {"blocks": _structs(blocks), "features": features, "type": "M"}
    return {"model": model}


def opencv_xml(grammar):
    def words(values):
        return " ".join(map(str, np.ravel(values).tolist()))

    def entries(texts):
        return "".join(f"<_>{text}</_>" for text in texts)

    def matrices(edges):
        return entries(
            f"<rows>{len(w)}</rows><cols>{w[0].size}</cols><data>{words(w)}</data>"
            for w in (grammar.filters[edge.target].weights for edge in edges)
        )

    rules = grammar.symbols[0]
    parts = [edge for rule in rules for edge in rule.edges[1:]]
    fields = {
        "SBin": "8.000000",
        "Interval": grammar.pyramid.levels_per_octave,
        "MaxSizeY": grammar.padding[0],
        "MaxSizeX": grammar.padding[1],
        "NumComponents": len(rules),
        "ScoreThreshold": grammar.threshold,
        "Bias": words([rule.bias[0] for rule in rules]),
        "NumParts": words([len(rule.edges) - 1 for rule in rules]),
        "RootFilters": matrices(rule.edges[0] for rule in rules),
        "PartFilters": matrices(parts),
        "Anchor": entries(words(edge.anchor[:2]) for edge in parts),
        "Deformation": entries(words(edge.costs) for edge in parts),
        "LocationWeight": entries(words(rule.bias - rule.bias[0]) for rule in rules),
    }
    return (
        f"<opencv_storage>{''.join(f'<{k}>{v}</{k}>' for k, v in fields.items())}</opencv_storage>"
    )


def voc_object(name, box, extra=""):
    corners = "".join(
        f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object>{extra}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def voc_folder(folder, detector, count=4):
    """A data set whose objects are the detector's best box in each picture."""
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for i in range(count):
        Image.fromarray(picture(i)).save(folder / f"JPEGImages/{i:06}.png")
        found = detector.detect(picture(i), detector.low_thresholds)
        best = voc_object(found.labels[0], (found.boxes[0] + [1, 1, 0, 0]).round().astype(int))
        (folder / f"Annotations/{i:06}.xml").write_text(f"<annotation>{best}</annotation>")
    (folder / "ImageSets/Main/test.txt").write_text("".join(f"{i:06}\n" for i in range(count)))
    return folder


def assert_same(first, second, atol=0.0):
    """Equal detections, of which there are some."""
    assert len(first) == len(second) > 0
    assert first.labels.tolist() == second.labels.tolist()
    np.testing.assert_allclose(first.scores, second.scores, rtol=0, atol=atol)
    np.testing.assert_array_equal(first.boxes, second.boxes)
    np.testing.assert_array_equal(np.concatenate(first.parts), np.concatenate(second.parts))
