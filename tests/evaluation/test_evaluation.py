import io
import json

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.boxes import overlapping, overlaps
from sparselets.detection.annotation import class_names, unify_labels
from sparselets.evaluation.evaluate import score
from sparselets.plot import evaluation as plot_evaluation


def squares(*xs):
    return [[x, 0, x + 10, 10] for x in xs]


def ranked(*rows):
    return sl.Detections(
        squares(*(x for x, _ in rows)), -np.arange(len(rows)), [n for _, n in rows]
    )


TRUTH = sl.Annotation(squares(0, 20, 40, 60, 80), ["cat"] * 4 + ["dog"], [0, 0, 0, 1, 0])
# A hit, its duplicate, a difficult object, an overlap of 6/14, and a second hit.
FOUND = ranked(
    (0, "cat"), (1, "cat"), (60, "cat"), (24, "cat"), (43, "cat"), (0, "cow"), (0, "cat#2")
)


def test_average_precision_worked_out():
    result = sl.evaluate([FOUND], None, [TRUTH])
    assert result.ap == pytest.approx(
        {"cat": 100 * (4 + 3 * 0.5) / 11, "dog": 0, "cat#2": 400 / 11}
    )
    assert result.mean_ap == pytest.approx(25)
    assert result.left_out == {"cow": "no ground truth", "cat#2": "a second model of cat"}
    assert result.curves["cat"].precision == pytest.approx([100, 50, 100 / 3, 50])
    assert result.curves["cat"].recall == pytest.approx([100 / 3] * 3 + [200 / 3])


def test_one_class_is_matched_alone():
    matches = score([FOUND], [TRUTH], {"cat": 0}).matches["cat"]
    assert matches.outcomes.tolist() == [1, 0, -1, 0, 1]
    assert matches.object_scores.tolist() == [0, -np.inf, -4]
    assert matches.ap == pytest.approx(50)


def test_precision_and_recall_are_taken_above_the_threshold():
    result = score([FOUND], [TRUTH], {"cat": -3})
    assert (result.precision, result.recall) == ({"cat": 50}, {"cat": pytest.approx(100 / 3)})
    assert result.unmatched_labels == {"dog": 1}
    assert "match no model: dog (1)" in str(result)


def test_ready_detections_need_no_order():
    backwards = sl.Detections(FOUND.boxes[::-1], FOUND.scores[::-1], FOUND.labels[::-1])
    both = [sl.evaluate([found], None, [TRUTH]).to_dict() for found in (FOUND, backwards)]
    assert both[0] == both[1]


def test_spellings_are_one_class():
    truth = sl.Annotation(squares(0, 20, 40), ["Car", "car", " CAR "])
    found = ranked((0, "car"), (20, "Car"), (40, "car"))
    assert sl.evaluate([found], None, [truth]).ap == {"car": 100}
    assert sl.Annotation(squares(0), "Fire_truck").is_class("fire truck").all()


def test_classes_that_are_declared_apart_stay_apart():
    declared = sl.Annotation(squares(0, 20), ["K", "k"], classes=["K", "k"])
    free = sl.Annotation(squares(0, 20), ["k", "Car"])
    assert class_names([declared, free]) == ["Car", "K", "k"]
    assert not unify_labels([declared, free])[1].is_class("K").any()
    swapped = ranked((0, "k"), (20, "K"))
    assert sl.evaluate([swapped], None, [declared]).ap == {"K": 0, "k": 0}
    assert sl.evaluate([swapped[0]], None, [declared[0]]).ap == {"K": 0}
    # A detector that has both declares them apart too.
    undeclared = sl.Annotation(declared.boxes, ["k", "K"])
    assert score([swapped], [undeclared], {"K": -9, "k": -9}).objects == {"K": 1, "k": 1}


