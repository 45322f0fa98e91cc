"""Published models by name: downloaded once, checked by SHA-256 and cached."""

import os
from importlib.resources import files
from pathlib import Path

_RELEASE4 = "cenit/voc-release4.01/9b965a2da2a7ccba48e441e751bf096d118bb5b8"
_RELEASE5 = "rbgirshick/voc-dpm/c0b88564bd668bcc6216bbffe96cb061613be768"
_HOST = "https://raw.githubusercontent.com"

# Each name's repository and commit. published.txt lists its files and their hashes.
NAMES = {
    "voc2007": _RELEASE4,
    "inria": _RELEASE4,
    "voc2007-release5": _RELEASE5,
    "inria-release5": _RELEASE5,
    "person-grammar": _RELEASE5,
}


def registry(name: str) -> dict[str, str]:
    """SHA-256 by path within the repository."""
    rows = (
        line.split()
        for line in files(__package__).joinpath("published.txt").read_text().splitlines()
    )
    return {path: digest for owner, path, digest in rows if owner == name}


def fetch(name: str) -> list[Path]:
    import pooch

    from ..progress import track

    folder = Path(os.environ.get("SPARSELETS_CACHE") or pooch.os_cache("sparselets")) / name
    base = f"{os.environ.get('SPARSELETS_MIRROR', _HOST).rstrip('/')}/{NAMES[name]}"
    hashes = registry(name)
    paths = {source: folder / Path(source).name for source in hashes}
    missing = [
        source
        for source, path in paths.items()
        if not path.is_file() or pooch.file_hash(str(path)) != hashes[source]
    ]
    for i, source in enumerate(track(missing, f"Downloading {name}")):
        try:
            pooch.retrieve(f"{base}/{source}", hashes[source], paths[source].name, folder)
        except (OSError, ValueError) as error:
            cause = "its SHA-256 is wrong" if "SHA256" in str(error) else type(error).__name__
            raise OSError(
                f"could not download {base}/{source} ({cause}). Download "
                f"{', '.join(missing[i:])} from {base}/ and put the files in {folder}"
            ) from error
    return list(paths.values())
