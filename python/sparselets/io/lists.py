"""Lists of images: text files, and folders with a subfolder per class."""

from pathlib import Path

from .._typing import PathLike
from ..images import find_images, is_hidden
from .errors import naming


def read_lines(path: PathLike) -> list[str]:
    """The lines that are not blank, trimmed."""
    with naming(path):
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError("not UTF-8 text; save it as UTF-8") from None
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if not lines:
            raise ValueError("the list is empty")
    return lines


def read_class_folders(folder: PathLike) -> tuple[list[Path], list[str]]:
    """Every image below `folder`, labelled with the name of its subfolder."""
    images: list[Path] = []
    labels: list[str] = []
    for subfolder in sorted(Path(folder).iterdir()):
        if subfolder.is_dir() and not is_hidden(subfolder.name):
            found = list(find_images(subfolder))
            if not found:
                raise ValueError(f"{subfolder}: this class folder holds no images")
            images += found
            labels += [subfolder.name] * len(found)
    if not images:
        raise ValueError(f"{folder}: expected a folder of images for each class, found none")
    return images, labels


def read_class_list(folder: PathLike, listing: PathLike) -> tuple[list[Path], list[str]]:
    """Lines of `class/image.jpg` below `folder`, as in MIT-67's lists."""
    labelled = {}
    for line in read_lines(listing):
        relative = Path(line.replace("\\", "/"))
        if relative.is_absolute() or len(relative.parts) < 2 or ".." in relative.parts:
            raise ValueError(f"{listing}: expected class/image, got {line!r}")
        if not Path(folder, relative).is_file():
            raise ValueError(f"{listing}: {line!r} is not in {folder}")
        labelled[Path(folder, relative)] = relative.parts[0]
    return list(labelled), list(labelled.values())
