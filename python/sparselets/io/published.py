"""Published models by name: downloaded once, checked by SHA-256 and cached."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ..detection.detector import Detector
from ..detection.grammar import Calibration
from ..progress import track
from .errors import naming
from .matlab import read_matlab

_RELEASE4 = "cenit/voc-release4.01/9b965a2da2a7ccba48e441e751bf096d118bb5b8"
_RELEASE5 = "rbgirshick/voc-dpm/c0b88564bd668bcc6216bbffe96cb061613be768"
_HOST = "https://raw.githubusercontent.com"
_RETRIES = 2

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

    own = Path(pooch.os_cache("sparselets"))
    folder = Path(os.environ.get("SPARSELETS_CACHE") or own).expanduser() / name
    base = f"{os.environ.get('SPARSELETS_MIRROR', _HOST).rstrip('/')}/{NAMES[name]}"
    hashes = registry(name)
    missing = _missing(folder, hashes)
    if missing and not _prepare(folder):  # a cache that belongs to another user
        folder = own / name
        missing = _missing(folder, hashes)
    cache = pooch.Pooch(
        folder,
        base,
        registry={Path(source).name: hashes[source] for source in missing},
        urls={Path(source).name: f"{base}/{source}" for source in missing},
        retry_if_failed=_RETRIES,
    )
    for i, source in enumerate(track(missing, f"Downloading {name}")):
        path = folder / Path(source).name
        try:
            path.unlink(missing_ok=True)
            cache.fetch(path.name)
            path.chmod(0o644)  # pooch leaves it private, and the cache may be shared
        except (OSError, ValueError) as error:
            raise OSError(
                f"could not download {base}/{source} ({_cause(error)}). Download "
                f"{', '.join(missing[i:])} from {base}/ and put the files in {folder}"
            ) from error
    return [folder / Path(source).name for source in hashes]


def _missing(folder: Path, hashes: dict[str, str]) -> list[str]:
    def digest(source: str) -> str | None:
        with suppress(OSError):
            return hashlib.sha256((folder / Path(source).name).read_bytes()).hexdigest()
        return None

    return [source for source in hashes if digest(source) != hashes[source]]


def _prepare(folder: Path) -> bool:
    """Makes the folder, as open to others as the cache is. Says whether it can be written."""
    with suppress(OSError):
        folder.mkdir(parents=True)
        shutil.copymode(folder.parent, folder)
    return os.access(folder, os.W_OK | os.X_OK)


def _cause(error: Exception) -> str:
    if "SHA256" in str(error):
        return "its SHA-256 is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", None) or type(error).__name__
