"""Results of long runs, kept on disk so that a stopped run goes on where it was.

Entries are found by name alone: delete the folder after changing the library.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sparselets as sl
from sparselets.storage import replacing

RESULTS = Path(os.environ.get("SPARSELETS_RESULTS", Path(__file__).parent / "results"))


class NotCachedError(Exception):
    pass


class Cache:
    def __init__(self, name: str, compute: bool = True) -> None:
        """Without `compute`, a missing entry raises NotCachedError."""
        self.folder, self.compute = RESULTS / name, compute
        self.folder.mkdir(parents=True, exist_ok=True)

    def value(self, name: str, make: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        if not self._have(path):
            text = json.dumps(make())
            with replacing(path) as file:
                file.write(text.encode())
        return json.loads(path.read_text())

    def model(self, name: str, make: Callable[[], Any]) -> Any:
        """Beside the model goes what it took to make. The memory is the process's peak so far."""
        path = self.folder / f"{name}.npz"
        if not self._have(path):
            start, processor = time.perf_counter(), time.process_time()
            make().save(path)
            took = {
                "seconds": time.perf_counter() - start,
                "processor_seconds": time.process_time() - processor,
                "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            }
            (self.folder / f"{name}-training.json").write_text(json.dumps(took))
        return sl.load(path)

    def _have(self, path: Path) -> bool:
        if path.exists():
            return True
        if not self.compute:
            raise NotCachedError(path)
        print(f"Computing {path.stem}", file=sys.stderr, flush=True)
        return False


def cell(make: Callable[[], float], form: str = ".2f") -> str:
    """A table's figure, or a word that says it is missing."""
    try:
        return format(make(), form)
    except NotCachedError:
        return "not run"
