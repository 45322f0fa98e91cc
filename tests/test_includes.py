"""The core's includes point one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "cpp" / "src"


def includes(unit):
    """What each unit includes. `unit` names the one that a path belongs to."""
    graph = {}
    for path in SOURCE.rglob("*.[ch]pp"):
        own = unit(path.relative_to(SOURCE))
        names = re.findall(r'#include "(.+)"', path.read_text(encoding="utf-8"))
        used = {unit(Path(name)) for name in names if (SOURCE / name).exists()}
        graph.setdefault(own, set()).update(used - {own})
    return graph


def test_no_folder_needs_one_that_needs_it():
    order = list(TopologicalSorter(includes(lambda path: path.parent.as_posix())).static_order())
    stages = ["model", "plan", "rescore", "propose"]
    assert [name.split("/")[1] for name in order if name.startswith("detection/")] == stages


def test_no_file_of_detection_needs_one_that_needs_it():
    graph = includes(lambda path: path.with_suffix("").as_posix())
    own = {name: used for name, used in graph.items() if name.startswith("detection/")}
    order = list(TopologicalSorter(own).static_order())
    assert order.index("detection/plan/plan") < order.index("detection/plan/cost")
