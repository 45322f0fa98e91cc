"""Runs the Python and `sparselets` commands of the manual, page by page, on small inputs."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch, data):
    """The files that the manual speaks of, and published models in the cache."""
    cache = Path(os.environ["SPARSELETS_CACHE"])
    shutil.copytree(
        data / "models/release4/voc2007", cache / "voc2007", copy_function=shutil.copyfile
    )
    monkeypatch.chdir(tmp_path)
    names = (data / "VOC2007/ImageSets/Main/test.txt").read_text().split()[:3]
    for folder in ("photos", "VOC2007/JPEGImages", "VOC2007/Annotations", "VOC2007/ImageSets/Main"):
        Path(folder).mkdir(parents=True)
    Path("VOC2007/ImageSets/Main/test.txt").write_text("\n".join(names))
    for name in names:
        for path in (f"VOC2007/JPEGImages/{name}.jpg", f"VOC2007/Annotations/{name}.xml"):
            shutil.copyfile(data / path, path)
        Image.open(f"VOC2007/JPEGImages/{name}.jpg").reduce(3).save(f"photos/{name}.jpg")
    shutil.copyfile(f"VOC2007/JPEGImages/{names[0]}.jpg", "photo.jpg")
    shutil.copyfile(data / "dlib/frontal-faces.svm", "faces.svm")
    shutil.copyfile(data / "dlib/trained.svm", "mine.svm")
    shutil.copytree(data / "dlib/faces", "boxes", copy_function=shutil.copyfile)
    Path("boxes").chmod(0o755)
    Path("boxes/testing.xml").unlink()
    lines = []
    for label in ("beach", "forest", "harbor"):
        Path("scenes", label).mkdir(parents=True)
        for path in sorted((data / "UCMerced" / label).iterdir())[:5]:
            shutil.copyfile(path, Path("scenes", label, path.name))
            lines.append(f"{label}/{path.name}")
    Path("Images").symlink_to("scenes")
    Path("TestImages.txt").write_text("\n".join(lines[::5]))
    Path("TrainImages.txt").write_text("\n".join(line for line in lines if line not in lines[::5]))


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
@pytest.mark.parametrize(
    "page",
    [
        p
        for p in PAGES
        if any(kind == "python" or "\nsparselets " in "\n" + text for kind, text in examples(p))
    ],
    ids=lambda page: page.name,
)
def test_examples_run(desk, run, page):
    names = {}
    for kind, text in examples(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), names)
        for line in text.splitlines():
            # Clusters have their own test.
            if kind == "sh" and line.startswith("sparselets ") and "--scheduler" not in line:
                run(*shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
