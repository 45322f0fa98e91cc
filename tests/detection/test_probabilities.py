"""Probabilities for detectors that were not trained here."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import sparselets as sl
from sparselets.detection.probabilities import with_probabilities


@pytest.mark.parametrize("unit", [1, 50])
def test_the_fit_finds_the_true_chances_on_any_scale(detector, unit):
    rng = np.random.default_rng(0)
    scores = rng.uniform(-1, 1, 3000)
    right = rng.random(3000) < expit(4 * scores - 1)
    boxes = np.arange(3000)[:, None] * 20 + [0, 0, 10, 10]
    found = sl.Detections(boxes, unit * scores, ["blob"] * 3000)
    grammar = replace(detector.grammars[0], low_threshold=-unit)
    (fitted,) = with_probabilities([grammar], [found], [sl.Annotation(boxes[right], "Blob")])
    slope, offset = fitted.calibration
    assert (unit * slope, offset) == pytest.approx((4, -1), abs=0.3)


def test_calibrating_adds_probabilities_and_changes_nothing_else(detector, pictures, tmp_path):
    (blob,) = detector.grammars
    plain = sl.Detector([blob, replace(blob, name="other")])
    truths = [sl.Annotation(detector.detect(p).boxes[:2], "blob") for p in pictures[:3]]
    with pytest.warns(UserWarning, match="not calibrated.*: other"):
        plain.calibrate(pictures[:3], truths).save(tmp_path / "a.npz")
    before, after = plain.detect(pictures[3]), sl.load(tmp_path / "a.npz").detect(pictures[3])
    assert before.probabilities is None
    assert before.to_dict().items() < after.to_dict().items()
    likely = after.probabilities[after.labels == "blob"]
    assert 1 > likely[0] > likely[-1] > 0
    assert np.isnan(after.probabilities[after.labels == "other"]).all()


def test_labels_that_cannot_calibrate_are_refused(detector, pictures):
    for annotations, cause in (
        ([], "need 1 annotations"),
        ([sl.Annotation([], [])], "no objects"),
        ([sl.Annotation([0, 0, 2, 2], "blob")], "finds none"),
    ):
        with pytest.raises(ValueError, match=cause):
            detector.calibrate(pictures[:1], annotations)
