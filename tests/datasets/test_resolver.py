"""Which image a label gets, which images count, and what is said of the rest."""

import unicodedata

import pytest

import sparselets as sl
from label_files import (
    FOR_EACH_IMAGE,
    FOR_MANY_IMAGES,
    OBJECTS,
    YAML,
    coco_json,
    contents,
    csv_text,
    dataset,
    labelme_json,
    picture,
    voc_xml,
    write,
    yolo_text,
)
from sparselets.datasets.read import open_dataset

pytestmark = pytest.mark.filterwarnings("error")

DOG = OBJECTS["val"]["a"]
SUFFIXES = {"voc": "xml", "yolo": "txt", "labelme": "json", "dota": "txt"}
SUFFIXES |= {"coco": "json", "imglab": "xml", "cvat": "xml", "csv": "csv"}
every_format = pytest.mark.parametrize("kind", SUFFIXES)


def label(folder, kind, names, objects=DOG):
    """Labels in `folder` for images of these names, which have no suffix."""
    if kind in FOR_MANY_IMAGES:
        text = FOR_MANY_IMAGES[kind](dict.fromkeys(names, objects))
        return write(folder / f"boxes.{SUFFIXES[kind]}", text)
    for name in names:
        write(folder / f"{name}.{SUFFIXES[kind]}", FOR_EACH_IMAGE[kind](objects))
    return folder


def pictures(folder, names):
    for name in names:
        picture(folder / f"{name}.jpg")


def found(root, *arguments, **options):
    images, _ = sl.read_dataset(root, *arguments, **options)
    return [image.relative_to(root).with_suffix("").as_posix() for image in images]


@every_format
@pytest.mark.parametrize(("labels", "images"), [("", ""), ("Boxes", "Shots"), ("", "deep/er")])
def test_a_missing_image_is_left_out_and_its_namesake_not_taken(tmp_path, kind, labels, images):
    label(tmp_path / labels, kind, "abcd")
    pictures(tmp_path / images, "abc")
    pictures(tmp_path / "other", "ad" if labels or images else "d")
    if labels or images:  # each folder has an image that the other lacks
        with pytest.raises(ValueError, match=r"may be for .*a\.jpg or .*a\.jpg"):
            sl.read_dataset(tmp_path)
    with pytest.warns(match=r"missing images, left out: 1 \(.*d\.|not labelled yet") as said:
        read = found(tmp_path, images=tmp_path / images if images else None)
    assert read == [f"{images}/{name}".lstrip("/") for name in "abc"]
    assert any("missing" in str(warning.message) for warning in said)


@every_format
def test_images_elsewhere_are_found_only_when_their_folder_is_given(tmp_path, kind):
    label(tmp_path / "mine", kind, "ab")
    pictures(tmp_path / "photos", "ab")
    with pytest.raises(ValueError, match="images="):
        sl.read_dataset(tmp_path / "mine")
    images, _ = sl.read_dataset(tmp_path / "mine", images=tmp_path / "photos")
    assert images == [tmp_path / "photos/a.jpg", tmp_path / "photos/b.jpg"]


@every_format
def test_two_folders_of_the_same_names_are_an_error_naming_both(tmp_path, kind):
    label(tmp_path / "labels", kind, "ab")
    pictures(tmp_path / "day", "ab")
    pictures(tmp_path / "night", "ab")
    with pytest.raises(ValueError, match=r"day/a\.jpg or .*night/a\.jpg"):
        sl.read_dataset(tmp_path)
    (tmp_path / "day").rename(tmp_path / "images")
    assert found(tmp_path) == ["images/a", "images/b"]


@every_format
def test_data_sets_in_one_folder_keep_their_own_images(tmp_path, kind):
    for name in ("one", "two"):
        label(tmp_path / name / "labels", kind, "ab")
        pictures(tmp_path / name / "pics", "ab")
    assert found(tmp_path) == ["one/pics/a", "one/pics/b", "two/pics/a", "two/pics/b"]


