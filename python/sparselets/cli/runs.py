"""One run of detect or classify: from its sources to records, pictures and errors."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from .. import drawing
from ..detection.results import Detections
from ..detection.windows import Columns, WindowedScan
from ..images.drawings import encode_drawing
from ..images.raster import Raster, needs_windows, open_dataset
from ..io.errors import naming
from ..io.video import Frame, VideoWriter, read_frames
from ..progress import bar
from ..storage import replacing
from . import batch
from .common import complain, describe
from .counts import Counts
from .jobs import SIDE, Detect, Job
from .journal import Writer
from .results import Record
from .sources import Pictures, Source


@dataclass
class Run:
    job: Job
    writer: Writer
    pictures: Pictures | None
    scheduler: str | None
    counts: Counts | None = None
    failures: int = 0

    def over(self, sources: Sequence[Source]) -> None:
        done, skipped, windows = self._replay(sources)
        for kind, group in itertools.groupby(sources[done:], self._kind):
            if kind == "image":
                self._images(list(group))
                continue
            for source in group:
                if kind == "video":
                    self._video(source, skipped)
                else:
                    self._raster(source, windows)
                skipped, windows = 0, []
        if self.counts:
            self.counts.save()

    def report(self, problem: object) -> None:
        complain(problem)
        self.failures += 1

    def _replay(self, sources: Sequence[Source]) -> tuple[int, int, list[Columns]]:
        """Repeats a killed run's errors and counts.

        Returns the number of sources that are done, and the frames or windows done of the next.
        """
        done = frames = 0
        windows: list[Columns] = []
        # A drawn video cannot be continued.
        for entry in self.writer.resume(sources, self._is_drawn, mid_video=not self.pictures):
            if entry.error:
                self.report(entry.error)
            if self.counts:
                self.counts.add(entry.counts)
            if entry.last:
                done, frames, windows = done + 1, 0, []
            elif entry.window is None:
                frames += 1
            else:
                windows.append(entry.window)
        return done, frames, windows

    def _kind(self, source: Source) -> str:
        if source.is_video:
            return "video"
        return "raster" if isinstance(self.job, Detect) and needs_windows(source.path) else "image"

    def _write(self, source: Source, fields: Record, last: bool = True) -> None:
        record = {"image": source.name, **fields}
        row = self.counts.row(record) if self.counts else ""
        self.writer.write(source, record, last, counts=row)
        if self.counts:
            self.counts.add(row)

    def _images(self, sources: Sequence[Source]) -> None:
        job = replace(self.job, picture="png") if self.pictures else self.job
        paths = (source.path for source in sources)
        outcomes = batch.run(job, paths, self.scheduler, job.options.get("zoom", 1))
        with self._bar("Images", len(sources)) as advance:
            for source, (_, outcome) in zip(sources, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    self._end(source, outcome)
                else:
                    self._write(self._save_picture(source, outcome.picture), outcome.fields)
                advance()

    def _raster(self, source: Source, done: list[Columns]) -> None:
        try:
            with naming(source.path), open_dataset(source.path) as dataset:
                raster = Raster(dataset)
                scan = WindowedScan(self.job.model, self.job.options, raster)
                with self._bar("Windows", len(scan.windows) - len(done)) as advance:
                    for window in scan.windows[len(done) :]:
                        done.append(scan.detect(window))
                        self.writer.write(source, None, last=False, window=done[-1])
                        advance()
                found = scan.join(done)
                picture = _overview(raster, found) if self.pictures else b""
        except MemoryError:
            self._end(source, ValueError(f"{source.name}: too large for the memory that is free"))
        except ValueError as error:
            self._end(source, error)
        else:
            self._write(self._save_picture(source, picture), self.job.fields(found))

    def _video(self, source: Source, skipped: int) -> None:
        problems: list[Exception] = []

        def frames() -> Iterator[Frame]:
            # Caught here, so that the frames under way are still finished.
            try:
                yield from itertools.islice(read_frames(source.path), skipped, None)
            except (OSError, ValueError) as error:
                problems.append(error)

        def drawn(advance: Callable[[], None]) -> Iterator[Frame]:
            job = replace(self.job, picture="frame") if self.pictures else self.job
            for frame, outcome in batch.run_frames(job, frames(), source.path, self.scheduler):
                if isinstance(outcome, Exception):
                    problems.insert(0, outcome)
                    return
                place = {"frame": frame.number, "time": round(frame.time, 6)}
                self._write(source, place | outcome.fields, last=False)
                advance()
                yield replace(frame, pixels=outcome.picture)

        with self._bar("Frames", None) as advance:
            saved = self._save_video(source, drawn(advance))
        self._end(saved, problems[0] if problems else None)

    def _end(self, source: Source, problem: Exception | None) -> None:
        if problem:
            self.report(problem)
        self.writer.write(source, None, error=describe(problem) if problem else None)

    def _save_picture(self, source: Source, content: bytes) -> Source:
        """Returns the source as the journal should know it."""
        if self.pictures is None:
            return source
        path = self.pictures.path(source)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(content)
        except OSError as error:
            return self._unsaved(source, error)
        return source

    def _save_video(self, source: Source, frames: Iterator[Frame]) -> Source:
        """As `_save_picture`. Takes all the frames, also if they are not saved."""
        if self.pictures is None:
            deque(frames, maxlen=0)
            return source
        failure: OSError | None = None
        with closing(VideoWriter(self.pictures.path(source))) as video:
            for frame in frames:
                failure = failure or _failure_of(video.write, frame)
            failure = failure or _failure_of(video.finish)
        return self._unsaved(source, failure) if failure else source

    def _unsaved(self, source: Source, error: OSError) -> Source:
        """With another stamp, so that a resumed run does not take an older picture for this one."""
        self.report(f"cannot save the picture of {source.name}: {describe(error)}")
        return replace(source, stamp="unsaved")

    def _is_drawn(self, source: Source) -> bool:
        return self.pictures is None or os.path.isfile(self.pictures.path(source))

    def _bar(self, unit: str, total: int | None) -> AbstractContextManager[Callable[[], None]]:
        # A bar would break up rows that go to the same terminal.
        return bar(unit, total) if self.writer.is_file else nullcontext(lambda: None)


def _overview(raster: Raster, found: Detections) -> bytes:
    longest = max(raster.rows, raster.cols)
    reduction = -(-longest // drawing.drawn_side(longest, found.boxes))
    pixels, _ = raster.read(raster.area, reduction)
    picture = drawing.detections(pixels, found, side=SIDE, reduction=reduction)
    return encode_drawing(np.asarray(picture))


def _failure_of(write: Callable[..., None], *arguments: object) -> OSError | None:
    try:
        write(*arguments)
    except OSError as error:
        return error
    return None
