"""What every trainer shares: the check of the data, checkpoints, rivals and advice."""

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.training.checkpoints import Checkpoints, Trained
from sparselets.training.data import TrainingData
from sparselets.training.report import tabulate
from sparselets.training.rivals import with_rivals

TRUTH = sl.Annotation([[5, 5, 35, 35], [50, 20, 80, 50]], ["a", "b"])


def labelled(count=8):
    rng = np.random.default_rng(0)
    coarse = rng.integers(256, size=(count, 12, 18), dtype=np.uint8)
    return list(coarse.repeat(5, axis=1).repeat(5, axis=2)), [TRUTH] * count


def windows(*names):
    return sl.Detector.from_filters([np.ones((3, 3, 32))] * len(names), [0] * len(names), names)


def test_a_few_unreadable_images_are_named_and_left_out(tmp_path):
    images, truths = labelled(9)
    paths = [tmp_path / f"{i}.jpg" for i in range(9)]
    for path, pixels in zip(paths, images, strict=True):
        Image.fromarray(pixels).save(path)
    paths[2].write_bytes(paths[2].read_bytes()[:-300])
    paths[5].unlink()
    with pytest.warns(UserWarning, match=r"2 of the 9 images.*2\.jpg.*5\.jpg"):
        assert TrainingData(paths, truths).sources == paths[:2] + paths[3:5] + paths[6:]
    paths[0].write_text("not a picture")
    paths[1].write_bytes(b"")
    with pytest.raises(ValueError, match=r"4 of 9 images.*0\.jpg"):
        TrainingData(paths, truths)


def test_a_stray_class_is_named_and_left_out():
    images, truths = labelled()
    truths[0] = sl.Annotation(TRUTH.boxes, ["a", "typo"])
    with pytest.warns(UserWarning, match="'typo' has 1"):
        assert TrainingData(images, truths).classes == ["a", "b"]


def test_portraits_are_not_taken_for_crops():
    images = [makers.picture(seed, 100, 100) for seed in range(6)]
    truths = [sl.Annotation([[5, 5, side, side]], "pet") for side in range(65, 95, 5)]
    assert TrainingData(images, truths).classes == ["pet"]


def test_a_checkpoint_serves_only_the_work_that_made_it(tmp_path):
    images, truths = labelled()
    data = TrainingData(images, truths)
    saved = Checkpoints(tmp_path, data, "hog")
    saved.save("a", Trained(windows("a"), [windows("x"), windows("y")]))
    assert [own.classes for own in saved.load("a").without] == [["x"], ["y"]]
    assert saved.load("A") is None
    assert Checkpoints(tmp_path, data, "network").load("a") is None
    for other in (
        TrainingData([255 - images[0], *images[1:]], truths),
        TrainingData(images, [TRUTH[:1], *truths[1:]]),
        TrainingData(images, truths, seed=1),
    ):
        assert Checkpoints(tmp_path, other, "hog").load("a") is None

    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    weight = whole.index(np.ones(8, np.float32).tobytes())
    for damaged in (b"", whole[:-50], whole[:weight] + b"\1" + whole[weight + 1 :]):
        path.write_bytes(damaged)
        assert saved.load("a") is None
    windows("a").save(path)
    assert saved.load("a") is None


def test_classes_are_rivals_unless_their_labels_overlap():
    apart = sl.Annotation([[0, 0, 30, 30], [50, 0, 80, 30]], ["horse", "cow"])
    riding = sl.Annotation([[0, 0, 30, 30], [0, 2, 30, 34]], ["horse", "rider"])
    slip = sl.Annotation([[0, 0, 30, 30]] * 2, ["horse", "cow"])
    grammars = with_rivals(
        windows("cow", "horse", "rider").grammars, [apart] * 20 + [riding] * 5 + [slip]
    )
    assert [own.rivals for own in grammars] == [("horse", "rider"), ("cow",), ("cow",)]


def advice_on(found):
    data = TrainingData(*labelled(len(found)))
    return " ".join(tabulate(data, windows("a", "b"), found, 4, "Try this.").advice)


def test_a_good_detector_on_enough_objects_needs_no_advice():
    assert advice_on([sl.Detections(TRUTH.boxes, [1, 1], ["a", "b"])] * 32) == ""


def test_precision_from_one_detection_is_not_a_result():
    advice = advice_on(
        [sl.Detections(TRUTH.boxes[:1], [1], ["a"])] + [sl.Detections([], [], [])] * 31
    )
    assert "too few detections of a (1) to tell" in advice
    assert "precision of b is unknown" in advice
    assert "poor at finding a and b" in advice
    assert "Try this." in advice


def test_classes_that_are_mixed_up_are_named():
    advice = advice_on([sl.Detections(TRUTH.boxes, [2, 1], ["a", "a"])] * 32)
    assert "Objects of b are often taken for a" in advice
