import pickle
from dataclasses import replace

import numpy as np
import pytest

import makers
import sparselets as sl
from sparselets.detection.grammar import Calibration
from sparselets.detection.merge import merge
from sparselets.detection.rivals import unrivalled

IMAGE = makers.picture(3)


def classes(**settings):
    """Three that find the same boxes. "b" scores as "a" does, but is more probable."""
    return [
        makers.star(name="a", calibration=Calibration(1, 0), **settings),
        makers.star(name="b", calibration=Calibration(1, 1)),
        makers.star(name="c", calibration=Calibration(1, -1)),
    ]


def rivals(detector):
    return {grammar.name: grammar.rivals for grammar in detector.grammars}


def test_the_more_probable_rival_takes_the_object():
    free = sl.Detector(classes()).detect(IMAGE)
    assert set(free.labels) == {"a", "b", "c"}
    makers.assert_same(sl.Detector(classes(rivals=("b",))).detect(IMAGE), free[free.labels != "a"])


def test_only_a_detection_above_its_default_threshold_suppresses():
    free = sl.Detector(classes()).detect(IMAGE, 0)
    middle = np.median(free.scores)
    found = sl.Detector(classes(rivals=("b",))).with_thresholds(middle).detect(IMAGE, 0)
    assert 0 < (found.labels == "a").sum() < (free.labels == "a").sum()
    makers.assert_same(found, free[(free.labels != "a") | (free.scores <= middle)])


def test_python_can_apply_the_same_rule():
    grammars = [
        makers.star(i, name, calibration=Calibration(3 - i, i)) for i, name in enumerate("abc")
    ]
    free = sl.Detector(grammars).detect(IMAGE, 0)
    grammars = [replace(g, rivals=("a", "b", "c"), rival_overlap=0.3) for g in grammars]
    kept = unrivalled(grammars, free.boxes, np.searchsorted(list("abc"), free.labels), free.scores)
    assert 0 < kept.sum() < len(free)
    makers.assert_same(sl.Detector(grammars).detect(IMAGE, 0), free[kept])


@pytest.mark.parametrize(("limit", "kept"), [(0.5, [True, True]), (0.49, [False, True])])
def test_the_overlap_must_pass_the_limit(limit, kept):
    grammars = [replace(g, rival_overlap=limit) for g in classes(rivals=("b",))]
    boxes = np.array([[0, 0, 20, 10], [0, 0, 10, 10]])
    assert unrivalled(grammars, boxes, np.arange(2), np.array([0.6, 0.7])).tolist() == kept


def test_rivals_survive_selecting_merging_saving_and_compression(tmp_path):
    detector = sl.Detector(classes(rivals=("b", "absent")))
    expected = {"a": ("b",), "b": ("a",), "c": ()}
    detector.save(tmp_path / "model.npz")
    for same in (
        sl.load(tmp_path / "model.npz"),
        pickle.loads(pickle.dumps(detector)),
        sl.compress(detector, n_atoms=4, images=[IMAGE]),
    ):
        assert rivals(same) == expected
    assert rivals(detector.select(["b", "a"])) == {"a": ("b",), "b": ("a",)}
    assert rivals(detector.select(["a", "c"])) == {"a": (), "c": ()}
    merged = merge([detector.select("a"), detector])
    assert rivals(merged) == {"a": (), "a#2": ("b",), "b": ("a#2",), "c": ()}