def test_a_box_listed_twice_is_one_object():
    truth = sl.Annotation(squares(0, 0, 0, 20, 20), ["cat", "Cat", *["cat"] * 3], [0, 0, 0, 0, 1])
    result = sl.evaluate([ranked((0, "cat"))], None, [truth])
    assert (result.objects, result.recall) == ({"cat": 1}, {"cat": 100})
    assert len(sl.Annotation(squares(0, 0), ["cat", "dog"])) == 2


def test_errors_of_the_count_do_not_cancel_between_images():
    truths = [sl.Annotation(squares(*xs), "cat") for xs in ((0, 20, 40), (), (0,))]
    found = [ranked((0, "cat")), ranked((0, "cat"), (20, "cat"), (40, "cat")), ranked((50, "cat"))]
    result = score(found, truths, {"cat": -1.5})
    assert result.count_error == {"cat": pytest.approx((2 + 2 + 0) / 3)}
    assert str(result).splitlines()[1].endswith(" 1.3")


@pytest.mark.parametrize("least", [0.1, 0.5, 1])
def test_the_search_for_overlapping_boxes_misses_no_pair(least):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 40, (900, 2))
    boxes = np.hstack([corners, corners + rng.choice([0, 1, 2, 4, 7, 8, 16, 33], (900, 2))]) / 2
    first, second = boxes[:500], boxes[450:]
    pairs = overlapping(first, second, least)
    expected = np.argwhere(overlaps(first, second) >= least).tolist()
    assert sorted(np.column_stack([pairs.first, pairs.second]).tolist()) == expected != []


def test_an_only_class_is_paired_with_an_only_label():
    found = ranked((0, "frontal"))
    result = sl.evaluate([found], None, [sl.Annotation(squares(0), "object")])
    assert (result.ap, result.scored_as) == ({"frontal": 100}, {"frontal": "object"})
    with pytest.raises(ValueError, match="none of the classes frontal; their labels are cat, dog"):
        score([found], [TRUTH], {"frontal": 0})


def test_detections_in_a_crowd_do_not_count():
    truth = sl.Annotation([[0, 0, 10, 10], [0, 0, 90, 10]], "cat", crowd=[False, True])
    result = sl.evaluate([ranked((30, "cat"), (50, "cat"), (0, "cat"))], None, [truth])
    assert (result.mean_ap, result.mean_coco_ap, result.precision) == (100, 100, {"cat": 100})


