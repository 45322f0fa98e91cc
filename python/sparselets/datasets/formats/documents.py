"""Text and JSON files, with errors that name the cause."""

import json
import mmap
from pathlib import Path
from typing import Any

from ..._typing import PathLike

_HEAD_BYTES = 4096


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None


def first_lines(file: Path) -> list[str]:
    """Enough to recognise a format by: the start of a file, without blank lines."""
    with open(file, "rb", buffering=0) as stream:
        # Without its zero bytes UTF-16 is recognised too, so that reading it can say what to do.
        text = stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")
    return [line.strip() for line in text.splitlines() if line.strip()]


def mentions(file: Path, *words: bytes) -> bool:
    """Without parsing the file, which may have hundreds of megabytes."""
    if not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return all(text.find(word) >= 0 for word in words)


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not well-formed JSON ({error})") from None


def entries(document: Any, section: str) -> list[dict[str, Any]]:
    found = document.get(section) if isinstance(document, dict) else None
    if not (isinstance(found, list) and all(isinstance(entry, dict) for entry in found)):
        raise ValueError(f'it has no list of "{section}"')
    return found


def field(entry: dict[str, Any], key: str) -> Any:
    if entry.get(key) is None:
        raise ValueError(f'no "{key}" in {json.dumps(entry):.80}')
    return entry[key]
