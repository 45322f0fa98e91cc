"""Progress bars on standard error. They show in a terminal and nowhere else."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_display = threading.Lock()


@contextmanager
def bar(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields a function that advances the bar. A bar within another is not shown."""
    if not (sys.stderr and sys.stderr.isatty() and _display.acquire(blocking=False)):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    try:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True, soft_wrap=True)  # messages above the bar stay one line
        # Results that are piped elsewhere must not be drawn above the bar.
        redirect = sys.stdout.isatty()
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=redirect
        ) as display:
            task = display.add_task(description, total=total)
            yield lambda: display.advance(task)
    finally:
        _display.release()


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    with bar(description, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance()
