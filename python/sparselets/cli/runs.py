"""One run of detect or classify: from its sources to records, pictures and errors."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

from ..io.video import Frame, VideoWriter, read_frames
from ..progress import bar
from ..storage import writing
from . import batch
from .common import complain, describe
from .jobs import Job
from .journal import Writer
from .sources import Pictures, Source


@dataclass
class Run:
    job: Job
    writer: Writer
    pictures: Pictures | None
    scheduler: str | None
    failures: int = 0

    def over(self, sources: Sequence[Source]) -> None:
        # A drawn video cannot be continued.
        done, errors = self.writer.resume(sources, self._is_drawn, mid_video=not self.pictures)
        for error in errors:
            self.report(error)
        skipped = done.frames
        for is_video, group in itertools.groupby(sources[done.sources :], lambda s: s.is_video):
            if not is_video:
                self._images(list(group))
                continue
            for source in group:
                self._video(source, skipped)
                skipped = 0

    def report(self, problem: object) -> None:
        complain(problem)
        self.failures += 1

    def _images(self, sources: Sequence[Source]) -> None:
        job = replace(self.job, picture="png") if self.pictures else self.job
        paths = (source.path for source in sources)
        outcomes = batch.run(job, paths, self.scheduler, job.options.get("zoom", 1))
        with self._bar("Images", len(sources)) as advance:
            for source, (_, outcome) in zip(sources, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    self._end(source, outcome)
                else:
                    self._save_picture(source, outcome.picture)
                    self.writer.write(source, {"image": source.name, **outcome.fields})
                advance()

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
                place = {"image": source.name, "frame": frame.number, "time": round(frame.time, 6)}
                self.writer.write(source, place | outcome.fields, last=False)
                advance()
                yield replace(frame, pixels=outcome.picture)

        with self._bar("Frames", None) as advance:
            self._save_video(source, drawn(advance))
        self._end(source, problems[0] if problems else None)

    def _end(self, source: Source, problem: Exception | None) -> None:
        if problem:
            self.report(problem)
        self.writer.write(source, None, error=describe(problem) if problem else None)

    def _save_picture(self, source: Source, content: bytes) -> None:
        if self.pictures is None:
            return
        path = self.pictures.path(source)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with writing(path):
                path.write_bytes(content)
        except OSError as error:
            self._discard_picture(source, error)

    def _save_video(self, source: Source, frames: Iterator[Frame]) -> None:
        """Takes all the frames, also if they are not to be saved, or cannot be."""
        failure: OSError | None = None
        video = VideoWriter(self.pictures.path(source)) if self.pictures else None
        try:
            for frame in frames:
                if video and not failure:
                    failure = _failure_of(video.write, frame)
        finally:
            unclosed = _failure_of(video.close) if video else None
        if failure := failure or unclosed:
            self._discard_picture(source, failure)

    def _discard_picture(self, source: Source, error: OSError) -> None:
        """Half a picture would pass for a whole one when the run is resumed."""
        assert self.pictures is not None
        self.report(f"cannot save the picture of {source.name}: {describe(error)}")
        with suppress(OSError):
            self.pictures.path(source).unlink()

    def _is_drawn(self, source: Source) -> bool:
        return self.pictures is None or os.path.isfile(self.pictures.path(source))

    def _bar(self, unit: str, total: int | None) -> AbstractContextManager[Callable[[], None]]:
        # A bar would break up rows that go to the same terminal.
        return bar(unit, total) if self.writer.is_file else nullcontext(lambda: None)


def _failure_of(write: Callable[..., None], *arguments: object) -> OSError | None:
    try:
        write(*arguments)
    except OSError as error:
        return error
    return None
