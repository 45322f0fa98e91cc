"""Long runs: resuming, locks, failures, COCO's ids and clusters."""

import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import sparselets as sl
from photos import photographs
from sparselets.cli import jobs, journal, results
from sparselets.cli.coco import Coco

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and devices")
DETECT = ("--threads", 1, "detect", "model.npz", "in")
OUT = Path("out.json")


@pytest.fixture(autouse=True)
def _desk(tmp_path, monkeypatch, detector):
    monkeypatch.chdir(tmp_path)
    detector.save("model.npz")
    photographs(Path("in"), 6)


@pytest.fixture
def scans(monkeypatch):
    """Counts the scans. An exception put under a number is raised in place of that scan."""
    planned, analyse = {"count": 0}, jobs.Detect.analyse

    def counted(self, pixels):
        if len(pixels) > 1:
            planned["count"] += 1
            if error := planned.pop(planned["count"], None):
                raise error
        return analyse(self, pixels)

    monkeypatch.setattr(jobs.Detect, "analyse", counted)
    return planned


def test_the_command_starts_without_the_slow_readers():
    script = "import sys, sparselets.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "sparselets.cli.jobs" in loaded
    assert not {"av", "imagecodecs", "rasterio", "tifffile"} & set(loaded)


def spoil(name, offset):
    content = bytearray(Path(name).read_bytes())
    content[offset] ^= 1
    Path(name).write_bytes(content)


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda: None, 2),
        (lambda: shutil.copy2("in/0000.png", "in/0002.png"), 4),
        (lambda: shutil.copy("in/0000.png", "in/0001b.png"), 5),
        (lambda: os.remove("in/0001.png"), 4),
        (lambda: os.remove("drawn/0003.png.result.png"), 3),
        (lambda: spoil(OUT, -9), 3),
        (lambda: spoil("out.json.progress", -9), 3),
        (lambda: Path("out.json.progress").write_bytes(bytes(99)), 6),
        (OUT.unlink, 6),
    ],
)
def test_a_resumed_run_equals_a_fresh_one_and_repeats_little(run, scans, change, left):
    scans[5] = KeyboardInterrupt
    run(*DETECT, "-o", OUT, "--draw", "drawn", status=1)
    change()
    scans["count"] = 0
    run(*DETECT, "-o", OUT, "--draw", "drawn")
    assert scans["count"] == left
    assert OUT.read_text() == run(*DETECT, "--format", "coco").stdout
    assert sorted(os.listdir()) == ["drawn", "in", "model.npz", "out.json"]


def test_a_resumed_run_repeats_its_errors_and_refuses_other_settings(run, scans):
    Path("in/0000.png").write_text("broken")
    scans[4] = KeyboardInterrupt
    run(*DETECT, "-o", OUT, status=1)
    for other in (["--draw", "drawn"], ["--zoom", 2], ["in/0001.png"]):
        assert "unfinished run" in run(*DETECT, *other, "-o", OUT, status=1).stderr
    assert "0000.png: not an image" in run(*DETECT, "-o", OUT, status=1).stderr
    assert scans["count"] == 6
    assert OUT.read_text() == run(*DETECT, "--format", "coco", status=1).stdout


def test_counts_have_a_row_for_every_image_and_keep_names_as_text(run, detector):
    (blob,) = detector.grammars
    names = ["=1+1", "image", "a,b"]
    never = replace(blob, name=names[2], threshold=1e9)
    sl.Detector([*(replace(blob, name=name) for name in names[:2]), never]).save("model.npz")
    Image.new("RGB", (9, 9)).save("in/empty.png")
    run(*DETECT, "--counts", "counts.csv")
    header, *rows = csv.reader(Path("counts.csv").read_text().splitlines())
    assert header == ["image", "'=1+1", "image (class)", "a,b"]
    counts = {str(path): str(len(detector.detect(path))) for path in sorted(Path("in").iterdir())}
    assert rows == [[path, count, count, "0"] for path, count in counts.items()]
    assert rows[0][1] != "0" == rows[-1][1]


def test_counts_resume_and_the_previous_table_stays_until_then(run, scans):
    table = Path("counts.csv")
    run(*DETECT, "--counts", table)
    whole = table.read_text()
    table.write_text("precious")
    scans["count"], scans[5] = 0, KeyboardInterrupt
    run(*DETECT, "-o", OUT, "--counts", table, status=1)
    assert "unfinished run" in run(*DETECT, "-o", OUT, status=1).stderr
    run("detect", "model.npz", "model.npz", "--counts", table, status=1)
    assert table.read_text() == "precious"
    run(*DETECT, "-o", OUT, "--counts", table)
    assert (table.read_text(), scans["count"]) == (whole, 7)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(OUT, "two files"), ("model.npz", "an input"), ("in/0000.png", "inputs"), ("a.png", ".png")],
)
def test_counts_never_replace_another_file(run, name, cause):
    assert cause in run(*DETECT, "-o", OUT, "--counts", name, status=1).stderr


