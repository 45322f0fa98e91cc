"""An ordered map over a Dask cluster that survives the loss of workers."""

import itertools
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._version import __version__

try:
    import cloudpickle
    import distributed
except ImportError:
    raise ValueError(
        "a scheduler needs Dask; install sparselets with its 'cluster' extra"
    ) from None

T = TypeVar("T")

_CONNECT_SECONDS = 15
_FIRST_WORKER_SECONDS = 10
_NEXT_WORKER_SECONDS = 60  # a worker that died is often restarted
_TASKS_A_THREAD = 4
_RECOUNT_EVERY = 64  # tasks


def map_on_cluster(
    address: str,
    work: Callable[[Any, str, Any], Any],
    job: object,
    items: Iterable[T],
    name: Callable[[T], str],
    content: Callable[[T], Any],
) -> Iterator[tuple[T, Any]]:
    """Each item with `work(job, name(item), content(item))`, or with an error that names it."""
    with connected(address) as client:
        yield from _Map(client, work, _send(client, job), name, content).over(items)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of a cluster that has workers, all with this version of the package."""
    with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        _check(client, address)
        yield client


@dataclass
class _Map(Generic[T]):
    client: Any
    work: Callable[[Any, str, Any], Any]
    job: Any
    """A future."""
    name: Callable[[T], str]
    content: Callable[[T], Any]

    def over(self, items: Iterable[T]) -> Iterator[tuple[T, Any]]:
        pending: deque[tuple[T, Any]] = deque()
        workers: list[str | None] = []
        for i, item in enumerate(items):
            if i % _RECOUNT_EVERY == 0:
                counts = self.client.nthreads()
                workers = [w for w, threads in counts.items() for _ in range(threads)] or [None]
            pending.append((item, self._submit(item, workers[i % len(workers)])))
            while len(pending) >= _TASKS_A_THREAD * len(workers):
                yield self._collect(pending)
        while pending:
            yield self._collect(pending)

    def _submit(self, item: T, worker: str | None = None) -> Any:
        """Left to itself, Dask would heap tasks on the first worker that holds the job."""
        try:
            content = self.content(item)
        except OSError as error:
            return error
        except MemoryError:
            return ValueError(f"{self.name(item)}: too large for the memory that is free")
        wish = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return _submit(self.client, self.work, self.job, self.name(item), content, **wish)

    def _collect(self, pending: deque[tuple[T, Any]]) -> tuple[T, Any]:
        item, future = pending.popleft()
        result = self._outcome(item, future)
        if isinstance(result, distributed.KilledWorker):
            # It may only have shared its workers with the culprit, so it runs once more, alone.
            for other in pending:
                self._outcome(*other)
            result = self._outcome(item, self._submit(item))
        if isinstance(result, distributed.KilledWorker):
            result = ValueError(f"{self.name(item)}: every worker that took it died")
        return item, result

    def _outcome(self, item: T, future: Any) -> Any:
        if isinstance(future, Exception):
            return future
        seen = time.monotonic()
        while time.monotonic() < seen + _NEXT_WORKER_SECONDS:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                seen = time.monotonic() if self.client.nthreads() else seen
            except Exception as error:  # whatever a worker raised, or a lost scheduler
                if isinstance(error, distributed.KilledWorker) and self.job.status != "error":
                    return error
                raise OSError(f"the cluster failed at {self.name(item)}: {error!r}") from error
        raise OSError(f"the cluster lost all its workers at {self.name(item)}")


def _send(client: Any, job: object) -> Any:
    """As a task's result, which Dask makes again if it is lost, and drops when the client goes."""
    return _submit(client, pickle.loads, cloudpickle.dumps(job))


def _submit(client: Any, *call: Any, **options: Any) -> Any:
    # Scattered data, which Dask would advise, is lost with the worker that holds it.
    warnings.filterwarnings("ignore", "Sending large graph")
    return client.submit(*call, pure=False, **options)


def _check(client: Any, address: str) -> None:
    # Defined here, it is sent as code, and so runs where the package is missing.
    def installed() -> str | None:
        try:
            return __import__("sparselets").__version__
        except ImportError:
            return None

    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError:
        raise OSError(f"the cluster at {address} has no workers") from None
    scheduler = [(f"the scheduler at {address}", client.run_on_scheduler(installed))]
    answers = client.run(installed, on_error="ignore")
    workers = ((f"the worker at {worker}", version) for worker, version in answers.items())
    for machine, version in itertools.chain(scheduler, workers):
        if version != __version__:
            has = "cannot import sparselets" if version is None else f"has sparselets {version}"
            raise OSError(f"{machine} {has}; install sparselets {__version__} there")
