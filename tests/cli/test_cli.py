import csv
import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from photos import photographs
from sparselets.detection.grammar import Calibration


@pytest.fixture
def model(tmp_path, detector):
    detector.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@contextmanager
def running(*words):
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("gave up waiting")


def test_every_format_holds_the_same_detections(tmp_path, run, model, detector):
    folder = photographs(tmp_path / "in", 2)
    boxes = np.concatenate([found.boxes for found in detector.detect_many(folder)])
    for suffix in ("jsonl", "csv", "json"):
        assert run("detect", model, folder, "-o", tmp_path / f"out.{suffix}").stdout == ""
    lines = (tmp_path / "out.jsonl").read_text()
    assert run("detect", model, folder, "--json").stdout == lines
    assert len(run("detect", model, folder).stdout.splitlines()) == len(boxes)
    coco = json.loads((tmp_path / "out.json").read_text())
    assert {(item["image_id"], item["category_id"]) for item in coco} == {(0, 1), (1, 1)}
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    for written in (
        [item["box"] for line in lines.splitlines() for item in json.loads(line)["detections"]],
        [[float(row[name]) for name in ("x1", "y1", "x2", "y2")] for row in rows],
        [[x, y, x + w, y + h] for x, y, w, h in (item["bbox"] for item in coco)],
    ):
        np.testing.assert_allclose(written, boxes, atol=2e-3)
    assert not list(tmp_path.glob("*.progress"))


def test_a_bad_image_is_reported_and_the_rest_done(tmp_path, run, model):
    folder = photographs(tmp_path / "in", 3)
    (folder / "0001.png").write_bytes((folder / "0001.png").read_bytes()[:999])
    result = run("detect", model, folder, tmp_path / "absent.jpg", "--json", status=1)
    assert [json.loads(line)["image"][-8:] for line in result.stdout.splitlines()] == [
        "0000.png",
        "0002.png",
    ]
    assert "0001.png" in result.stderr
    assert "absent.jpg" in result.stderr


def test_names_stay_text(tmp_path, run, monkeypatch):
    name = '=1+1,"[red]$\\x$\x1b[2J'
    sl.Detector([makers.star(name=name)]).save(tmp_path / "model.npz")
    monkeypatch.chdir(tmp_path)
    Image.fromarray(makers.picture()).save("@é.png")
    rows = list(
        csv.reader(
            run(
                "detect", "model.npz", "@é.png", "--format", "csv", "--draw", "out"
            ).stdout.splitlines()
        )
    )
    assert rows[1][:2] == ["'@é.png", f"'{name}"]
    for text in (run("detect", "model.npz", "@é.png").stdout, run("info", "model.npz").stdout):
        assert "[red]$\\x$\\x1b[2J" in text


def test_drawings_do_not_clash_or_become_input(tmp_path, run, model):
    (tmp_path / "in").mkdir()
    for name in "ab":
        photographs(tmp_path / "in" / name, 1)
    for _ in range(2):
        result = run("detect", model, tmp_path / "in", "--json", "--draw", tmp_path / "in/drawn")
        assert len(result.stdout.splitlines()) == len(list(tmp_path.glob("in/drawn/*/*.png"))) == 2


def test_errors_are_one_line_and_lose_nothing(tmp_path, run, model):
    folder = photographs(tmp_path / "in", 1)
    (tmp_path / "old.csv").write_text("precious")
    for words in (
        ("detect", tmp_path / "absent.npz", folder, "-o", tmp_path / "old.csv"),
        ("detect", model, folder, "--min-size", 9, "--max-size", 1, "-o", tmp_path / "old.csv"),
        ("detect", model, tmp_path / "absent", "-o", tmp_path / "old.csv"),
        ("detect", model, folder, "-o", model),
        ("detect", model, folder, "--json", "-o", folder / "0000.png"),
        ("classify", model, folder),
        ("evaluate", model, folder),
        ("compress", model, "--images", folder, "--atoms", 99, "-o", tmp_path / "old.csv"),
    ):
        assert len(run(*words, status=1).stderr.splitlines()) == 1
    assert (tmp_path / "old.csv").read_text() == "precious"
    assert sl.read_image(folder / "0000.png").shape == (120, 150, 3)


