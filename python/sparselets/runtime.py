"""Threads and the kernel set."""

import platform
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from . import _core
from ._version import __version__

T = TypeVar("T")
R = TypeVar("R")


def set_num_threads(count: int | None) -> None:
    """Use at most `count` threads, whatever OMP_NUM_THREADS says. None restores the default."""
    if count is not None and count < 1:
        raise ValueError(f"the thread count must be at least 1, got {count}")
    _core.set_num_threads(count or 0)


def get_num_threads() -> int:
    """Threads that the next call will use, within the affinity mask and any CPU quota."""
    return _core.num_threads()


def config() -> dict[str, str]:
    return {
        "version": __version__,
        "platform": f"{platform.system()} {platform.machine()}",
        "compiler": _core.COMPILER,
        "kernel set": _core.kernel_set(),
        "available kernel sets": ", ".join(_core.kernel_sets()),
        "threads": str(get_num_threads()),
    }


def show_config() -> None:
    """Print the build, the kernel set in use and the thread count."""
    for name, value in config().items():
        print(f"{name}: {value}")


def serial_blas() -> AbstractContextManager[object]:
    """For training, which threads over fixed chunks: BLAS's own sums depend on its thread count."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, user_api="blas")


def thread_map(
    work: Callable[[T], R],
    items: Iterable[T],
    alone: Callable[[T], bool] = lambda _: False,
    stopped: threading.Event | None = None,
) -> Iterator[R]:
    """Lazily map `work` in order, one item to a thread, which beats sharing out each item.

    An item for which `alone` holds is too large to run beside others, and gets every thread.
    `stopped` is set when no more results are wanted, so that long work can end early.
    """
    threads = get_num_threads()
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, initializer=_core.set_serial, initargs=(True,))
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            single = alone(item)
            while pending and (single or len(pending) >= 3 * threads):
                yield pending.popleft().result()
            if single:
                yield work(item)
            else:
                pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        if stopped:
            stopped.set()
        pool.shutdown(cancel_futures=True)
