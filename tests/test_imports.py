"""Imports point one way, those inside functions included."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "python"
# A layer may use those after it. Modules outside them, such as `images`, may not lead back up.
LAYERS = [
    {"cli"},
    {"io", "compression", "datasets", "training"},
    {"evaluation"},
    {"detection", "matching", "scenes"},
    {"learn"},
    {"banks", "features"},
    {"_core"},
]


def statements(node):
    """All that can run: not what is there for the type checker."""
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        children = node.orelse
    else:
        children = ast.iter_child_nodes(node)
    for child in children:
        yield child
        yield from statements(child)


def imported(path, package, modules):
    for node in statements(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{base}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else base for name in names)


@pytest.fixture(scope="module")
def graph():
    files = {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in SOURCE.rglob("*.py")
    }
    modules = {*files, "sparselets._core"}
    return {
        name: modules
        & set(imported(path, ".".join(path.parent.relative_to(SOURCE).parts), modules))
        for name, path in files.items()
    }


def depth(module):
    return next((i for i, layer in enumerate(LAYERS) if layer & set(module.split(".")[1:2])), None)


def test_no_import_runs_in_a_circle(graph):
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("sparselets._core") < order.index("sparselets.banks")


def test_no_import_leads_to_a_higher_layer(graph):
    reached = {}
    for module in TopologicalSorter(graph).static_order():
        direct = graph.get(module, set())
        reached[module] = direct.union(*(reached[other] for other in direct))
    assert "sparselets._core" in reached["sparselets.cli"]
    layered = [module for module in reached if depth(module) is not None]
    upward = [
        f"{module} -> {other}"
        for module in layered
        for other in layered
        if other in reached[module] and depth(other) < depth(module)
    ]
    assert upward == []
