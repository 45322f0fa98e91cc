"""One run of detect or classify: from its sources to records, pictures and errors."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace

from ..io.video import Frame, VideoWriter, read_frames
from ..progress import bar
from ..storage import replacing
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
                    source = self._save_picture(source, outcome.picture)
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


def _failure_of(write: Callable[..., None], *arguments: object) -> OSError | None:
    try:
        write(*arguments)
    except OSError as error:
        return error
    return None
