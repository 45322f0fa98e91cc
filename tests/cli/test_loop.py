"""Train, label more images with the detector, and train again."""

import csv
import json
import shlex

import numpy as np
import pytest
from PIL import Image, ImageDraw

import makers
import sparselets as sl
from photos import photographs


def rings(seed, count, faint=False):
    """A picture of dark rings on a noisy ground, and their boxes. The last may be half a ring."""
    rng = np.random.default_rng(seed)
    picture = Image.fromarray(rng.integers(140, 200, (150, 220, 3), np.uint8))
    boxes = []
    for slot in rng.permutation(6)[:count]:
        x, y = np.array([slot % 3, slot // 3]) * 72 + rng.integers(6, 24, 2)
        side = rng.integers(38, 46)
        boxes.append([int(value) for value in (x, y, x + side, y + side)])
        end = 220 if faint and len(boxes) == count else 360
        ImageDraw.Draw(picture).arc(boxes[-1], 0, end, (40, 30, 30), 6)
    return np.asarray(picture), sl.Annotation(boxes, "ring")


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_train_on_two_images_label_more_train_on_both_and_count(tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sl.write_dataset("first", *zip(rings(0, 5), rings(1, 5), strict=True), "voc")
    counts = {"photos": [3, 4, 0, 2], "new": [1, 0, 6]}
    for folder, numbers in counts.items():
        (tmp_path / folder).mkdir()
        for i, count in enumerate(numbers):
            pixels, _ = rings([len(folder), i], count, faint=(folder, i) == ("photos", 3))
            Image.fromarray(pixels).save(f"{folder}/{i}.png")
    run("train", "first", "--features", "hog", "-o", "one.npz")
    said = run("label", "one.npz", "photos", "-o", "more", "--format", "yolo").stdout
    review = table(tmp_path / "more/review.csv")
    assert review[0]["image"] == said.splitlines()[3].split()[0] == "images/3.png"
    assert [len(truth) for truth in sl.read_dataset("more")[1]][:3] == [3, 4, 0]
    for path in ("more/images/3.png", "more/labels/3.txt"):  # as a person would set it aside
        (tmp_path / path).unlink()
    result = run("train", "first", "more", "--features", "hog", "-o", "two.npz")
    assert "Read first: VOC XML" in result.stderr
    assert "Read more: YOLO text" in result.stderr
    assert "count error" in result.stdout
    run("detect", "two.npz", "new", "--counts", "counts.csv")
    assert [int(row["ring"]) for row in table(tmp_path / "counts.csv")] == counts["new"]


@pytest.mark.parametrize("form", ["yolo", "voc", "coco"])
def test_label_writes_what_detect_finds_and_never_overwrites(tmp_path, run, form):
    detector = sl.Detector([makers.star(name="../=a")])
    detector.save(tmp_path / "model.npz")
    folder = photographs(tmp_path / "in", 3)
    expected = list(detector.detect_many(folder, zoom=1.2))
    (folder / "bad.png").write_text("broken")
    Image.new("RGB", (90, 90)).save(folder / "0000.png.result.png")
    words = ["label", tmp_path / "model.npz", folder, "-o", tmp_path / "set", "--format", form]
    result = run(*words, "--zoom", 1.2, "--json", status=1)
    assert "bad.png" in result.stderr
    assert json.loads(result.stdout)["boxes"] == sum(map(len, expected)) > 0
    for truth, found in zip(sl.read_dataset(tmp_path / "set")[1], expected, strict=True):
        assert truth.labels.tolist() == found.labels.tolist()
        np.testing.assert_allclose(truth.boxes, found.boxes, atol=0.01)
    assert "never overwritten" in run(*words, status=1).stderr


def test_demo_leaves_files_on_which_its_next_commands_work(tmp_path, run):
    (tmp_path / "my demo").mkdir()
    result = json.loads(run("demo", "--json", "-o", tmp_path / "my demo.png").stdout)
    assert result["mean_ap"] > 90
    assert Image.open(result["picture"]).width > 500
    assert result["folder"] == str(tmp_path / "my demo-2")
    count, label, train, evaluate = (shlex.split(command)[1:] for command in result["commands"])
    run(*count)
    assert [row["nut"] for row in table(tmp_path / "my demo-2/counts.csv")] == ["4"] * 4
    run(*label)
    # Training has its own tests, so the first model stands in for the second.
    assert [len(sl.read_dataset(folder)[0]) for folder in train[1:3]] == [3, 4]
    (tmp_path / "my demo-2/model.npz").rename(train[-1])
    assert json.loads(run(*evaluate, "--json").stdout)["mean_ap"] == result["mean_ap"]