def test_compress_compare_and_info(tmp_path, run, model):
    folder, fast = photographs(tmp_path / "in", 4), tmp_path / "fast.npz"
    assert "too few" in run("compress", model, "--images", folder, "-o", fast).stderr
    run("compress", model, "--images", folder, "-o", fast, "--atoms", 6, "--sparsity", 0.5)
    facts = json.loads(run("info", fast, "--json").stdout)
    assert (facts["classes"], facts["rescores"], facts["banks"][0]["atoms"]) == (["blob"], True, 6)
    result = json.loads(run("compare", model, fast, "--images", folder, "--json").stdout)
    assert result["images"] == 4
    assert result["agreement"] > 0.9


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "json"])
def test_a_killed_run_resumes(tmp_path, run, model, suffix):
    folder = photographs(tmp_path / "in", 300)
    whole, resumed = tmp_path / f"whole.{suffix}", tmp_path / f"resumed.{suffix}"
    journal = tmp_path / f"resumed.{suffix}.progress"
    run("detect", model, folder, "-o", whole)
    with running("sparselets", "--threads", 1, "detect", model, folder, "-o", resumed):
        wait_for(lambda: journal.exists() and journal.stat().st_size > 500)
    for path in (resumed, journal):
        path.write_bytes(path.read_bytes() + b"[half a lin")
    assert (
        "unfinished"
        in run("detect", model, folder, "-o", resumed, "--threshold", 0, status=1).stderr
    )
    run("detect", model, folder, "-o", resumed)
    assert resumed.read_bytes() == whole.read_bytes()


def test_classes_zoom_threshold_and_optional_columns(tmp_path, run):
    turning = makers.star(1, "ship", calibration=Calibration(2, -1))
    turning.components[1].angle = 45
    both = sl.Detector([makers.star(), turning])
    both.save(tmp_path / "both.npz")
    image = photographs(tmp_path / "in", 1) / "0000.png"
    words = ["detect", tmp_path / "both.npz", image, "--zoom", 1.5, "--threshold", "recall"]
    expected = both.select(["ship"]).detect(image, "recall", zoom=1.5).to_dict()
    lines = run(*words, "--classes", "Ship,", "--format", "csv").stdout.splitlines()
    assert lines[0] == "image,label,score,x1,y1,x2,y2,probability,angle"
    coco = json.loads(run(*words, "--classes", "ship", "--format", "coco").stdout)
    jsonl = json.loads(run(*words, "--classes", "ship", "--json").stdout)["detections"]
    for rows in (list(csv.DictReader(lines)), coco, jsonl):
        for name in ("score", "probability", "angle"):
            assert [float(row[name]) for row in rows] == pytest.approx(expected[name], abs=1e-5)
    assert {row["category_id"] for row in coco} == {2}
    assert "  angle 45.0" in run(*words, "--classes", "blob, ship").stdout
    assert run(*words, "--classes", "blob", "--format", "csv").stdout.split()[0].endswith("y2")
    assert "no class 'cat'" in run(*words, "--classes", "cat", status=1).stderr


def test_no_command_writes_over_its_input_or_under_a_foreign_suffix(tmp_path, run, model, detector):
    folder = photographs(tmp_path / "in", 1)
    (tmp_path / "link.jsonl").symlink_to(model)
    (tmp_path / "twin.jsonl").hardlink_to(folder / "0000.png")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    compress = ["compress", model, "--images", folder, "-o"]
    for words, cause in (
        ([*compress, model], "also an input"),
        ([*compress, folder / "0000.png"], "among the inputs"),
        ([*compress, tmp_path / "fast.MAT"], ".mat files"),
        (["train-scenes", folder, "-o", tmp_path / "a.svm"], ".svm files"),
        (["detect", model, folder, "-o", tmp_path / "link.jsonl"], "also an input"),
        (["detect", model, folder, "-o", tmp_path / "twin.jsonl"], "both an input and"),
        (["detect", model, folder, "--json", "-o", tmp_path / "new.npz"], ".npz file"),
    ):
        assert cause in run(*words, status=1).stderr
    with pytest.raises(ValueError, match=r"\.xml files"):
        detector.save(tmp_path / "a.xml")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_cluster_that_loses_a_worker_gives_the_local_output(
    tmp_path, run, model, detector, classifier
):
    distributed = pytest.importorskip("distributed")
    folder = photographs(tmp_path / "in", 200)
    (folder / "0150.png").write_text("broken")
    voc = makers.voc_folder(tmp_path / "voc", detector)
    classifier.save(tmp_path / "scenes.npz")
    local, remote, contact = (
        tmp_path / "local.jsonl",
        tmp_path / "remote.jsonl",
        tmp_path / "scheduler.json",
    )
    run("detect", model, folder, "-o", local, status=1)
    loopback = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    with ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", "--port", 0, *loopback))
        worker = [
            "dask",
            "worker",
            "--nthreads",
            1,
            "--no-nanny",
            "--local-directory",
            tmp_path,
            *loopback,
        ]
        workers = [stack.enter_context(running(*worker)) for _ in range(2)]
        with distributed.Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            cluster = ["--scheduler", client.scheduler.address]
        with running("sparselets", "detect", model, folder, "-o", remote, *cluster) as command:
            wait_for(lambda: remote.exists() and remote.stat().st_size > 20_000)
            workers[0].kill()
            assert remote.stat().st_size < local.stat().st_size
            assert command.wait(timeout=120) == 1
        assert remote.read_bytes() == local.read_bytes()
        for words in (
            ("evaluate", model, voc),
            ("classify", tmp_path / "scenes.npz", voc / "JPEGImages"),
        ):
            assert run(*words, *cluster).stdout == run(*words).stdout
