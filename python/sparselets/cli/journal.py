"""Output that a killed run can take up again.

Beside the output lies a journal: the run's fingerprint, then a line for each finished image with
the output's length after it. The journal is removed when the run completes.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .results import Format, Record


class Writer:
    def __init__(
        self, form: Format, out: BinaryIO | None = None, journal: BinaryIO | None = None
    ) -> None:
        """Writes to `out`, or to standard output."""
        self.form, self.out, self.journal = form, out, journal
        self.done: set[str] = set()
        """Absolute paths that an earlier run finished."""
        self.started = False

    def put(self, text: str) -> None:
        if self.out is None:
            sys.stdout.write(text.encode(errors="backslashreplace").decode())
            sys.stdout.flush()
        else:
            self.out.write(text.encode(errors="backslashreplace"))
            self.out.flush()

    def write(self, record: Record) -> None:
        if text := self.form.text(record):
            self.put(self.form.separator * self.started + text)
            self.started = True
        if self.out and self.journal:
            entry = [self.out.tell(), os.path.abspath(record["image"])]
            self.journal.write(json.dumps(entry).encode() + b"\n")


@contextmanager
def open_results(path: Path | None, form: Format, fingerprint: str) -> Iterator[Writer]:
    """A writer to `path`, which resumes an unfinished run with the same fingerprint."""
    if path is None:
        writer = Writer(form)
        writer.put(form.header)
        yield writer
        writer.put(form.footer)
        return
    journal_path = path.with_name(path.name + ".progress")
    with open(journal_path, "a+b", buffering=0) as journal:
        done, length, kept = _recover(journal_path, path, fingerprint)
        journal.truncate(kept)
        if not kept:
            journal.write(fingerprint.encode() + b"\n")
        with open(path, "r+b" if done else "wb") as out:
            out.truncate(length)
            out.seek(length)
            writer = Writer(form, out, journal)
            writer.done, writer.started = done, length > len(form.header)
            if not done:
                writer.put(form.header)
            yield writer
            writer.put(form.footer)
            os.fsync(out.fileno())
    journal_path.unlink()


def _recover(journal_path: Path, path: Path, fingerprint: str) -> tuple[set[str], int, int]:
    """The finished images, and how much of the output and the journal they account for."""
    done: set[str] = set()
    length = 0
    with open(journal_path, "rb") as journal:
        first = journal.readline()
        if not first.endswith(b"\n") or not path.is_file():
            return done, 0, 0
        if first.strip() != fingerprint.encode():
            raise ValueError(
                f"{path} is an unfinished run with another model or other options; repeat that "
                f"command to finish it, or delete {journal_path} to start again"
            )
        kept, available = len(first), path.stat().st_size
        for line in journal:
            if not line.endswith(b"\n"):
                break
            end, image = json.loads(line)
            if end > available:
                break
            done.add(image)
            length, kept = end, kept + len(line)
    return done, length, kept
