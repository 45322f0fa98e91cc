"""Reading and writing video, through PyAV."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .._typing import Array, PathLike
from ..images.orientation import upright
from ..images.pixels import check_size
from ..runtime import get_num_threads

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .flv .mpg .mpeg .ts .mts .m2ts .3gp .ogv .h264".split()  # noqa: SIM905
)
WRITTEN_SUFFIXES = (".mp4", ".mov", ".mkv")

_USUAL_RATE = 25  # frames a second, where a file states none
_TICKS = 60_000  # a second: the usual rates, NTSC's too, are whole numbers of them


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


def read_frames(path: PathLike) -> Iterator[Frame]:
    """The frames of a video file, one at a time.

    A clip that is damaged or cut short gives the frames that can be read, then a ValueError.
    """
    av = import_av()
    # PyAV 19 opens files whose tags are not UTF-8. Python 3.11's is older and must be told to.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # An absolute path is never taken for an address.
        with av.open(os.path.abspath(path), **lenient) as container:
            yield from _frames(container)
    except av.FFmpegError as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise ValueError(f"{path}: not a video, or damaged or cut short") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


class VideoWriter:
    """Writes frames at their own times, as H.264 where PyAV has it. The first makes the file."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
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

    def close(self) -> None:
        container, self._container = self._container, None
        if container is not None:
            with self._naming(), container:
                container.mux(self._stream.encode(None))

    def _open(self, width: int, height: int, period: float) -> None:
        av = import_av()
        os.makedirs(os.path.dirname(os.path.abspath(self._path)), exist_ok=True)
        self._container = av.open(os.path.abspath(self._path), "w")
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
        except import_av().FFmpegError as error:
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
    start = None
    orientation = 1
    for number, decoded in enumerate(_decode(container, stream, period)):
        clock = number * period if decoded.time is None else decoded.time
        if start is None:
            start, orientation = clock, _orientation(decoded)
        width = round(decoded.width * aspect)
        check_size(decoded.height, width)
        pixels = decoded.to_ndarray(width=width, height=decoded.height, format="rgb24")
        yield Frame(number, clock - start, period, upright(pixels, orientation))
    if start is None:
        raise ValueError("holds no frames")


def _decode(container: Any, stream: Any, period: float) -> Iterator[Any]:
    """Every frame that can be decoded; then an error, if the file should have held more."""
    av = import_av()
    damaged = False
    reached = None
    count = 0
    for packet in _packets(container):
        if packet is not None and packet.is_corrupt:
            damaged = True
            continue
        # The sound counts, as it may outlast the pictures.
        if packet is not None and (tick := packet.dts if packet.pts is None else packet.pts):
            reached = max(reached or 0, float((tick + (packet.duration or 0)) * packet.time_base))
        if packet is None or packet.stream.index == stream.index:
            try:
                frames = stream.codec_context.decode(packet)
            except av.FFmpegError:
                damaged = True
                continue
            for frame in frames:
                frame.time_base = stream.time_base
                damaged |= frame.is_corrupt
                count += 1
                yield frame
    promised = _duration(container, stream, period)
    if reached is not None and reached < promised - max(2 * period, 0.1):
        raise ValueError(f"cut short after {count} frames, at {reached:.2f} s of {promised:.2f}")
    if damaged:
        raise ValueError(f"damaged or cut short; {count} frames could be read")


def _packets(container: Any) -> Iterator[Any]:
    """The packets of all streams, then None, which makes a decoder give what it still holds."""
    with suppress(import_av().InvalidDataError):  # the duration will show what is missing
        yield from (packet for packet in container.demux() if packet.size)
    yield None


def _duration(container: Any, stream: Any, period: float) -> float:
    """Seconds that the header promises."""
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to what is left of it
        return float(stream.frames * stream.time_base) - period
    return (container.duration or 0) / import_av().time_base


def _orientation(frame: Any) -> int:
    """The EXIF orientation that does what the frame's display matrix asks of a player."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1
    xx, xy, _, yx, yy = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    if abs(xy) > abs(xx):
        return (5 if yx > 0 else 6) if xy > 0 else (8 if yx > 0 else 7)
    return (1 if xx > 0 else 2) if yy > 0 else (4 if xx > 0 else 3)
