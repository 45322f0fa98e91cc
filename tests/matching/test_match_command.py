"""`sparselets match`."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import copies
import makers
import sparselets as sl
from sparselets.io.video import Frame, VideoWriter

PART = makers.picture(1, 32, 44)
POSES = [copies.Pose(50.5, 60, 30), copies.Pose(100, 50.25, -100)]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("belt").mkdir()
    Image.fromarray(PART).save("part.png")
    for name, pose in zip("ab", POSES, strict=True):
        Image.fromarray(copies.scene(makers.picture(2), PART, [pose])).save(f"belt/{name}.png")


def test_a_folder_gives_rows_counts_and_pictures(run):
    outputs = ("-o", "out.csv", "--counts", "counts.csv", "--draw", "drawn")
    run("match", "part.png", "--in", "belt", "--angles", "-180,180", *outputs)
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["label"] for row in rows] == ["part", "part"]
    poses = [[float(row[name]) for name in copies.Pose._fields] for row in rows]
    np.testing.assert_allclose(poses, POSES, atol=0.1)
    assert Path("counts.csv").read_text().split() == ["image,part", "belt/a.png,1", "belt/b.png,1"]
    assert len(list(Path("drawn").rglob("*.png"))) == 2


def test_every_name_after_in_is_an_input(run):
    lines = run("match", "part.png", "--in", "belt/a.png", "belt/b.png", "--angles", "0,90").stdout
    first, second = (line.split() for line in lines.splitlines())
    assert first[:2] + first[3::2] == ["belt/a.png", "part", "x", "y", "angle", "scale"]
    np.testing.assert_allclose(np.array(first[4::2], float), POSES[0], atol=0.1)
    assert second == ["belt/b.png", "nothing", "found"]


def test_a_saved_matcher_runs_over_a_video(run):
    pytest.importorskip("av")
    sl.Matcher("part.png", angles=(-180, 180)).save("part.npz")
    video = VideoWriter(Path("belt.mp4"))
    for i, name in enumerate("ab"):
        video.write(Frame(i, i / 10, 0.1, sl.read_image(f"belt/{name}.png")))
    video.finish()
    lines = run("match", "part.npz", "--in", "belt.mp4", "--json").stdout.splitlines()
    angles = [[match["angle"] for match in json.loads(line)["detections"]] for line in lines]
    np.testing.assert_allclose(angles, [[30], [-100]], atol=0.5)
    assert json.loads(run("info", "part.npz", "--json").stdout)["templates"] == ["part"]
    refused = run("match", "part.npz", "--in", "belt", "--angles", "0,9", status=1)
    assert "has its own" in refused.stderr


def test_a_mask_file_leaves_pixels_out(run):
    mask = copies.bracket(32, 44, 14)
    Image.fromarray(mask).save("mask.png")
    Image.fromarray(PART * mask[..., None]).save("spoilt.png")
    words = ("match", "spoilt.png", "--in", "belt/a.png", "--angles", "0,90", "--threshold", 0.95)
    assert "nothing found" in run(*words).stdout
    assert "spoilt" in run(*words, "--mask", "mask.png").stdout


def test_a_small_image_is_named_and_the_rest_is_done(run):
    Image.fromarray(PART[:9, :9]).save("belt/0.png")
    result = run("match", "part.png", "--in", "belt", "--angles", "0,360", status=1)
    assert "0.png: template 'part' of 44 x 32 pixels is larger than the image" in result.stderr
    assert len(result.stdout.splitlines()) == 2


def test_a_range_needs_two_numbers(run):
    assert "comma" in run("match", "part.png", "--in", "belt", "--angles", "360", status=2).stderr
