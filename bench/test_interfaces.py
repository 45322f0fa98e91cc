"""The default compressed detector through Python, the command line and C++, on two threads.

The C++ program is examples/embed's `detect`, whose path is in SPARSELETS_CONSUMER.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest
from PIL import Image

import sparselets as sl
from baseline import interleaved


@pytest.mark.parametrize(
    ("width", "height", "copies"), [(320, 240, 100), (1920, 1080, 6), (4000, 3000, 2)]
)
def test_interfaces(work, report, tmp_path, width, height, copies):
    """Each is the time that further images add, so that of starting the program is left out."""
    model, photo, folder = tmp_path / "model.npz", tmp_path / "photo.jpg", tmp_path / "photos"
    work.compressed.save(model)
    Image.fromarray(work.frame(width, height)).save(photo, quality=90)
    Image.new("RGB", (32, 32)).save(tmp_path / "tiny.jpg")
    folder.mkdir()
    for i in range(copies):
        shutil.copyfile(photo, folder / f"{i}.jpg")
    pixels = sl.read_image(photo)
    pixels.tofile(tmp_path / "pixels")

    def run(*command):
        two = os.environ | {"OMP_NUM_THREADS": "2"}
        return subprocess.run(map(str, command), env=two, capture_output=True, check=True).stdout

    def command_line(source, *options):
        return run(sys.executable, "-m", "sparselets", "detect", model, source, "--json", *options)

    def added(work, idle, count):
        busy, start = interleaved(work, idle, rounds=2).min(axis=0)
        return (busy - start) / count

    sl.set_num_threads(2)
    times = {"Python": interleaved(partial(work.compressed.detect, pixels), rounds=3).min()}
    expected = len(work.compressed.detect(pixels))
    for name, options in {"command": (), "with --draw": ("--draw", tmp_path / "drawn")}.items():
        runs = (partial(command_line, s, *options) for s in (folder, tmp_path / "tiny.jpg"))
        times[name] = added(*runs, copies)
    assert len(json.loads(command_line(photo))["detections"]) == expected
    if consumer := os.environ.get("SPARSELETS_CONSUMER"):
        embedded = partial(run, consumer, model, tmp_path / "pixels")
        whole = partial(embedded, height, width, 3 * width)
        times["C++, first call"] = added(whole, partial(embedded, 1, 1, 3), 1)
        assert len(whole().splitlines()) == expected
    report.facts["ms an image, two threads"][f"{width} x {height}"] = ", ".join(
        f"{name} {1000 * took:.0f}" for name, took in times.items()
    )
