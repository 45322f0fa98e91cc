"""The commands that read data sets of boxes."""

import json

import pytest
from matplotlib.image import imsave

import makers
import sparselets as sl
from label_files import HEIGHT, OBJECTS, WIDTH, dataset, picture, voc_xml, write


def test_evaluate_says_what_it_read_and_goes_on_without_damaged_images(tmp_path, run, detector):
    root = tmp_path / "set"
    for stem in "abcdefg":
        write(root / f"{stem}.xml", voc_xml(OBJECTS["val"]["a"]))
        picture(root / f"{stem}.jpg")
    (root / "g.jpg").unlink()
    write(root / "a.jpg", "no picture")
    (root / "b.jpg").write_bytes((root / "b.jpg").read_bytes()[:-20])
    detector.save(tmp_path / "model.npz")
    result = run("evaluate", tmp_path / "model.npz", root, "--json")
    assert result.stderr.splitlines()[:6] == [
        f"Read {root}: VOC XML, no splits",
        "  images: 5",
        "  boxes: 5",
        "  classes: dog (5)",
        "  images that cannot be read, left out: 1 (a.jpg)",
        "  missing images, left out: 1 (the image of g.xml)",
    ]
    assert "b.jpg" in result.stderr
    assert json.loads(result.stdout)["images"] == 4


@pytest.mark.parametrize(
    ("layout", "given", "file"),
    [
        ("coco", "annotations/instances_val2017.json", "train2017/a.jpg"),
        ("yolo", "pets.yaml", "labels/val/a.txt"),
        ("yolo darknet data", "cfg/pets.data", "cfg/pets.names"),
        ("yolo darknet data", "cfg/pets.data", "one.txt"),
        ("csv", "", "data/val_labels.csv"),
        ("imglab", "val.xml", "val/a.jpg"),
    ],
)
def test_an_output_may_not_be_a_file_of_the_data_set(tmp_path, run, layout, given, file):
    root = dataset(tmp_path, layout)
    before = (root / file).read_bytes()
    assert "choose another" in run("train", root / given, "-o", root / file, status=1).stderr
    assert (root / file).read_bytes() == before


def test_a_labelled_image_that_matplotlib_saved_is_no_chart(tmp_path, run, detector):
    root, model = tmp_path / "set", tmp_path / "model.npz"
    detector.save(model)
    write(root / "a.xml", voc_xml(OBJECTS["val"]["a"]))
    imsave(root / "a.png", makers.picture(0, HEIGHT, WIDTH))
    before = (root / "a.png").read_bytes()
    refused = run("evaluate", model, root, "--curves", root / "a.png", status=1)
    assert "choose another" in refused.stderr
    assert (root / "a.png").read_bytes() == before
    for _ in range(2):
        run("evaluate", model, root, "--curves", root / "curves.png")
    picture(root / "b.jpg")
    assert "left out: 2" in run("label", model, root, "-o", tmp_path / "more").stderr


def test_evaluate_takes_several_data_sets_and_the_options_of_detect(tmp_path, run, detector):
    first, second = (makers.voc_folder(tmp_path / name, detector) for name in "ab")
    detector.save(tmp_path / "model.npz")
    options = ["--zoom", 1.5, "--threshold", -0.5, "--no-regress", "--classes", "Blob", "--json"]
    result = run("evaluate", tmp_path / "model.npz", first, second, first, *options)
    images, truths = (a + b for a, b in zip(*map(sl.read_dataset, (first, second)), strict=True))
    expected = sl.evaluate(detector, images, truths, zoom=1.5, threshold=-0.5, regress=False)
    assert json.loads(result.stdout) == expected.to_dict() | {"split": "test"}
    assert expected.thresholds == {"blob": -0.5}
    assert expected.coco_ap != sl.evaluate(detector, images, truths).coco_ap
    assert "in several data sets" in result.stderr
