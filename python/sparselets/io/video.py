"""Reading and writing video, through PyAV."""

import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from .._typing import Array, PathLike
from ..images import image_size
from ..images.folders import SUFFIXES as IMAGE_SUFFIXES
from ..images.folders import UNREAD_SUFFIXES
from ..images.orientation import upright
from ..images.pixels import check_size
from ..runtime import get_num_threads
from . import containers

SUFFIXES = frozenset(
    """.mp4 .m4v .mov .qt .3gp .3g2 .f4v .mj2 .mkv .webm .avi .divx .wmv .asf .flv .ogv .mxf .nut
    .mpg .mpeg .m1v .m2v .mpv .vob .ts .mts .m2t .m2ts .dv .dav .rm .rmvb .wtv .y4m .ivf .obu
    .mjpeg .mjpg .h261 .h263 .h264 .264 .avc .h265 .265 .hevc .h266 .266 .vvc""".split()  # noqa: SIM905
)
WRITTEN_SUFFIXES = (".mp4", ".mov", ".mkv")

# FFmpeg also plays text files and single pictures.
_NOT_VIDEO = ("tty", "bin", "adf", "idf", "image2", "_pipe")
_USUAL_RATE = 25  # frames a second, where a file states none
_TICKS = 60_000  # a second: the usual rates, NTSC's too, are whole numbers of them
_UNKNOWN_COUNT = 1 << 30  # of frames, in an AVI that was written to a pipe


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a video."""

    number: int
    """Counts from 0."""
    time: float
    """Seconds from the start."""
    period: float
    """Seconds between frames at the clip's nominal rate."""
    pixels: Array
    """Uint8 (H, W, 3) RGB, as a player shows it: upright, with square pixels."""


