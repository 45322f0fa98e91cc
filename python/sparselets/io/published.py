"""Published models by name: downloaded once, checked by SHA-256 and cached."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ..detection.detector import Detector
from ..detection.grammar import Calibration
from .errors import naming
from .matlab import read_matlab

_RELEASE4 = "cenit/voc-release4.01/9b965a2da2a7ccba48e441e751bf096d118bb5b8"
_RELEASE5 = "rbgirshick/voc-dpm/c0b88564bd668bcc6216bbffe96cb061613be768"
_HOST = "https://raw.githubusercontent.com"
_PAUSES = (0.5, 1, 3)  # seconds before each new try
_PASSING_STATUSES = (429, 500, 502, 503, 504)

# Each name's repository and commit. published.txt lists its files, their hashes, and the slope and
# offset of their probabilities, which bench/calibration.py fits.
NAMES = {
    "voc2007": _RELEASE4,
    "inria": _RELEASE4,
    "voc2007-release5": _RELEASE5,
    "inria-release5": _RELEASE5,
    "person-grammar": _RELEASE5,
}


class _Entry(NamedTuple):
    path: str
    digest: str
    calibration: Calibration


def registry(name: str) -> dict[str, str]:
    """SHA-256 by path within the repository."""
    return {entry.path: entry.digest for entry in _entries(name)}


def load(name: str) -> Detector:
    """The models of this name, each with its probabilities."""
    fits = {Path(entry.path).name: entry.calibration for entry in _entries(name)}
    grammars = []
    for path in fetch(name):
        with naming(path):
            grammars.append(replace(read_matlab(path), calibration=fits[path.name]))
    return Detector(grammars)


def _entries(name: str) -> Iterator[_Entry]:
    for line in files(__package__).joinpath("published.txt").read_text().splitlines():
        owner, path, digest, *fit = line.split()
        if owner == name:
            yield _Entry(path, digest, Calibration(*map(float, fit)))


def fetch(name: str) -> list[Path]:
    import pooch

    from ..progress import track

    own = Path(pooch.os_cache("sparselets"))
    folder = Path(os.environ.get("SPARSELETS_CACHE") or own).expanduser() / name
    base = f"{os.environ.get('SPARSELETS_MIRROR', _HOST).rstrip('/')}/{NAMES[name]}"
    hashes = registry(name)
    missing = _missing(folder, hashes)
    if missing and not _prepare(folder):  # a cache that belongs to another user
        folder = own / name
        missing = _missing(folder, hashes)
    for i, source in enumerate(track(missing, f"Downloading {name}")):
        try:
            _download(f"{base}/{source}", hashes[source], folder / Path(source).name)
        except (OSError, ValueError) as error:
            raise OSError(
                f"could not download {base}/{source} ({_cause(error)}). Download "
                f"{', '.join(missing[i:])} from {base}/ and put the files in {folder}"
            ) from error
    return [folder / Path(source).name for source in hashes]


def _missing(folder: Path, hashes: dict[str, str]) -> list[str]:
    import pooch

    def digest(source: str) -> str | None:
        try:
            return pooch.file_hash(str(folder / Path(source).name))
        except OSError:
            return None

    return [source for source in hashes if digest(source) != hashes[source]]


def _prepare(folder: Path) -> bool:
    """Makes the folder, as open to others as the cache is. Says whether it can be written."""
    with suppress(OSError):
        folder.mkdir(parents=True)
        shutil.copymode(folder.parent, folder)
    return os.access(folder, os.W_OK | os.X_OK)


def _download(url: str, digest: str, path: Path) -> None:
    import pooch

    path.unlink(missing_ok=True)
    for pause in (*_PAUSES, None):
        try:
            pooch.retrieve(url, digest, path.name, path.parent)
            break
        except OSError as error:
            if pause is None or not _may_pass(error):
                raise
            time.sleep(pause)
    path.chmod(0o644)  # pooch leaves it private, and the cache may be shared


def _may_pass(error: OSError) -> bool:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError):
        return error.response is not None and error.response.status_code in _PASSING_STATUSES
    return isinstance(error, exceptions.ConnectionError | exceptions.ChunkedEncodingError)


def _cause(error: Exception) -> str:
    if "SHA256" in str(error):
        return "its SHA-256 is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__
