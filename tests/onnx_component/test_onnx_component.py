"""C++ programs on models that hold a network. The stage `onnx` of .ci/release builds them."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import makers
import sparselets as sl
from sparselets.storage import save_arrays

PROGRAMS = os.environ.get("SPARSELETS_ONNX_PROGRAMS", "")

pytestmark = pytest.mark.skipif(
    not PROGRAMS, reason="SPARSELETS_ONNX_PROGRAMS does not name a build of tests/onnx_component"
)


def discs(seed, count=1):
    rng = np.random.default_rng(seed)
    canvas = Image.fromarray(makers.picture(seed, 112, 128 * count) // 3 + 60)
    corners = rng.uniform(4, 40, (count, 2)) + np.arange(count)[:, None] * [128, 0]
    boxes = np.hstack([corners, corners + rng.uniform(52, 68, (count, 2))])
    for box in boxes:
        ImageDraw.Draw(canvas).ellipse(box.tolist(), "red")
    return np.asarray(canvas), sl.Annotation(boxes, ["disc"] * count)


@pytest.fixture(scope="module")
def detector():
    return sl.train(*zip(*map(discs, range(12)), strict=True), features="mobilenet", report=None)


@pytest.fixture
def program(tmp_path):
    """Runs a program on a model and the left part of a picture, and returns its outcome."""

    def program(name, model, picture, cols=None):
        model.save(tmp_path / "model.npz")
        picture.tofile(tmp_path / "pixels")
        sizes = [len(picture), cols or picture.shape[1]]
        sizes += [picture.strides[0]] if name.startswith("detect") else []
        words = [Path(PROGRAMS, name), tmp_path / "model.npz", tmp_path / "pixels", *sizes]
        return subprocess.run(list(map(str, words)), capture_output=True, encoding="utf-8")

    return program


@pytest.mark.parametrize("count", [2, 12], ids=["whole", "in windows"])
def test_it_detects_what_python_does(program, detector, count):
    picture, cols = discs(50, count)[0], 128 * count - 7
    result, found = program("detect", detector, picture, cols), detector.detect(picture[:, :cols])
    assert (result.returncode, result.stderr) == (0, "")
    rows = np.array([line.split() for line in result.stdout.splitlines()])
    assert len(found) >= count
    assert rows[:, 0].tolist() == found.labels.tolist()
    # The two sides may have different builds of ONNX Runtime, which round differently.
    np.testing.assert_allclose(rows[:, 1].astype(float), found.scores, atol=1e-3)
    np.testing.assert_allclose(rows[:, 2:].astype(float), found.boxes, atol=0.01)


def test_it_takes_several_levels_from_one_pass_as_python_does(program):
    detector = sl.train(*zip(*map(discs, range(8)), strict=True), features="dinov2", report=None)
    picture = discs(50)[0].repeat(4, axis=0).repeat(4, axis=1)
    result, found = program("detect", detector, picture), detector.detect(picture)
    assert (result.returncode, result.stderr) == (0, "")
    best = np.array(result.stdout.splitlines()[0].split()[2:], float)
    np.testing.assert_allclose(best, found.boxes[0], atol=2)  # 8-bit products magnify rounding


# The 8-bit products of dinov2 magnify a difference in rounding.
@pytest.mark.parametrize(("features", "tolerance"), [("mobilenet", 1e-4), ("dinov2", 0.02)])
def test_it_classifies_as_python_does(program, features, tolerance):
    model = sl.SceneClassifier(features=features, image_size=112).fit(*makers.scenes(4))
    picture = makers.scene("rings", 50, 150)[:110]
    result = program("classify", model, picture)
    assert (result.returncode, result.stderr) == (0, "")
    label, *lines = result.stdout.splitlines()
    scores = np.array([line.split("\t")[1] for line in lines], float)
    assert label == model.predict([picture])[0]
    np.testing.assert_allclose(scores, model.class_scores(picture), atol=tolerance)


def test_without_the_component_the_error_names_it(program, detector):
    model = sl.SceneClassifier(features="mobilenet", image_size=64).fit(*makers.scenes(2))
    for name, own in (("detect_without", detector), ("classify_without", model)):
        result = program(name, own, discs(0)[0])
        assert result.returncode == 1
        assert "link sparselets' onnx component" in result.stderr


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("graph", np.uint8([1, 2, 3]), "network is damaged"),
        ("graph", np.float32([1]), "no graph"),
        ("channels", np.int32(3), "channels"),
        ("stride", np.int32(8), "shape"),
    ],
)
def test_a_damaged_network_is_refused(program, detector, name, value, message):
    arrays = detector.to_arrays() | {f"features0.{name}": np.asarray(value)}
    damaged = SimpleNamespace(save=lambda path: save_arrays(path, detector.kind, arrays))
    result = program("detect", damaged, discs(0)[0])
    assert result.returncode == 1
    assert message in result.stderr
