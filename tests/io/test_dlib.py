import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
import twins
from dlib_files import DlibDetector, integers, matrix, reals
from sparselets import _core
from sparselets.features import Features, PyramidSpec
from sparselets.io.dlib import parse_detector

SETTINGS = [
    DlibDetector(),
    DlibDetector(rows=5, cols=8, cell=4, border=0, max_levels=3, overlap=0.0),
    DlibDetector(rows=7, cols=7, cell=5, border=2, windows=1, min_rows=1, min_cols=1, covered=0.4),
    DlibDetector(rows=2, cols=3, cell=11, border=0, overlap=0.5, covered=1.0),
]
SHAPE_PREDICTOR = integers(1) + matrix(np.ones(136))
NETWORK = integers(1, 10) + b"loss_mmod_" + integers(2, 1)


def picture(seed=0, rows=75, cols=101):
    """With a flat region, where truncation makes noise, and few levels, where colours tie."""
    image = makers.picture(seed, rows, cols) // 8 * 8
    image[rows // 3 : rows // 2] = (255, 201, 77)
    return image


def detector_of(made, name="thing"):
    return sl.Detector([parse_detector(made.content(), name)])


def assert_found(found, boxes, scores):
    np.testing.assert_array_equal(found.boxes, boxes)
    np.testing.assert_allclose(found.scores, scores, atol=1e-4)


def run_dlib(detector, image, upsamplings, threshold=0.0):
    rectangles, scores, _ = detector.run(image, upsamplings, threshold)
    boxes = [(r.left(), r.top(), r.right() + 1, r.bottom() + 1) for r in rectangles]
    return np.reshape(boxes, (-1, 4)), scores


@pytest.mark.parametrize("shape", [(75, 101), (64, 64), (20, 611), (131, 23)])
@pytest.mark.parametrize("cell", [3, 8])
def test_levels_equal_their_twins(kernel_set, shape, cell):
    image = picture(1, *shape)
    levels = PyramidSpec(Features.DLIB_HOG, cell, min_rows=16, min_cols=20).levels(image)
    expected = [
        twins.hog(i, cell, dlib=True) for i in DlibDetector(min_rows=16, min_cols=20).images(image)
    ]
    expected = [level for level in expected if level.size]
    for level, twin in zip(levels, expected, strict=True):
        np.testing.assert_allclose(level, twin, atol=1e-5)
    np.testing.assert_allclose(levels.scales, (5 / 6) ** np.arange(len(levels)))


@pytest.mark.parametrize("made", SETTINGS)
@pytest.mark.parametrize("upsamplings", [0, 1, 2])
def test_detections_equal_their_twins(made, upsamplings):
    image = picture(2, 90 >> upsamplings, 123 >> upsamplings)
    boxes, scores = made.detect(image, upsamplings)
    assert len(boxes) > 1
    assert_found(detector_of(made).detect(image, zoom=2**upsamplings), boxes, scores)
    assert_found(detector_of(replace(made, upsamplings=upsamplings)).detect(image), boxes, scores)


@pytest.mark.parametrize("made", SETTINGS)
def test_detections_equal_dlibs(tmp_path, made):
    dlib = pytest.importorskip("dlib")
    theirs = dlib.fhog_object_detector(str(made.save(tmp_path / "made.svm")))
    theirs.save(str(tmp_path / "theirs.svm"))
    ours = sl.load(tmp_path / "theirs.svm")
    for seed in range(6):
        image, upsamplings = picture(seed, 40 + 13 * seed, 131 - 11 * seed), seed % 3
        assert_found(ours.detect(image, zoom=2**upsamplings), *run_dlib(theirs, image, upsamplings))


@pytest.mark.parametrize("name", ["frontal-faces.svm", "trained.svm"])
def test_real_detectors_give_dlibs_boxes(kernel_set, data, name):
    detector = sl.load(data / "dlib" / name)
    for image, rows in json.loads((data / "dlib/reference.json").read_text())[name].items():
        found = detector.detect(data / "dlib/faces" / image)
        assert (found.boxes - [0, 0, 1, 1]).tolist() == [row[:4] for row in rows]
        if name == "frontal-faces.svm":
            np.testing.assert_allclose(found.scores, [row[4] for row in rows], atol=1e-4)


@pytest.mark.parametrize("zoom", [0.4, 0.9, 1.5, 3])
def test_any_zoom_finds_the_same_faces(data, zoom):
    detector = sl.load(data / "dlib/frontal-faces.svm")
    image = Image.open(data / "dlib/faces/2008_002506.jpg")
    expected = detector.detect(image).boxes / zoom
    scaled = image.resize([round(side / zoom) for side in image.size])
    boxes = detector.detect(scaled, zoom=zoom).boxes
    assert len(boxes) == len(expected) == 3
    assert np.abs(boxes[:, None] - expected).max(axis=2).min(axis=0).max() < 14 / zoom


def test_sizes_are_those_of_the_boxes():
    detector, image = detector_of(SETTINGS[0]), picture(3, 150, 200)
    boxes = detector.detect(image, min_size=30, max_size=45).boxes
    sizes = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    assert 29 <= sizes.min() < sizes.max() <= 52


@pytest.mark.parametrize("zoom", [0.3, 1, 2, 2.7])
def test_threads_and_the_memory_budget_change_nothing(monkeypatch, zoom):
    detector = detector_of(SETTINGS[1 if zoom < 1 else 0])
    image = picture(4, int(420 / zoom), int(150 / zoom))
    sl.set_num_threads(1)
    expected = detector.detect(image, zoom=zoom)
    assert len(expected) > 3
    for threads, budget in [(2, _core.PYRAMID_BYTES), (2, 0), (1, 300_000)]:
        sl.set_num_threads(threads)
        monkeypatch.setattr(_core, "PYRAMID_BYTES", budget)
        found = detector.detect(image, zoom=zoom)
        np.testing.assert_equal((found.boxes, found.scores), (expected.boxes, expected.scores))


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (19, 19), (20, 20), (21, 40_000)])
@pytest.mark.parametrize("zoom", [1 / 16, 1, 1.3, 2])
def test_tiny_and_thin_images(shape, zoom):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    found = detector_of(SETTINGS[0]).detect(image[::-1], -100, zoom=zoom)
    assert (len(found) > 0) == (min(shape) * zoom >= 20)


