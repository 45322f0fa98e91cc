import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sparselets as sl
from label_files import dataset, picture, write

pytestmark = pytest.mark.filterwarnings("error")
every_format = pytest.mark.parametrize("form", ["yolo", "voc", "coco"])

PIXELS = np.arange(40 * 80 * 3, dtype=np.uint8).reshape(40, 80, 3)
NAMES = ["../../up", "no", "007", "K", "k", "a: b, #c", "<b>&amp;", "=1+1", "é\tü\nx"]
CAT = sl.Annotation([[10, 5, 30, 25]], "cat")


def assert_same(read, written):
    assert len(read) == len(written)
    for ours, theirs in zip(read, written, strict=True):
        assert ours.labels.tolist() == theirs.labels.tolist()
        np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=1e-6)


def read_back(folder, copies):
    """The annotations, in the order of `copies`."""
    images, annotations = sl.read_dataset(folder)
    assert sorted(images) == sorted(copies)
    return [annotations[images.index(copy)] for copy in copies]


@every_format
def test_boxes_names_and_pixels_come_back_unchanged(tmp_path, form):
    boxes = [[i, 0.25 * i, 70.5 + 2 * i, 40] for i in range(len(NAMES))]
    truths = [sl.Annotation(boxes, NAMES, classes=NAMES), sl.Annotation([], [])]
    truths.append(sl.Detections([[0, 0, 80, 40]], [1], ["k"]))
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(PIXELS).rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(PIXELS).save(tmp_path / "scan.tif")
    images = [tmp_path / "turned.jpg", PIXELS, tmp_path / "scan.tif"]
    copies = sl.write_dataset(tmp_path / "new/set", images, truths, form)
    assert [copy.name for copy in copies] == ["turned.jpg", "000001.png", "scan.png"]
    assert_same(read_back(tmp_path / "new/set", copies), truths)
    for copy, original in zip(copies, [sl.read_image(images[0]), PIXELS, PIXELS], strict=True):
        np.testing.assert_array_equal(sl.read_image(copy), original)
    assert {path.name for path in tmp_path.iterdir()} == {"turned.jpg", "scan.tif", "new"}


AWKWARD = ["a", "A", "a-2", "a 1", "a.png", "a.txt", "a,b", "%61", "#a", "a\nb", " a", "train", "é"]


@every_format
@settings(max_examples=12)
@given(stems=st.lists(st.sampled_from([*AWKWARD, "classes"]), min_size=1, max_size=8))
def test_each_image_keeps_its_own_labels_whatever_its_name(tmp_path_factory, form, stems):
    root = tmp_path_factory.mktemp("names")
    images = [root / f"{i}/{stem}.{'png' if i % 2 else 'jpg'}" for i, stem in enumerate(stems)]
    for image in images:
        picture(image)
    truths = [sl.Annotation([[i, 0, 30, 30]], "cat") for i in range(len(stems))]
    copies = sl.write_dataset(root / "set", images, truths, form)
    assert_same(read_back(root / "set", copies), truths)


def test_yolo_files_are_as_specified(tmp_path):
    truth = sl.Annotation([[10, 5, 30, 25], [70, -60, 200, 20]], ["cat", "dog"])
    sl.write_dataset(tmp_path, [PIXELS], [truth], classes=["Dog", "bird"])
    rows = (tmp_path / "labels/000000.txt").read_text().splitlines()
    assert rows == ["2 0.25 0.375 0.25 0.5", "0 0.9375 0.25 0.125 0.5"]
    names = {0: "Dog", 1: "bird", 2: "cat"}
    expected = {"train": "images", "val": "images", "names": names}
    assert yaml.safe_load((tmp_path / "data.yaml").read_text()) == expected
    assert (tmp_path / "classes.txt").read_text() == "Dog\nbird\ncat\n"


def test_classes_keep_the_numbers_that_they_were_read_with(tmp_path):
    sl.write_dataset(tmp_path / "b", *sl.read_dataset(dataset(tmp_path / "a", "coco"), "val"))
    assert (tmp_path / "b/labels/a.txt").read_text().startswith("1 ")


def test_coco_files_open_in_pycocotools(tmp_path):
    from pycocotools.coco import COCO

    sl.write_dataset(tmp_path, [PIXELS], [CAT], "coco")
    coco = COCO(tmp_path / "annotations/instances_default.json")
    (item,) = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["cat"]), iscrowd=False))
    assert (item["bbox"], item["area"]) == ([10, 5, 20, 20], 400)
    assert (tmp_path / "images" / coco.imgs[item["image_id"]]["file_name"]).is_file()


@pytest.mark.parametrize(
    ("form", "difficult", "crowd"),
    [("coco", [0, 1, 1], [0, 0, 1]), ("voc", [0, 1, 1], [0, 0, 0]), ("yolo", [0, 0], [0, 0])],
)
def test_flags_are_kept_or_their_loss_is_told(tmp_path, recwarn, form, difficult, crowd):
    truth = sl.Annotation([[i, 0, 9, 9] for i in range(3)], "cat", [0, 1, 0], [0, 0, 1])
    sl.write_dataset(tmp_path, [PIXELS], [truth], form)
    (read,) = sl.read_dataset(tmp_path)[1]
    assert (read.difficult.tolist(), read.crowd.tolist()) == (difficult, crowd)
    assert len(recwarn) == (form != "coco")


@every_format
@pytest.mark.parametrize("layout", ["yolo roboflow", "labelme", "voc", "csv roboflow"])
def test_labels_that_exist_are_never_overwritten(tmp_path, form, layout):
    before = sorted(dataset(tmp_path, layout).rglob("*"))
    with pytest.raises(ValueError, match="never overwritten"):
        sl.write_dataset(tmp_path, [PIXELS], [CAT], form)
    assert sorted(tmp_path.rglob("*")) == before


def test_bad_arguments_leave_nothing_behind(tmp_path):
    broken = write(tmp_path / "broken.jpg", json.dumps("no picture"))
    for arguments, message in (
        (([PIXELS], [CAT], "kitti"), "one of yolo, voc, coco"),
        (([PIXELS] * 2, [CAT]), "2 images need"),
        (([PIXELS, broken], [CAT] * 2), "broken.jpg"),
        (([PIXELS[:4]], [CAT]), "outside the image"),
        (([PIXELS], [sl.Annotation(CAT.boxes, "\x1b[2J")], "voc"), "XML cannot hold"),
        (([PIXELS], [sl.Annotation([[3, 3, 4, 9]], "cat")], "voc"), "one pixel"),
    ):
        with pytest.raises(ValueError, match=message):
            sl.write_dataset(tmp_path / "new", *arguments)
    assert list(tmp_path.iterdir()) == [broken]
