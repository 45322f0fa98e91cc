"""Runs the manual's Python and `sparselets` commands, page by page, and compiles its C++.

SPARSELETS_MANUAL names another copy of README.md and docs/ to try, such as a released one.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import desk
from sparselets.io import published

ROOT = Path(__file__).parent.parent
MANUAL = Path(os.environ.get("SPARSELETS_MANUAL", ROOT))
PAGES = [MANUAL / "README.md", *sorted(MANUAL.glob("docs/*.md"))]

# What a C++ example may take as given. Its pixels are bytes or floats.
CPP_CONTEXT = """
#include <cstdio>
#include <iostream>
#include <sparselets/detector.hpp>
struct { template <class T> operator const T*() const { return nullptr; } } pixels;
int rows, cols, row_stride;
namespace cv {
struct Mat { unsigned char* data; int rows, cols; std::size_t step; };
Mat imread(const char*);
}
"""


def blocks(page, languages):
    return re.findall(rf"```({languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def steps(page):
    """Its Python blocks and `sparselets` commands in order. Clusters have their own test."""
    for language, text in blocks(page, "python|sh"):
        if language == "python":
            yield language, text
            continue
        for line in text.replace("\\\n", "").splitlines():
            if line.startswith("sparselets ") and "--scheduler" not in line:
                yield language, line


def pages_with(examples):
    pages = [page for page in PAGES if any(examples(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    desk.furnish(folder)
    return folder, desk.published_models(folder / "cache/voc2007", published.registry("voc2007"))


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
@pages_with(steps)
def test_examples_run(furnished, tmp_path, monkeypatch, request, run, page):
    if any(re.search("mobilenet|dinov2", text) for _, text in steps(page)):
        request.getfixturevalue("weights")
    folder, hashes = furnished
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "desk"))
    monkeypatch.setenv("SPARSELETS_CACHE", str(folder / "cache"))
    monkeypatch.setattr(published, "registry", {"voc2007": hashes}.__getitem__)
    names = {}
    for language, text in steps(page):
        if language == "python":
            exec(compile(text, str(page), "exec"), names)
        else:
            run(*shlex.split(text, comments=True)[1:])


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pages_with(lambda page: blocks(page, "cpp"))
def test_cpp_examples_compile(page):
    parts = re.split(
        r"^(#include .*)", "".join(text for _, text in blocks(page, "cpp")), flags=re.M
    )
    program = "\n".join([CPP_CONTEXT, *parts[1::2], "int main() {", *parts[::2], "}"])
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/cpp/include", "-xc++", "-"]
    result = subprocess.run(command, input=program, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


def prose(page):
    return "".join(page.read_text(encoding="utf-8").split("```")[::2])


def anchors(page):
    """Its headings, as GitHub names them in links."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_there(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose(page))
    assert [link for link in links if not is_there(*link)] == []