def test_detectors_give_together_what_they_give_alone(detector):
    made = [
        DlibDetector(min_rows=70, min_cols=10),
        DlibDetector(rows=8, cols=4, min_rows=10, min_cols=25, seed=1),
        DlibDetector(max_levels=2, seed=2),
        DlibDetector(upsamplings=1, seed=3),
    ]
    alone = [detector_of(item, str(i)) for i, item in enumerate(made)] + [detector]
    image = picture(5, 110, 130)
    together = sl.Detector([one.grammars[0] for one in alone]).detect(image)
    for one in alone:
        own = together.labels == one.classes[0]
        assert_found(one.detect(image), together.boxes[own], together.scores[own])


def test_saving_keeps_the_detections(tmp_path):
    detector = detector_of(DlibDetector(upsamplings=1))
    detector.save(tmp_path / "saved.npz")
    expected = detector.detect(picture())
    for again in (sl.load(tmp_path / "saved.npz"), pickle.loads(pickle.dumps(detector))):
        assert_found(again.detect(picture()), expected.boxes, expected.scores)


def test_older_files_and_loaded_features():
    made = DlibDetector(windows=1)
    expected = detector_of(made).detect(picture())
    level = integers(31, 31) + matrix(np.ones((3, 2))) * 31
    for other in (replace(made, version=1), replace(made, features=integers(5, 2) + level * 2)):
        assert_found(detector_of(other).detect(picture()), expected.boxes, expected.scores)


def test_files_are_known_by_their_content(tmp_path, run):
    names = ["a.svm", "b.dat", "c", "d.mat", "e.npz", "f.xml"]
    paths = [DlibDetector().save(tmp_path / name) for name in names]
    (tmp_path / "landmarks.dat").write_bytes(SHAPE_PREDICTOR)
    (tmp_path / "network.dat").write_bytes(NETWORK)
    Image.fromarray(picture()).save(tmp_path / "photo.png")
    assert sl.load(tmp_path).classes == sl.load(paths).classes == list("abcdef")
    result = run("detect", paths[2], tmp_path / "photo.png")
    assert result.stdout.count(" c ") == len(sl.load(paths[2]).detect(picture())) > 0


GOOD = DlibDetector(windows=1).content()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHAPE_PREDICTOR, "a dlib shape predictor"),
        (integers(1) + matrix(np.ones(400)), "a dlib shape predictor"),
        (NETWORK, "a dlib neural network"),
        (integers(1, 13) + b"loss_metric_2", "a dlib neural network"),
        (matrix(np.ones(3)), "another kind of dlib file"),
        (integers(3) + GOOD[2:], "another kind of dlib file"),
        (GOOD[:4], "cut short"),
        (GOOD[:-1], "cut short"),
        (GOOD + GOOD, "something else follows"),
        (GOOD[:-30] + bytes(30), "does not begin a number"),
        (GOOD.removesuffix(reals([0.3])) + integers(0, 32002), "NaN"),
        (GOOD.replace(integers(930), integers(960), 1), "other features"),
        (GOOD.replace(integers(-931, -1), integers(-(2**60), -1), 1), "cut short"),
        (DlibDetector(cell=1).content(), "cell size is 1; the limits are 2 and 64"),
        (DlibDetector(rows=257, cols=3, windows=1).content(), "height in cells is 257"),
        (DlibDetector(upsamplings=5).content(), "upsamplings is 5"),
        (DlibDetector(overlap=1.5).content(), "overlap limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_and_damaged_files_are_named(tmp_path, content, message):
    (tmp_path / "model.dat").write_bytes(content)
    with pytest.raises(ValueError, match=f"model.dat: .*{message}"):
        sl.load(tmp_path / "model.dat")


def test_a_folder_does_not_skip_a_damaged_detector(tmp_path):
    (tmp_path / "good.svm").write_bytes(GOOD)
    (tmp_path / "short.svm").write_bytes(GOOD[:500])
    with pytest.raises(ValueError, match=r"short\.svm: .*cut short"):
        sl.load(tmp_path)


def test_a_large_file_is_named_or_refused_unread(tmp_path):
    for start, message in [(SHAPE_PREDICTOR, "shape predictor"), (GOOD, "limit of 64 MiB")]:
        with open(tmp_path / "large.dat", "wb") as file:
            file.write(start)
            file.truncate(100 << 20)
        with pytest.raises(ValueError, match=message):
            sl.load(tmp_path / "large.dat")