def is_video(path: PathLike) -> bool:
    """By the suffix or, where that is unknown, by whether FFmpeg finds moving pictures inside."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in SUFFIXES:
        return True
    if suffix in IMAGE_SUFFIXES or suffix in UNREAD_SUFFIXES or not os.path.isfile(path):
        return False
    with suppress(OSError, ValueError):
        image_size(path)
        return False
    with suppress(OSError, ValueError), _opened(path) as container:
        return bool(container.streams.video) and not container.format.name.endswith(_NOT_VIDEO)
    return False


def read_frames(path: PathLike) -> Iterator[Frame]:
    """The frames of a video file, one at a time.

    A clip that is damaged or cut short gives the frames that can be read, then a ValueError.
    """
    with _opened(path) as container:
        yield from _frames(container)


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    av = import_av()
    # PyAV 19 opens files whose tags are not UTF-8. Python 3.11's is older and must be told to.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # An absolute path is never taken for an address.
        with av.open(os.path.abspath(path), **lenient) as container:
            yield container
    except av.FFmpegError as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise ValueError(f"{path}: not a video, or damaged or cut short") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class VideoWriter:
    """Writes frames at their own times, as H.264 where PyAV has it.

    They go to a hidden file, which `finish` puts in the place of any previous video.
    """

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._target = Path(os.path.realpath(path))
        # Always the same name, so that a run clears away what a killed one left.
        self._partial = self._target.with_name(f".{self._target.stem}.part{Path(path).suffix}")
        self._container: Any = None
        self._stream: Any = None
        self._last_tick = -1

    def write(self, frame: Frame) -> None:
        rows, cols = frame.pixels.shape[:2]
        # Players need colour at half resolution, and so even sides.
        padding = ((0, rows % 2), (0, cols % 2), (0, 0))
        pixels = np.pad(frame.pixels, padding, "edge") if rows % 2 or cols % 2 else frame.pixels
        picture = import_av().VideoFrame.from_ndarray(pixels, format="rgb24")
        picture.pts = self._last_tick = max(round(frame.time * _TICKS), self._last_tick + 1)
        picture.time_base = Fraction(1, _TICKS)
        with self._naming():
            if self._container is None:
                self._open(picture.width, picture.height, frame.period)
            self._container.mux(self._stream.encode(picture))

    def finish(self) -> None:
        if self._container is None:
            return
        with self._naming():
            self._container.mux(self._stream.encode(None))
            self._container.close()
            if self._target.is_file():
                shutil.copymode(self._target, self._partial)
            os.replace(self._partial, self._target)

    def close(self) -> None:
        """Discards the frames, unless `finish` has saved them."""
        if self._container is not None:
            with suppress(OSError), self._naming():
                self._container.close()
            self._partial.unlink(missing_ok=True)

    def _open(self, width: int, height: int, period: float) -> None:
        av = import_av()
        self._partial.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(self._partial), "w")
        self._stream = self._container.add_stream(
            "libx264" if "libx264" in av.codecs_available else "mpeg4",
            rate=Fraction(1 / period).limit_denominator(1001),
            options={"preset": "veryfast", "crf": "20", "colorspace": "smpte170m"},
        )
        codec = self._stream.codec_context
        codec.width, codec.height = width, height
        codec.pix_fmt = "yuv420p"
        codec.time_base = Fraction(1, _TICKS)
        codec.thread_count = get_num_threads()

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, import_av().FFmpegError) as error:
            raise OSError(error.errno, error.strerror, os.fspath(self._path)) from error


def import_av() -> Any:
    try:
        import av
    except ImportError:
        raise ValueError("video needs PyAV; install sparselets with its 'video' extra") from None
    return av


def _frames(container: Any) -> Iterator[Frame]:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise ValueError("holds no video that can be decoded")
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = get_num_threads()
    period = 1 / float(stream.guessed_rate or stream.average_rate or _USUAL_RATE)
    aspect = stream.sample_aspect_ratio or 1
    time = start = 0.0
    number, orientation = -1, 1
    for number, decoded in enumerate(_decode(container, stream, period)):
        clock = start + time + period if decoded.time is None else decoded.time
        if number == 0:
            start, orientation = clock, _orientation(decoded)
        elif clock - start <= time:  # the clock starts again where recordings were joined
            start = clock - (time + (period if clock - start < time else 1 / _TICKS))
        time = clock - start
        width = round(decoded.width * aspect)
        check_size(decoded.height, width)
        pixels = decoded.to_ndarray(width=width, height=decoded.height, format="rgb24")
        yield Frame(number, time, period, upright(pixels, orientation))
    if number < 0:
        raise ValueError("holds no frames")


def _decode(container: Any, stream: Any, period: float) -> Iterator[Any]:
    """Every frame that can be decoded; then an error, if the file should have held more."""
    av = import_av()
    kind, damaged = container.format.name, False
    reached = None
    count = first = last = 0
    # AVI has a time for each place in the file, but frames are stored out of their order.
    slots: deque[int] = deque()
    for packet in _packets(container):
        if packet is not None and packet.is_corrupt:
            damaged = True
            continue
        if packet is not None and (end := _end(packet, stream)) is not None:
            reached = max(reached or 0, end)
        if packet is None or packet.stream.index == stream.index:
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                damaged = True
                continue
            if packet is not None and packet.pos:
                first, last = first or packet.pos, packet.pos
            if packet is not None and kind == "avi":
                slots.append(packet.dts)
            for frame in frames:
                frame.pts = slots.popleft() if slots else frame.pts
                frame.time_base = stream.time_base
                damaged |= frame.is_corrupt
                count += 1
                yield frame
    is_file = os.path.isfile(container.name)
    damaged |= is_file and not containers.is_intact(container.name, kind, range(first, last))
    # Matroska's structure shows a cut, and its stated length may be that of its subtitles.
    if reached is not None and not (is_file and "matroska" in kind):
        promised = _duration(container, stream, period)
        if reached < promised - max(2 * period, 0.1):
            raise ValueError(
                f"cut short after {count} frames, at {reached:.2f} s of {promised:.2f}"
            )
    if damaged:
        raise ValueError(f"damaged or cut short; {count} frames could be read")


def _end(packet: Any, video: Any) -> float | None:
    """The second at which a packet ends, if it counts towards the length in the header."""
    tick = packet.dts if packet.pts is None else packet.pts
    # Where the pictures have no length of their own, the file's includes its subtitles.
    counts = packet.stream.type in ("video", "audio") or not video.duration
    if tick is None or not counts:
        return None
    return float((tick + (packet.duration or 0)) * packet.time_base)


def _packets(container: Any) -> Iterator[Any]:
    """The packets of all streams, then None, which makes a decoder give what it still holds."""
    with suppress(import_av().InvalidDataError):  # the duration will show what is missing
        yield from (packet for packet in container.demux() if packet.size)
    yield None


def _duration(container: Any, stream: Any, period: float) -> float:
    """Seconds that the header promises."""
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to what is left of it
        count = 0 if stream.frames == _UNKNOWN_COUNT else stream.frames
        return float(count * stream.time_base) - period
    whole = (container.duration or 0) / import_av().time_base
    return min(whole, float(stream.duration * stream.time_base)) if stream.duration else whole


def _orientation(frame: Any) -> int:
    """The EXIF orientation that does what the frame's display matrix asks of a player."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1
    xx, xy, _, yx, yy = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    if abs(xy) > abs(xx):
        return (5 if yx > 0 else 6) if xy > 0 else (8 if yx > 0 else 7)
    return (1 if xx > 0 else 2) if yy > 0 else (4 if xx > 0 else 3)
