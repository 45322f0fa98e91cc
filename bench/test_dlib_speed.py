"""dlib's frontal face detector, in dlib and here. The report's rows are Markdown."""

from functools import partial

import numpy as np
import pytest

import sparselets as sl
from baseline import interleaved

dlib = pytest.importorskip("dlib")

SIZES = [(640, 480), (1280, 720), (1920, 1080)]
THRESHOLD = -1.5  # low enough that every picture has boxes to compare


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    path = tmp_path_factory.mktemp("dlib") / "faces.svm"
    dlib.get_frontal_face_detector().save(str(path))
    return path


def record(report, name, theirs, ours, target):
    times = interleaved(theirs, ours, rounds=5)
    ratio = np.median(times[:, 0] / times[:, 1])
    slow, fast = 1000 * np.median(times, axis=0)
    build = f"dlib {dlib.__version__} {'with' if dlib.USE_AVX_INSTRUCTIONS else 'WITHOUT'} AVX"
    rows = report.facts[f"| Work | {build}, ms | sparselets, ms | Times as fast |"]
    rows["|---|--:|--:|--:|"] = ""
    rows[f"| {name} | {slow:.0f} | {fast:.1f} | {ratio:.1f} |"] = (
        "" if ratio >= target else f"MISSED the target of {target}"
    )


def check(found, rectangles, scores):
    boxes = {(r.left(), r.top(), r.right() + 1, r.bottom() + 1) for r in rectangles}
    assert boxes == set(map(tuple, found.boxes.tolist())) != set()
    np.testing.assert_allclose(found.scores, scores, atol=1e-3)


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("upsamplings", [0, 1])
def test_one_detector(work, report, faces, size, upsamplings):
    image = work.frame(*size)
    theirs = partial(dlib.fhog_object_detector(str(faces)).run, image, upsamplings)
    ours = partial(sl.load(faces).detect, image, zoom=2**upsamplings)
    record(report, f"{size[0]}×{size[1]}{', `zoom=2`' * upsamplings}", theirs, ours, target=5)
    check(ours(THRESHOLD), *theirs(THRESHOLD)[:2])


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_ten_detectors(work, report, faces, size):
    image = work.frame(*size)
    ten = [dlib.fhog_object_detector(str(faces)) for _ in range(10)]
    theirs = partial(dlib.fhog_object_detector.run_multiple, ten, image, 0)
    detector = sl.load([faces] * 10)
    assert sum(map(len, detector.root_banks)) == 50, "copies must not share their work"
    ours = partial(detector.detect, image)
    record(report, f"{size[0]}×{size[1]}, ten detectors", theirs, ours, target=8)
    check(ours(THRESHOLD), *theirs(THRESHOLD)[:2])
