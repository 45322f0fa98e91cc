"""Checks the structure of MKV, WebM, AVI, FLV and MPEG-TS files.

In these, FFmpeg skips from damage to the next frame without an error. The gap in time that this
leaves proves nothing, since screen recordings have such gaps too. But in a sound file, each piece
starts where the one before it ends.
"""

import os
import re
from collections.abc import Callable
from typing import BinaryIO

from .._typing import PathLike

# The kinds of Matroska's elements (RFC 9559).
_SEGMENT, _CLUSTER, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_BLOCKS = {0xA1, 0xA3}
_SKIPPED = {
    *(0x1A45DFA3, 0xEC, 0xBF),  # the file's header, padding and checksums
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xAF),  # a cluster's other children
    *(0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4, 0x75A2, 0x8E, 0xC8),  # a block group's
}
_UNKNOWN_LENGTH = 0xFFFFFFFF  # in an AVI that was written to a pipe
_FLV_HEADER = 13  # bytes
_FLV_TAG = re.compile(rb"(?s)[\x08\x09\x12](?P<length>...)....\0\0\0")  # sound, pictures or data
_TS_PACKETS = (188, 192, 204)  # bytes
_TS_MARK = b"G"  # in one place of every packet


def is_intact(path: PathLike, kind: str, frames: range) -> bool:
    """`kind` is FFmpeg's name for the format; a file in one that is not checked passes.

    `frames` runs from the first frame's place in the file to the last one's. Recorders may keep
    other data before and after those.
    """
    with open(path, "rb") as file:
        return kind not in _CHECKS or _CHECKS[kind](file, frames)


def _avi(file: BinaryIO, frames: range) -> bool:
    """A chunk is a name, a length and its content. The frames are chunks within three kinds."""
    end = os.fstat(file.fileno()).st_size
    while (start := file.tell()) < frames.stop:
        head = file.read(12)
        length = int.from_bytes(head[4:8], "little")
        if not re.match(rb"[\w ]{4}", head) or (start + length > end and length != _UNKNOWN_LENGTH):
            return False
        if not re.match(rb"(?s)RIFF|LIST....(movi|rec )", head):
            file.seek(start + 8 + length + length % 2)
    return True


def _flv(file: BinaryIO, frames: range) -> bool:
    """A tag is 11 bytes of header, its content, and 4 bytes that writers fill in many ways."""
    file.seek(_FLV_HEADER)
    while file.tell() <= frames.stop:
        if not (head := _FLV_TAG.match(file.read(11))):
            return False
        file.seek(int.from_bytes(head["length"]) + 4, os.SEEK_CUR)
    return True


def _transport_stream(file: BinaryIO, frames: range) -> bool:
    """FFmpeg itself notices whole packets that are missing, by their numbers."""

    def is_marked(size: int) -> bool:
        file.seek(frames.start + 4 * (size == 192))  # Blu-ray's packets begin with a time
        while (left := frames.stop - file.tell()) > 0:
            if file.read(min(left, 4096 * size))[::size].strip(_TS_MARK):
                return False
        return True

    return any(map(is_marked, _TS_PACKETS))


def _matroska(file: BinaryIO, _frames: range) -> bool:
    """Every element is checked, down to the blocks that hold frames."""
    end = os.fstat(file.fileno()).st_size
    while file.tell() < end:
        kind, _ = _number(file)
        coded, marker = _number(file)
        length = coded - marker
        if not marker:
            return False
        if length == marker - 1 and kind in (_SEGMENT, _CLUSTER):
            continue  # a live recording does not know their lengths
        stop = file.tell() + length
        if stop > end:
            return False
        if kind == _SEGMENT:
            end = stop
        elif kind in _SKIPPED or (kind in _BLOCKS and _number(file)[0]):  # its track
            file.seek(stop)
        elif kind not in (_CLUSTER, _BLOCK_GROUP):
            return False
    return True


def _number(file: BinaryIO) -> tuple[int, int]:
    """A number of variable length, and the bit in it that marks the length; zeros if invalid."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return 0, 0
    more = 8 - first[0].bit_length()
    rest = file.read(more)
    return (int.from_bytes(first + rest), 1 << 7 * (more + 1)) if len(rest) == more else (0, 0)


_CHECKS: dict[str, Callable[[BinaryIO, range], bool]] = {
    "avi": _avi,
    "flv": _flv,
    "matroska,webm": _matroska,
    "mpegts": _transport_stream,
}