@every_format
def test_unlabelled_images_and_drawings_are_not_background(tmp_path, kind):
    label(tmp_path, kind, "ab")
    pictures(tmp_path, "abcde")
    picture(tmp_path / "a.jpg.result.png")
    with pytest.warns(match="not labelled yet, left out: 3"):
        assert found(tmp_path) == ["a", "b"]


def test_each_folder_is_judged_alone_for_whether_it_is_labelled(tmp_path):
    label(tmp_path / "done", "voc", "abcde")
    for folder, names in {"done": "abcde", "to do": "fg", "negatives": "h"}.items():
        pictures(tmp_path / folder, names)
    with pytest.warns(match=r"left out: 2 \(f.jpg, g.jpg\)|background: 1 \(h.jpg\)"):
        assert found(tmp_path)[4:] == ["done/e", "negatives/h"]


@every_format
def test_names_in_another_case_or_encoding(tmp_path, kind):
    label(tmp_path, kind, ["caf%C3%A9", unicodedata.normalize("NFD", "über"), "IMG"])
    pictures(tmp_path / "images", ["café", "über", "img"])
    assert sorted(found(tmp_path)) == ["images/café", "images/img", "images/über"]


@every_format
def test_a_folder_of_trains_is_no_split(tmp_path, kind):
    for name in ("bus", "car", "train"):
        label(tmp_path / name, kind, "a")
        pictures(tmp_path / name, "a")
    assert len(found(tmp_path)) == len(open_dataset(tmp_path).read_for_training(None).images) == 3
    with pytest.warns(match="in no split, left out: 2.*bus.*car"):
        assert found(tmp_path, "train") == ["train/a"]


@pytest.mark.parametrize("others", [["0"], ["cam3/0"], ["0", "cam2/9"]])
def test_a_folder_that_a_label_names_is_not_overlooked(tmp_path, others):
    file = label(tmp_path, "coco", ["cam1/0", "cam1/1", "cam2/0"])
    pictures(tmp_path, ["cam1/0", "cam1/1", *others])
    with pytest.warns(match="missing images, left out: 1 .cam2/0.jpg"):
        assert sl.read_dataset(file)[0] == [tmp_path / "cam1/0.jpg", tmp_path / "cam1/1.jpg"]


def test_the_data_set_above_lends_no_images(tmp_path):
    label(tmp_path / "labels", "yolo", "a")
    pictures(tmp_path / "images", "a")
    with pytest.raises(ValueError, match="missing"):
        sl.read_dataset(label(tmp_path / "new", "coco", "a"))
    label(tmp_path / "next/labels", "yolo", "a")
    with pytest.raises(ValueError, match="missing"):
        sl.read_dataset(write(tmp_path / "next/data.yaml", "train: images\nnames: [cat, dog]"))
    outer = dataset(tmp_path / "outer", "yolo roboflow")
    inner = dataset(outer / "inner", "yolo roboflow")
    (inner / "val").rename(tmp_path / "gone")
    with pytest.raises(ValueError, match=r"val/images is missing"):
        sl.read_dataset(inner, "val")


def test_lists_may_name_images_outside_the_data_set(tmp_path):
    root = dataset(tmp_path / "store", "yolo classes")
    write(tmp_path / "job/classes.txt", "cat\ndog")
    write(tmp_path / "job/train.txt", str(root / "images/val/a.jpg"))
    with pytest.warns(match="in no split"):
        assert contents(*sl.read_dataset(tmp_path / "job")) == OBJECTS["val"]


def test_one_split_takes_its_class_names_from_the_data_set_above(tmp_path):
    root = dataset(tmp_path, "yolo roboflow")
    assert contents(*sl.read_dataset(root / "val")) == OBJECTS["val"]
    (root / "data.yaml").unlink()
    assert sl.read_dataset(root, "val")[1][0].labels.tolist() == ["1"]


