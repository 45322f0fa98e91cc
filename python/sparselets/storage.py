"""Saved models: one uncompressed .npz of plain arrays, described in docs/formats.md."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from . import _core
from ._typing import Array, Arrays, PathLike

# Other programs' models. `load` would misread a saved model under one of these.
FOREIGN_SUFFIXES = frozenset({".mat", ".xml", ".svm", ".dat"})
_PARTIAL = ".partial"


class Model:
    """Something that is wholly described by named arrays."""

    kind: ClassVar[str]

    def to_arrays(self) -> Arrays:
        raise NotImplementedError

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the model to `path`. A previous file stays intact unless this succeeds."""
        save_arrays(path, self.kind, self.to_arrays())


def save_arrays(path: PathLike, kind: str, own: Arrays) -> None:
    check_suffix(path)
    arrays: dict[str, Any] = {
        "format_version": np.array(_core.FORMAT_VERSION, np.int32),
        "kind": encode_text([kind]),
        **own,
    }
    if sum(array.nbytes + 512 for array in arrays.values()) > _core.MAX_MODEL_BYTES:
        raise ValueError(f"a saved model is limited to {_core.MAX_MODEL_BYTES >> 30} GiB")
    with replacing(path) as file:
        np.savez(file, **arrays)


def check_suffix(path: PathLike) -> None:
    """Refuses to write under the suffix of another program's model, also through a link."""
    for name in (path, os.path.realpath(path)):
        if (suffix := Path(name).suffix.lower()) in FOREIGN_SUFFIXES:
            raise ValueError(
                f"cannot write {path}: {suffix} files are read as another program's models; "
                "choose another suffix, such as .npz for a model"
            )


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe or a device, which can be written but not replaced or read back."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Names `path` in errors of the system, which for a full disk would name no file."""
    try:
        yield
    except OSError as error:
        named = error.filename and not str(error.filename).endswith(_PARTIAL)
        if named or error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is complete and on disk."""
    if is_stream(path):
        with writing(path), open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    partial = target.with_name(f".{secrets.token_hex(8)}{_PARTIAL}")
    try:
        with writing(path):
            with open(partial, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, partial)
            os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def encode_text(texts: Iterable[str]) -> Array:
    return np.array([text.encode(errors="surrogateescape") for text in texts], dtype=bytes)


def decode_text(array: Array) -> list[str]:
    if array.dtype.kind != "S" or array.ndim != 1:
        raise ValueError("a list of names has the wrong type or shape")
    return [item.decode(errors="surrogateescape") for item in array]


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def under_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) :]: a for name, a in arrays.items() if name.startswith(prefix)}
