"""Checks the structure of an MKV or WebM file (RFC 9559).

FFmpeg skips from damage to the next cluster of frames without an error. The gap in time that this
leaves proves nothing, since screen recordings have such gaps too.
"""

import os
from typing import BinaryIO

from .._typing import PathLike

_SEGMENT, _CLUSTER, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA0
_BLOCKS = {0xA1, 0xA3}
_SKIPPED = {
    *(0x1A45DFA3, 0xEC, 0xBF),  # the file's header, padding and checksums
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xAF),  # a cluster's other children
    *(0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4, 0x75A2, 0x8E, 0xC8),  # a block group's
}


def is_intact(path: PathLike) -> bool:
    """Whether each element, down to the blocks that hold frames, starts where the last ends."""
    end = os.path.getsize(path)
    with open(path, "rb") as file:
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
