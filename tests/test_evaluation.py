import json

import numpy as np
import pytest

import makers
import sparselets as sl
from sparselets.detection.evaluation import Annotation, evaluate
from sparselets.io.voc import read_annotation, read_split


def detections(*rows):
    boxes = np.array([[x, 0, x + 10, 10] for x, _ in rows], float).reshape(-1, 4)
    scores = -np.arange(len(rows), dtype=float)
    return sl.Detections(boxes, scores, np.array([name for _, name in rows], str), [], scores, [])


def test_average_precision_worked_out():
    boxes = np.array([[x, 0, x + 10, 10] for x in (0, 20, 40, 60, 80)], float)
    truth = Annotation(
        boxes, np.array(["cat"] * 4 + ["dog"]), np.array([False, False, False, True, False])
    )
    # A hit, its duplicate, a difficult object, an overlap of 6/14, and a second hit.
    found = detections(
        (0, "cat"), (1, "cat"), (60, "cat"), (24, "cat"), (43, "cat"), (0, "cow"), (0, "cat#2")
    )
    result = evaluate([(found, truth)], ["cat", "dog", "cow", "cat#2"])
    assert result.ap == pytest.approx(
        {"cat": 100 * (4 + 3 * 0.5) / 11, "dog": 0, "cat#2": 400 / 11}
    )
    assert result.mean_ap == pytest.approx(25)
    assert result.left_out == {"cow": "no ground truth", "cat#2": "a second model of cat"}


def test_annotation_forms(tmp_path):
    head = makers.voc_object("head", (1, 1, 2, 2)).replace("object", "part")
    person = makers.voc_object("\n person ", ("11.0", " 21 ", "30.5", "4e1"), head)
    hard = makers.voc_object("cat", (1, 1, 5, 5), "<difficult> 1 </difficult>")
    (tmp_path / "a.xml").write_text(
        f"\ufeff<annotation>\r\n{person}{hard}</annotation>", encoding="utf-8"
    )
    truth = read_annotation(tmp_path / "a.xml")
    assert truth.boxes.tolist() == [[10, 20, 30.5, 40], [0, 0, 5, 5]]
    assert (truth.labels.tolist(), truth.difficult.tolist()) == (["person", "cat"], [False, True])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (makers.voc_object("cat", (1, 1, "5,5", 5)), "'5,5'"),
        (makers.voc_object("cat", (9, 1, 5, 5)), "xmin <= xmax"),
        (makers.voc_object("cat", (1, 1, 5, 5), "<difficult>maybe</difficult>"), "maybe"),
        ("<object><name>cat</name></object>", "bndbox"),
        ("<object>", "well-formed"),
    ],
)
def test_bad_annotations_name_the_file(tmp_path, body, message):
    (tmp_path / "a.xml").write_text(f"<annotation>{body}</annotation>")
    with pytest.raises(ValueError, match=rf"a\.xml.*{message}"):
        read_annotation(tmp_path / "a.xml")


def test_lists_as_people_save_them(tmp_path, run, detector):
    folder = makers.voc_folder(tmp_path / "voc", detector)
    detector.save(tmp_path / "model.npz")
    clean = json.loads(run("evaluate", tmp_path / "model.npz", folder, "--json").stdout)
    assert clean["images"] == 4
    assert clean["mean_ap"] > 50
    listing = folder / "ImageSets/Main/test.txt"
    listing.write_bytes(b"\xef\xbb\xbf000000\r\n\r\n 000001 \r\n000002 -1\r\n000003")
    assert json.loads(run("evaluate", tmp_path / "model.npz", folder, "--json").stdout) == clean
    for content, message in ((b"3\n", "'3' is not the name"), ("000003".encode("utf-16"), "UTF-8")):
        listing.write_bytes(content)
        with pytest.raises(ValueError, match=rf"test\.txt.*{message}"):
            read_split(folder)


def test_published_models_find_objects(data, voc2007):
    images, truths = read_split(data / "VOC2007")
    found = voc2007.detect_many(images[:25], threshold=voc2007.low_thresholds)
    result = evaluate(zip(found, truths, strict=False), voc2007.classes)
    assert result.mean_ap > 25
    assert result.ap["car"] > 50