def test_formats_mixed_in_a_folder_lose_no_label(tmp_path):
    write(tmp_path / "classes.txt", "cat\ndog")
    pictures(tmp_path, "abc")
    label(tmp_path, "voc", "ab")
    label(tmp_path, "yolo", "bc")
    assert contents(*sl.read_dataset(tmp_path)) == dict.fromkeys("abc", DOG)
    write(tmp_path / "b.txt", yolo_text(DOG + OBJECTS["train"]["a"]))
    with pytest.raises(ValueError, match=r"b\.xml and .*b\.txt label b\.jpg differently"):
        sl.read_dataset(tmp_path)


def test_an_image_or_a_box_listed_twice_is_one(tmp_path):
    both = OBJECTS["train"]["a"]
    document = coco_json({"a": both[:1], "./a": both})
    pictures(tmp_path, "a")
    with pytest.warns(match="repeated boxes left out: 1"):
        assert contents(*sl.read_dataset(write(tmp_path / "x.json", document))) == {"a": both}


def test_a_renamed_file_finds_the_image_that_it_names(tmp_path):
    pictures(tmp_path, "ab")
    write(tmp_path / "1.xml", voc_xml(DOG, r"<filename>C:\old\a.jpg</filename>"))
    write(tmp_path / "b.xml", voc_xml([], "<filename>a.jpg</filename>"))
    assert contents(*sl.read_dataset(tmp_path)) == {"a": DOG, "b": []}


@pytest.mark.parametrize("files", [{}, {"c.jpg": None}, {"c.jpg": None, "c.txt": ""}])
def test_val_stands_in_for_a_test_split_without_labels(tmp_path, files):
    root = dataset(tmp_path, "yolo")
    settings = YAML.format("images/train", "images/val", "[cat, dog]")
    write(root / "pets.yaml", settings.replace("test:", "test: later"))
    for name, text in files.items():
        picture(root / "later" / name) if text is None else write(root / "later" / name)
    reading = open_dataset(root).read_for_testing(None)
    assert "split val (there is no labelled test split)" in str(reading)


def test_a_list_is_not_the_labels_of_an_image_with_its_name(tmp_path):
    root = dataset(tmp_path, "yolo darknet")
    picture(root / "samples/val.jpg")
    assert contents(*sl.read_dataset(root, "val")) == OBJECTS["val"]


def test_a_split_without_its_images_takes_none_from_another(tmp_path):
    root = dataset(tmp_path, "coco")
    (root / "val2017/a.jpg").unlink()
    with pytest.raises(ValueError, match="missing"):
        sl.read_dataset(root, "val")
    assert found(root, "val", images=root / "train2017") == ["train2017/a"]


def test_a_folder_may_be_renamed_but_masks_are_not_its_images(tmp_path):
    file = label(tmp_path, "coco", ["pics/a", "pics/b"])
    picture(tmp_path / "masks/a.png")
    picture(tmp_path / "masks/b.png")
    with pytest.raises(ValueError, match="missing"):
        sl.read_dataset(file)
    pictures(tmp_path / "photos", "ab")
    assert found(tmp_path) == ["photos/a", "photos/b"]


def test_splits_inside_a_class_called_train(tmp_path):
    for folder in ("bus/train", "bus/val", "train/train", "train/val"):
        pictures(label(tmp_path / folder, "voc", "a"), "a")
    assert found(tmp_path, "train") == ["bus/train/a", "train/train/a"]


def test_labelme_says_which_of_two_folders_it_means(tmp_path):
    pictures(tmp_path, ["images/a", "old/a"])
    write(tmp_path / "boxes/a.json", labelme_json(DOG, imagePath="..\\old\\a.jpg"))
    assert found(tmp_path) == ["old/a"]


def test_a_table_may_name_its_splits(tmp_path):
    pictures(tmp_path, "ab")
    header, first, second = csv_text({"a": DOG, "b": DOG}).splitlines()
    write(tmp_path / "all.csv", f"{header},split\n{first},train\n{second},test")
    assert [image.stem for image in open_dataset(tmp_path).read_for_training(None).images] == ["a"]