def test_a_run_without_a_result_leaves_the_output_alone(run):
    OUT.write_text("precious")
    Path("bad.jpg").touch()
    assert "is a file" in run(*DETECT, "-o", OUT, "--draw", "bad.jpg", status=1).stderr
    assert "bad.jpg" in run("detect", "model.npz", "bad.jpg", "-o", OUT, status=1).stderr
    with journal.open_results(OUT, results.Format(), ""):
        assert "another run" in run(*DETECT, "-o", OUT, status=1).stderr
    assert OUT.read_text() == "precious"
    assert sorted(os.listdir()) == ["bad.jpg", "in", "model.npz", "out.json"]


def test_failures_are_named_and_the_rest_is_done(run, scans, monkeypatch):
    def listdir(path, real=os.listdir):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "listdir", listdir)
    Path("in/locked").mkdir()
    Path("drawn/0003.png.result.png").mkdir(parents=True)
    scans[2] = MemoryError
    result = run(*DETECT, "./in/0000.png", "--json", "--draw", "drawn", status=1)
    assert len(result.stdout.splitlines()) == 5
    assert Image.open("drawn/0005.png.result.png").size == (480, 384)
    for cause in ("locked: Permission", "0001.png: too large", "picture of in/0003.png", "3 of 7"):
        assert cause in result.stderr


@linux
def test_pipes_and_full_disks(run, detector):
    os.mkfifo("pipe.csv")
    reader = os.open("pipe.csv", os.O_RDONLY | os.O_NONBLOCK)
    run("detect", "model.npz", "in/0000.png", "-o", "pipe.csv")
    assert os.read(reader, 1 << 16).startswith(b"image,label")
    os.close(reader)
    assert "/dev/full: No space" in run(*DETECT, "--json", "-o", "/dev/full", status=1).stderr
    with pytest.raises(OSError, match="/dev/full"):
        detector.save("/dev/full")


def test_coco_ids_without_annotations():
    form = Coco.standard(
        ["a/1.jpg", "b.jpg"], ["tvmonitor", "Car", "blob", "person#2", "toothbrush"]
    )
    assert form.categories == {
        "tvmonitor": 72,
        "Car": 3,
        "blob": 91,
        "person#2": 1,
        "toothbrush": 90,
    }
    assert form.images == {"a/1.jpg": 1}
    assert Coco.standard(["a/1.jpg", "b/01.png"], ["blob"]).images == {}


def test_coco_output_scores_against_its_annotation_file(run, detector):
    coco = pytest.importorskip("pycocotools.coco")
    from pycocotools.cocoeval import COCOeval

    names = {70: "in/0000.png", 8: "in/sub/0000.png"}
    os.renames("in/0001.png", names[8])
    truth = {
        "info": {},
        "images": [{"id": i, "file_name": name[3:]} for i, name in names.items()],
        "categories": [{"id": 1, "name": "other"}, {"id": 5, "name": "Blob"}],
        "annotations": [],
    }
    for i, name in names.items():
        for x1, y1, x2, y2 in detector.detect(name).boxes.tolist():
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": 999, "iscrowd": 0, "category_id": 5}
            truth["annotations"].append({"id": len(truth["annotations"]) + 1, "image_id": i, **box})
    Path("truth.json").write_text(json.dumps(truth))
    errors = run(*DETECT, "--annotations", "truth.json", "-o", OUT, status=1).stderr
    assert "0002.png: not among the images of truth.json" in errors
    labels = coco.COCO("truth.json")
    scoring = COCOeval(labels, labels.loadRes(str(OUT)), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)
    Path("truth.json").write_text("[]")
    assert "not a COCO" in run(*DETECT, "--annotations", "truth.json", status=1).stderr


def test_a_cluster_without_workers_or_with_another_version(run, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("sparselets.cluster._FIRST_WORKER_SECONDS", 0.2)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, **loopback
    ) as cluster:
        words = (*DETECT, "--scheduler", cluster.scheduler_address)
        assert "has no workers" in run(*words, status=1).stderr
        cluster.scale(1)
        cluster.wait_for_workers(1)
        assert run(*words).stdout == run(*DETECT).stdout
        monkeypatch.setattr("sparselets.cluster.__version__", "9")
        assert "install sparselets 9 there" in run(*words, status=1).stderr