@pytest.mark.parametrize("seed", range(4))
def test_coco_ap_agrees_with_pycocotools(seed):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    rng = np.random.default_rng(seed)
    truths, found, objects, results = [], [], [], []
    for image in range(12):
        # Whole pixels and rounded scores make ties; one image passes 100 detections a class.
        xywh = rng.integers([0, 0, 8, 8], [30, 30, 20, 20], (rng.integers(1, 9), 4))
        labels, crowd = rng.integers(0, 3, len(xywh)), rng.random(len(xywh)) < 0.2
        picks = rng.integers(0, len(xywh), 400 if image == 3 else rng.integers(0, 12))
        guesses = xywh[picks] + rng.integers(-2, 3, (len(picks), 4))
        names = np.where(rng.random(len(picks)) < 0.8, labels[picks], 0)
        scores = rng.random(len(picks)).round(1)
        corners = [np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]) for b in (xywh, guesses)]
        truths.append(sl.Annotation(corners[0], labels, crowd=crowd))
        found.append(sl.Detections(corners[1], scores, names))
        for box, label, many in zip(xywh.tolist(), labels.tolist(), crowd.tolist(), strict=True):
            row = {"image_id": image, "category_id": label, "bbox": box, "iscrowd": many}
            objects.append(row | {"id": len(objects) + 1, "area": box[2] * box[3]})
        for box, label, value in zip(guesses.tolist(), names.tolist(), scores, strict=True):
            results.append({"image_id": image, "category_id": label, "bbox": box, "score": value})
    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(12)],
        "categories": [{"id": i} for i in range(3)],
        "annotations": objects,
    }
    reference.createIndex()
    theirs = COCOeval(reference, reference.loadRes(results), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    ours = sl.evaluate(found, None, truths)
    assert [ours.mean_coco_ap, ours.mean_coco_ap50] == pytest.approx(100 * theirs.stats[:2])
    by_class = 100 * theirs.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert list(ours.coco_ap.values()) == pytest.approx(by_class)
    assert ours.mean_coco_ap > 1


def test_a_detector_runs_at_its_low_thresholds(detector, pictures):
    images = pictures[:3]
    low = list(detector.detect_many(images, threshold=detector.low_thresholds))
    truths = [sl.Annotation(found.boxes[[0, -1]], found.labels[[0, -1]]) for found in low]
    result = sl.evaluate(detector, images, truths)
    assert result.ap == sl.evaluate(low, None, truths).ap
    default = sl.evaluate(detector.detect_many(images), images, truths)
    assert (result.precision, result.recall) == (default.precision, default.recall)


def test_bad_arguments(detector, pictures):
    with pytest.raises(ValueError, match="2 images need 2 annotations, got 1"):
        sl.evaluate(detector, pictures[:2], [TRUTH])
    with pytest.raises(ValueError, match="as many Detections, got 2"):
        sl.evaluate([FOUND, FOUND], None, [TRUTH])
    with pytest.raises(TypeError, match="an Annotation for each"):
        sl.evaluate(detector, pictures[:1], [squares(0)])
    with pytest.raises(TypeError, match="takes a Detector"):
        sl.evaluate("voc2007", None, [TRUTH])
    with pytest.raises(ValueError, match=r"image 0: the cat box \(5000, .* outside"):
        sl.evaluate(detector, pictures[:1], [sl.Annotation(squares(5000), "cat")])
    with pytest.raises(ValueError, match="no objects"):
        sl.evaluate(detector, pictures[:1], [sl.Annotation([], [])])


def test_pictures_show_the_curves_and_the_mistakes(pictures):
    result = sl.evaluate([FOUND], pictures[:1], [TRUTH])
    curves = plot_evaluation.precision_recall(result)
    assert curves.axes[0].get_title() == "cat: AP 50.0"
    assert curves.axes[0].lines[1].get_xydata()[0] == pytest.approx([200 / 3, 50])
    sheet = plot_evaluation.mistakes(result, count=2)
    captions = [axes.get_title().split("\n")[0] for axes in sheet.axes]
    assert captions[:2] == ["cat -1.00, duplicate", "cat -3.00, overlap 0.43"]
    assert sorted(captions[2:]) == ["cat", "dog"]
    with pytest.raises(ValueError, match="images"):
        plot_evaluation.mistakes(sl.evaluate([FOUND], None, [TRUTH]))


def test_pictures_of_a_perfect_result_keep_names_as_text(pictures):
    name = r"$\bad{$"
    result = sl.evaluate([ranked((0, name))], pictures[:1], [sl.Annotation(squares(0), name)])
    for figure in (plot_evaluation.precision_recall(result), plot_evaluation.mistakes(result)):
        figure.savefig(io.BytesIO())
    assert [sheet.get_suptitle().split(": ")[1] for sheet in figure.subfigs] == ["none", "none"]


def test_command_saves_both_pictures(tmp_path, run, detector):
    folder = makers.voc_folder(tmp_path / "voc", detector)
    detector.save(tmp_path / "model.npz")
    pictures = ["--curves", tmp_path / "c.png", "--mistakes", tmp_path / "m.png"]
    data = json.loads(run("evaluate", tmp_path / "model.npz", folder, "--json", *pictures).stdout)
    assert data == sl.evaluate(detector, *sl.read_dataset(folder)).to_dict() | {"split": "test"}
    assert data["mean_ap"] > 50
    assert all(Image.open(path).width > 400 for path in pictures[1::2])


def test_published_models_find_objects(data, voc2007):
    images, truths = sl.read_dataset(data / "VOC2007", "test")
    result = sl.evaluate(voc2007, images[:25], truths[:25])
    assert result.mean_ap > 25
    assert result.ap["car"] > 50
