"""Output that a killed run can take up again.

Beside the output lies a journal: the run's fingerprint, then an entry for each image, frame or
window. A run keeps the longest beginning that it would itself have written, so its output is that
of a fresh run. The journal is removed when the run completes.
"""

import io
import itertools
import json
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..storage import is_stream, writing
from ..text import printable
from .results import Format, Record
from .sources import Source


class Entry(NamedTuple):
    name: str
    stamp: str
    length: int
    """Of the text that it added to the output."""
    checksum: int
    last: bool
    """Whether it ends its source. A video or raster has one for each frame or window before."""
    error: str | None
    counts: str = ""
    """Its row in the table of counts."""
    window: Any = None
    """What was found in a window of a raster."""


class Writer:
    """Writes records to a stream. Nothing is written before the first."""

    def __init__(self, form: Format, name: str | Path, out: BinaryIO | None = None) -> None:
        self._form, self._name, self._out = form, name, out
        self._length = 0
        self._files = ExitStack()

    @property
    def is_file(self) -> bool:
        """Otherwise the records may be on their way to the terminal."""
        with suppress(OSError):
            return self._out is not None and stat.S_ISREG(os.fstat(self._out.fileno()).st_mode)
        return False

    def resume(
        self, sources: Sequence[Source], is_whole: Callable[[Source], bool], mid_video: bool
    ) -> Iterator[Entry]:
        """The entries of a killed run that are kept. Writing goes on after them.

        `is_whole` says whether all else that the run makes of a source is still there.
        """
        return iter(())

    def write(
        self,
        source: Source,
        record: Record | None,
        last: bool = True,
        error: str | None = None,
        counts: str = "",
        window: Any = None,
    ) -> None:
        content = b""
        if record is not None:
            text = self._form.text(record)
            follows = text and self._length > len(self._form.header)
            content = self._put(self._form.separator + text if follows else text)
        written = len(content), zlib.crc32(content)
        self._log(Entry(source.name, source.stamp, *written, last, error, counts, window))

    def finish(self) -> None:
        # Also without records: the reader of a pipe waits for it to be opened and closed.
        self._put(self._form.footer)

    def close(self) -> None:
        with writing(self._name):
            self._files.close()

    def _put(self, text: str) -> bytes:
        text = text if self._length else self._form.header + text
        with writing(self._name):
            out = self._out = self._out or self._open()
            if out.isatty():  # so that a name cannot steer the terminal
                text = "\n".join(map(printable, re.split(r"\r?\n", text)))
            content = text.encode(errors="backslashreplace")
            out.write(content)
            out.flush()
        self._length += len(content)
        return content

    def _open(self) -> BinaryIO:
        return self._files.enter_context(open(self._name, "wb"))

    def _log(self, entry: Entry) -> None:
        pass


class _JournalledWriter(Writer):
    """Writes to a file, which stays as it was until there is a record for it."""

    def __init__(self, form: Format, path: Path, fingerprint: str) -> None:
        super().__init__(form, path)
        self._fingerprint = fingerprint.encode() + b"\n"
        self._journal_path = Path(f"{path}.progress")
        self._journal: BinaryIO | None = None
        self._journal_kept = 0  # bytes
        self._unlogged: list[Entry] = []

    @property
    def is_file(self) -> bool:
        return True

    def resume(
        self, sources: Sequence[Source], is_whole: Callable[[Source], bool], mid_video: bool
    ) -> Iterator[Entry]:
        done = length = kept = 0
        begun = False
        for count, (entry, end) in enumerate(self._entries(), 1):
            source = sources[done] if done < len(sources) else None
            if source is None or (entry.name, entry.stamp) != (source.name, source.stamp):
                break
            unread = entry.error is not None and not begun
            if entry.last and not unread and not is_whole(source):
                break
            done, begun, length = done + entry.last, not entry.last, length + entry.length
            if entry.last or mid_video or entry.window is not None:
                kept, self._length, self._journal_kept = count, length, end
        return (entry for entry, _ in itertools.islice(self._entries(), kept))

    def finish(self) -> None:
        if self._out or self._length:
            super().finish()
            assert self._out is not None
            with writing(self._name):
                os.fsync(self._out.fileno())
        if self._journal or self._journal_kept:
            self.close()
            self._journal_path.unlink(missing_ok=True)

    def _entries(self) -> Iterator[tuple[Entry, int]]:
        """Entries and where each ends, up to the first that is damaged or that the output lacks."""
        if not os.path.exists(self._journal_path):
            return
        # A raster's windows come before there is any output.
        is_begun = os.path.exists(self._name)
        with (
            open(self._journal_path, "rb") as journal,
            open(self._name, "rb") if is_begun else io.BytesIO() as out,
        ):
            first = journal.readline()
            if is_begun and first != self._fingerprint and re.fullmatch(rb"[0-9a-f]{64}\n", first):
                raise ValueError(
                    f"{self._name} is an unfinished run with another model, other inputs or other "
                    f"options; repeat that command to finish it, or delete {self._journal_path} "
                    "to start again"
                )
            for line in journal if first == self._fingerprint else ():
                checksum, _, content = line.partition(b" ")
                if checksum != b"%08x" % zlib.crc32(content):
                    return
                entry = Entry(*json.loads(content))
                if zlib.crc32(out.read(entry.length)) != entry.checksum:
                    return
                yield entry, journal.tell()

    def _open(self) -> BinaryIO:
        self._open_journal()
        return self._cut(self._name, self._length)

    def _open_journal(self) -> None:
        if self._journal is not None:
            return
        with writing(self._journal_path):
            self._journal = self._cut(self._journal_path, self._journal_kept)
            if not self._journal_kept:
                self._journal.write(self._fingerprint)
                self._journal.flush()

    def _cut(self, path: str | Path, length: int) -> BinaryIO:
        file = self._files.enter_context(open(path, "ab"))  # noqa: SIM115
        file.truncate(length)
        return file

    def _log(self, entry: Entry) -> None:
        self._unlogged.append(entry)
        if entry.window is not None:
            self._open_journal()
        if self._journal is None:
            return
        with writing(self._journal_path):
            for content in (json.dumps(entry).encode() + b"\n" for entry in self._unlogged):
                self._journal.write(b"%08x %s" % (zlib.crc32(content), content))
            self._journal.flush()
        self._unlogged.clear()


@contextmanager
def open_results(path: Path | None, form: Format, fingerprint: str) -> Iterator[Writer]:
    """A writer to `path` or to standard output. `fingerprint` is a SHA-256 of the settings."""
    with ExitStack() as stack:
        if path is None:
            writer = Writer(form, "standard output", sys.stdout.buffer)
        elif is_stream(path):
            writer = Writer(form, path)
        else:
            path = path.resolve() if path.is_symlink() else path
            stack.enter_context(locked(path))
            writer = _JournalledWriter(form, path, fingerprint)
        stack.callback(writer.close)
        yield writer
        writer.finish()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuses a second run that would write this file."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(f"{path} is being written by another run") from None
    except OSError as error:
        raise OSError(
            error.errno, f"cannot write in its folder ({error.strerror})", path
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing removes it
            os.unlink(lock.lock_file)
        lock.release()
