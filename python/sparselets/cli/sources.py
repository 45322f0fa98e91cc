"""The files that a run reads, and where the picture of each goes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..images.drawings import DRAWN_IMAGE, DRAWN_VIDEO
from ..images.folders import find_images
from ..io import video


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    stamp: str
    """Changes when the file does."""
    is_video: bool = False

    @property
    def path(self) -> Path:
        return Path(self.name)


def list_sources(
    inputs: Sequence[Path], draw: Path | None, outputs: Sequence[Path | None]
) -> tuple[list[Source], list[OSError]]:
    """Each file once, and the errors of folders that could not be listed. None is an output."""
    if not any(os.path.exists(path) for path in inputs):
        inputs[0].stat()  # raises, with the cause
    written = [os.stat(path) for path in outputs if path and os.path.isfile(path)]
    errors: list[OSError] = []
    sources = []
    for path in _files(inputs, draw, errors):
        stamp = ""
        with suppress(OSError):  # reading it will say what is wrong
            status = path.stat()
            if any(os.path.samestat(status, other) for other in written):
                raise ValueError(f"{path} is both an input and an output; choose another output")
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        sources.append(Source(str(path), stamp, video.is_video(path)))
    if errors and not sources:
        raise errors[0]
    if not sources:
        raise ValueError(
            f"no images in {', '.join(map(str, inputs))} (videos are named one by one)"
        )
    return sources, errors


class Pictures:
    """Places each picture below `--draw` as its image is below the inputs' common folder."""

    def __init__(self, draw: Path, inputs: Sequence[Path], sources: Sequence[Source]) -> None:
        self._draw = draw
        self._is_file = draw.suffix.lower() in video.SUFFIXES and not draw.is_dir()
        one_video = len(sources) == 1 and sources[0].is_video
        if self._is_file and not (one_video and draw.suffix.lower() in video.WRITTEN_SUFFIXES):
            kinds = ", ".join(video.WRITTEN_SUFFIXES)
            raise ValueError(f"--draw {draw}: name a folder or, for one video, a file ({kinds})")
        folders = [os.path.abspath(path if os.path.isdir(path) else path.parent) for path in inputs]
        self._root = os.path.commonpath(folders)

    def make_folder(self) -> None:
        folder = self._draw.parent if self._is_file else self._draw
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"--draw: {folder} is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise ValueError(f"--draw: no permission to write in {folder}")

    def path(self, source: Source) -> Path:
        if self._is_file:
            return self._draw
        ending = DRAWN_VIDEO if source.is_video else DRAWN_IMAGE
        return self._draw / (os.path.relpath(source.name, self._root) + ending)


def _files(inputs: Sequence[Path], draw: Path | None, errors: list[OSError]) -> Iterator[Path]:
    real_folder = cache(os.path.realpath)
    seen: set[tuple[str, str]] = set()
    for given in inputs:
        for path in find_images(given, errors.append) if os.path.isdir(given) else [given]:
            folder = real_folder(path.parent)
            # What an earlier run drew is not input.
            drawn = path.name.endswith((DRAWN_IMAGE, DRAWN_VIDEO))
            if draw and drawn and Path(folder).is_relative_to(real_folder(draw)):
                continue
            if (folder, path.name) not in seen:
                seen.add((folder, path.name))
                yield path
