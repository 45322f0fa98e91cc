"""One small data set, written in every layout, reads the same."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from label_files import (
    CLASSES,
    LAYOUTS,
    OBJECTS,
    YAML,
    coco_json,
    contents,
    dataset,
    flat,
    imglab_xml,
    picture,
    voc_xml,
    write,
)
from sparselets.datasets.lists import read_class_folders, read_class_list
from sparselets.datasets.read import open_dataset


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_read_the_same(tmp_path, layout):
    root = dataset(tmp_path, layout)
    for split, name in (("train", "train"), ("val", "valid")):
        images, annotations = sl.read_dataset(root, name)
        assert contents(images, annotations) == OBJECTS[split]
        assert all(split in str(image.relative_to(root)) for image in images)
    assert len(sl.read_dataset(root, "all")[0]) == 3
    training = open_dataset(root).read_for_training(None)
    assert contents(training.images, training.annotations) == OBJECTS["train"]
    with pytest.raises(ValueError, match=r"which split.*train.*val"):
        sl.read_dataset(root)
    with pytest.raises(ValueError, match=r"no split 'test'.*train.*val"):
        sl.read_dataset(root, "test")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_missing_image_is_named_and_not_taken_from_another_split(tmp_path, layout):
    root = dataset(tmp_path, layout)
    (root / LAYOUTS[layout][0].format(split="train") / "a.jpg").unlink()
    with pytest.raises(ValueError, match=r"1 of 2 images are missing.*\ba\b.* is missing"):
        sl.read_dataset(root, "train")


@pytest.mark.parametrize(
    ("layout", "part"),
    [
        ("voc roboflow", "train"),
        ("coco roboflow", "train"),
        ("coco", "annotations/instances_train2017.json"),
        ("imglab", "train.xml"),
    ],
)
def test_a_split_can_be_given_by_its_path(tmp_path, monkeypatch, layout, part):
    path = dataset(tmp_path, layout) / part
    assert contents(*sl.read_dataset(path, "train")) == OBJECTS["train"]
    monkeypatch.chdir(path.parent)
    assert contents(*sl.read_dataset(path.name)) == OBJECTS["train"]


def test_defaults_keep_training_and_testing_apart(tmp_path):
    assert open_dataset(dataset(tmp_path / "yolo", "yolo")).test_split() == "val"
    root = dataset(tmp_path / "voc", "voc")
    assert open_dataset(root).test_split() == "val"
    write(root / "ImageSets/Main/trainval.txt", "train/a\nval/a")
    with pytest.raises(ValueError, match="val is part of trainval; it has train, trainval, val"):
        open_dataset(root).test_split()
    (root / "ImageSets/Main/train.txt").unlink()
    (root / "ImageSets/Main/trainval.txt").unlink()
    with pytest.raises(ValueError, match="which split to learn from; it has val"):
        open_dataset(root).read_for_training(None)


def test_splits_of_one_folder_are_no_choice(tmp_path):
    root = dataset(tmp_path, "yolo")
    write(root / "pets.yaml", YAML.format("images/val", "images/val", "[cat, no]"))
    with pytest.warns(match="in no split, left out: 2"):
        assert contents(*sl.read_dataset(root / "pets.yaml")) == {"a": [("no", 0, 0, 20, 10)]}


def test_annotation_converts_lists():
    truth = sl.Annotation([(0, 0, 5, 5), (1, 1, 9, 9)], [3, 4.0], crowd=[0, 1])
    assert (truth.labels.tolist(), truth.difficult.tolist()) == (["3", "4"], [False, True])
    assert truth[truth.crowd].boxes.tolist() == [[1, 1, 9, 9]]
    assert sl.Annotation([], []).boxes.shape == (0, 4)
    with pytest.warns(match="empty boxes left out: 1"):
        assert len(sl.Annotation([(0, 0, 5, 5), (2, 2, 2, 9)], "cat")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[9, 9, 5, 5]], ["cat"]), "not x y width height"),
        (([[0, 0, 5]], ["cat"]), "shape"),
        (([[0, 0, 5, np.nan]], ["cat"]), "NaN"),
        (([[0, 0, 5, 5]], ["cat", "dog"]), "1 boxes need 1 labels"),
        (([[0, 0, 5, 5]], [np.nan]), "label"),
        (([[0, 0, 5, 5]], [None]), "label"),
        (([[0, 0, 5, 5]], ["cat"], ["no"]), "true or false"),
    ],
)
def test_bad_annotations(arguments, message):
    with pytest.raises(ValueError, match=message):
        sl.Annotation(*arguments)


def test_voc_forms(tmp_path):
    head = makers.voc_object("head", (1, 1, 2, 2)).replace("object", "part")
    objects = [
        makers.voc_object("\n Cat ", ("11.0", " 21 ", "30,5", "4e1"), head),
        makers.voc_object("cat", (1, 1, 5, 5), "<difficult> 1 </difficult>"),
        makers.voc_object("cat", (7, 7, 7, 7)),
        makers.voc_object("cat", (1, 1, 9, 9), "<difficult>Unspecified</difficult>"),
    ]
    size = "<filename>old.jpg</filename><size><width>0</width><height>0</height></size>"
    flat(tmp_path, f"\ufeff<annotation>\r\n{size}{''.join(objects)}</annotation>")
    with pytest.warns(match=r"empty boxes left out: 1 \(a.jpg\)"):
        (truth,) = sl.read_dataset(tmp_path)[1]
    assert truth.boxes.tolist() == [[10, 20, 30.5, 40], [0, 0, 5, 5], [0, 0, 9, 9]]
    assert (truth.labels.tolist(), truth.difficult.tolist()) == (["cat"] * 3, [False, True, False])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (makers.voc_object("cat", (1, 1, "1,005", 5)), "'1,005'"),
        (makers.voc_object("cat", (0.1, 0.2, 0.5, 0.9)), "fractions"),
        (makers.voc_object("cat", (9, 1, 5, 5)), "xmin <= xmax"),
        (makers.voc_object("cat", (81, 1, 95, 5)), "cat box .* outside the image of 80 x 40"),
        (makers.voc_object("cat", (1, 1, 5, 5), "<difficult>maybe</difficult>"), "maybe"),
        (makers.voc_object("", (1, 1, 5, 5)), "label"),
        ("<size><width>160</width><height>80</height></size>", "160 x 80.*80 x 40.*resized"),
        ("<object><name>cat</name></object>", "bndbox"),
        ("<object>", "well-formed"),
    ],
)
def test_bad_voc_files_are_named(tmp_path, body, message):
    with pytest.raises(ValueError, match=rf"a\.xml.*{message}"):
        sl.read_dataset(flat(tmp_path, f"<annotation>{body}</annotation>"))


@pytest.mark.parametrize("head", ["", '<?xml version="1.0" encoding="gbk"?>'])
def test_xml_in_another_encoding_says_how_to_save_it(tmp_path, head):
    flat(tmp_path, "")
    (tmp_path / "a.xml").write_bytes((head + voc_xml([("测试数据", 0, 0, 5, 5)])).encode("gbk"))
    with pytest.raises(ValueError, match=r"a\.xml.*save it as UTF-8"):
        sl.read_dataset(tmp_path)


def test_labels_made_before_a_rotation_are_refused(tmp_path):
    flat(tmp_path, voc_xml([], "<size><width>80</width><height>40</height></size>"))
    exif = Image.Exif()
    exif[274] = 6
    picture(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(ValueError, match=r"80 x 40.*40 x 80.*EXIF"):
        sl.read_dataset(tmp_path)


def test_two_images_with_one_stem(tmp_path):
    picture(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"a\.jpg or .*a\.png"):
        sl.read_dataset(flat(tmp_path, voc_xml([])))
    flat(tmp_path, voc_xml([], "<filename>a.png</filename>"))
    assert sl.read_dataset(tmp_path)[0] == [tmp_path / "a.png"]


def test_images_without_xml_are_background_unless_most_are(tmp_path):
    flat(tmp_path, voc_xml(OBJECTS["val"]["a"]))
    picture(tmp_path / "b.jpg")
    with pytest.warns(match=r"background: 1 \(b.jpg\)"):
        assert contents(*sl.read_dataset(tmp_path)) == OBJECTS["val"] | {"b": []}
    picture(tmp_path / "c.jpg")
    with pytest.warns(match="left out: 2"):
        assert contents(*sl.read_dataset(tmp_path)) == OBJECTS["val"]


@pytest.mark.parametrize(
    "lines",
    [
        "\ufefftrain/a\r\n\r\n train/b c \r\ntrain/a",
        "train/a -1\ntrain/b c  1",
        'train\\a.jpg,0\n"train\\b c.JPG",1',
        "/data/JPEGImages/train/a.jpg /data/Annotations/train/a.xml\n./train/b c.xml",
    ],
)
def test_lists_as_people_save_them(tmp_path, lines):
    write(dataset(tmp_path, "voc") / "ImageSets/Main/cat_train.txt", lines)
    assert contents(*sl.read_dataset(tmp_path, "cat_train")) == OBJECTS["train"]


@pytest.mark.parametrize(
    ("content", "message"), [(b"3\n", " is missing"), ("a".encode("utf-16"), "UTF-8")]
)
def test_bad_lists(tmp_path, content, message):
    (dataset(tmp_path, "voc") / "ImageSets/Main/val.txt").write_bytes(content)
    with pytest.raises(ValueError, match=rf"val\.txt.*{message}"):
        sl.read_dataset(tmp_path, "val")


def test_coco_flags(tmp_path):
    document = json.loads(
        coco_json({"a": [("dog", i, 0, 20, 10) for i in range(4)]}, "D:\\export\\")
    )
    flags = [{"iscrowd": 1}, {"ignore": True}, {"attributes": {"difficult": 1}}, {"image_id": "0"}]
    for item, extra in zip(document["annotations"], flags, strict=True):
        item.update(extra)
    (truth,) = sl.read_dataset(flat(tmp_path, json.dumps(document), "result.json"))[1]
    assert (truth.difficult.tolist(), truth.crowd.tolist()) == ([1, 1, 1, 0], [1, 0, 0, 0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"category_id": 8', '"category_id": 3', "category_id 3 is not in the file"),
        ('"image_id": 0', '"image_id": 5', "image_id 5 is not in the file"),
        ("[0, 0, 20, 10]", "[0, 0, 20]", "bbox"),
        ("[0, 0, 20, 10]", "[0, 0, NaN, 10]", "bbox"),
        ("[0, 0, 20, 10]", "[0, 0, -20, 10]", "negative"),
        ('"id": 7', '"id": 8', "two categories have the id 8"),
        ('"width": 80', '"width": 81', "81 x 40"),
        ("}]}", "", "well-formed"),
    ],
)
def test_bad_coco_files_are_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=rf"x\.json.*{message}"):
        sl.read_dataset(flat(tmp_path, coco_json(OBJECTS["val"]).replace(old, new), "x.json"))


def test_yolo_polygons_and_background(tmp_path):
    write(tmp_path / "classes.txt", "cat\ndog\n\n")
    picture(tmp_path / "b.jpg")
    with pytest.warns(match="background: 1"):
        read = sl.read_dataset(flat(tmp_path, "1.0 0 0.25 0.25 0.1 0.1 0\r\n\r\n", "a.txt"))
    assert contents(*read) == OBJECTS["val"] | {"b": []}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 .5 .5 .1 .1", "classes.txt has no class 2"),
        ("0 40 20 10 10", "not pixels"),
        ("0 .5 .5 .1 x", "'x'"),
        ("0 .5 .5", "3 numbers"),
    ],
)
def test_bad_yolo_lines_are_named(tmp_path, line, message):
    write(tmp_path / "classes.txt", "cat\ndog")
    with pytest.raises(ValueError, match=rf"a\.txt: line 2: .*{message}"):
        sl.read_dataset(flat(tmp_path, f"\n{line}", "a.txt"))


def test_imglab_ignores_an_unlabelled_box_for_every_class(tmp_path):
    ignored = "<box left='1' top='1' width='5' height='5' ignore='1'/></image>"
    text = imglab_xml({"a": OBJECTS["train"]["a"]}).replace("</image>", ignored)
    (truth,) = sl.read_dataset(flat(tmp_path, text, "pets.xml"))[1]
    assert truth.labels[truth.difficult].tolist() == CLASSES


def test_a_folder_of_bare_images_is_no_data_set(tmp_path):
    picture(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="no data set of boxes"):
        sl.read_dataset(tmp_path)


def test_real_data_sets(data):
    images, truths = sl.read_dataset(data / "dlib/faces", "train")
    assert (len(images), sum(map(len, truths))) == (4, 18)
    assert truths[0].boxes[0].tolist() == [194, 90, 231, 127]
    with pytest.warns(match="empty boxes left out: 2"):
        assert len(sl.read_dataset(data / "BCCD", "all")[0]) == 364


@pytest.mark.parametrize("layout", ["voc", "coco", "yolo", "imglab"])
def test_compress_takes_the_training_split(tmp_path, run, detector, monkeypatch, layout):
    given = []
    monkeypatch.setattr(
        "sparselets.compression.compress.compress",
        lambda model, *data, **_: given.append(data) or model,
    )
    detector.save(tmp_path / "model.npz")
    words = [tmp_path / "model.npz", "--images", dataset(tmp_path / "set", layout)]
    for options in (["--labelled"], [], ["--labelled", "--split", "val"]):
        run("compress", *words, "-o", tmp_path / "small.npz", *options)
    assert contents(*given[0]) == OBJECTS["train"]
    assert given[1] == (given[0][0], None)
    assert contents(*given[2]) == OBJECTS["val"]


def test_class_folders_are_never_splits_or_letters(tmp_path):
    for name in ("train/beach", "val/beach", "train/Bar", "train/b/bay", "train/c/church/inside"):
        picture(tmp_path / name / "1.jpg")
    with pytest.raises(ValueError, match="train and val hold splits"):
        read_class_folders(tmp_path)
    lines = 'train/beach/1.jpg 0\n"val\\beach\\1.jpg",0\n/train/c/church/inside/1.jpg\t7'
    listing = write(tmp_path / "list.txt", lines)
    assert read_class_list(tmp_path, listing)[1] == ["beach", "beach", "church/inside"]
    for name in ("beach", "Bar"):
        shutil.move(tmp_path / "train" / name, tmp_path / "train/b")
    assert read_class_folders(tmp_path / "train")[1] == ["Bar", "bay", "beach", "church/inside"]


def test_train_may_be_a_class(tmp_path):
    for name in ("bus", "train"):
        picture(tmp_path / name / "1.jpg")
    assert read_class_folders(tmp_path)[1] == ["bus", "train"]


def test_coco_images_in_a_folder_of_any_name(tmp_path):
    for name in ("positive/a.jpg", "positive/b c.jpg", "negative/a.jpg"):
        picture(tmp_path / name)
    write(tmp_path / "annotations.json", coco_json(OBJECTS["train"]))
    assert {image.parent.name for image in sl.read_dataset(tmp_path)[0]} == {"positive"}
