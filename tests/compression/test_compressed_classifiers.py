import re
import warnings

import numpy as np
import pytest
from scipy.special import softmax

import makers
import sparselets as sl
from sparselets.compression.scenes.decisions import ScoreErrors
from sparselets.learn import METHODS
from sparselets.scenes.calibration import TemperatureScaling
from sparselets.scenes.svm import fit_one_vs_rest, held_out_imitation, imitate

IMAGES, LABELS = makers.scenes(14)
HELD_OUT = makers.scenes(10, start=100)
quietly = pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")


@pytest.fixture(scope="module")
def redundant():
    """A classifier with much to gain."""
    bank = sl.FilterBank(makers.related_filters(400, (3, 3, 32), rank=24, noise=0.01))
    return sl.SceneClassifier(bank=bank, views=1, grid=1, image_size=96).fit(IMAGES, LABELS)


@pytest.mark.parametrize("labels", [LABELS, None], ids=["labelled", "unlabelled"])
def test_the_default_keeps_decisions_and_probabilities(redundant, labels):
    with warnings.catch_warnings(action="error"):
        fast = sl.compress(redundant, IMAGES, labels)
    assert fast.bank_.n_atoms <= 48
    assert fast.score(*HELD_OUT) >= redundant.score(*HELD_OUT) - 0.04
    difference = fast.predict_proba(HELD_OUT[0]) - redundant.predict_proba(HELD_OUT[0])
    assert np.abs(difference).mean() < 0.02


@pytest.mark.parametrize("method", METHODS)
@quietly
def test_every_method_refits_the_svm(classifier, method):
    options = {"iterations": 15} if method == "coarse-to-fine" else {}
    fast = sl.compress(
        classifier, *makers.scenes(10), method=method, n_atoms=16, sparsity=0.75, **options
    )
    assert fast.bank_.n_atoms == 16
    assert isinstance(classifier.bank_, sl.FilterBank)
    assert fast.score(*HELD_OUT) > 0.8
    assert sl.compare(classifier, fast, HELD_OUT[0]).agreement > 0.8


@pytest.mark.parametrize(
    "sample",
    [IMAGES[:1], IMAGES[::9], IMAGES[:14], IMAGES[:28], IMAGES[::14] * 20],
    ids=["one", "five", "one class", "two classes", "copies"],
)
def test_a_poor_sample_stays_exact_or_is_refused(redundant, sample):
    with pytest.warns(sl.CompressionWarning, match="stays exact.*pass the training pictures"):
        assert sl.compress(redundant, sample) is redundant
    with pytest.raises(ValueError, match="cannot be refitted"):
        sl.compress(redundant, sample, n_atoms=16, sparsity=0.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_atoms": 1, "sparsity": 0}, r"loses about \d\d\.\d+ points"),
        ({"n_atoms": 8, "sparsity": 0.5, "tolerance": 0}, "more than 0.00 points"),
        ({"tolerance": 0.9}, "lower the tolerance"),
        ({"n_atoms": 400, "sparsity": 0}, r"slower.* \d\.\d+ times"),
    ],
)
def test_a_poor_request_is_obeyed_with_the_figure(redundant, settings, message):
    with pytest.warns(sl.CompressionWarning) as caught:
        fast = sl.compress(redundant, IMAGES, **settings)
    assert any(re.search(message, str(warning.message)) for warning in caught)
    assert fast.bank_.n_atoms == settings.get("n_atoms", 1)


def test_labels_must_be_the_classifiers(redundant):
    with pytest.raises(ValueError, match="no class 'other'"):
        sl.compress(redundant, IMAGES, ["other", *LABELS[1:]])


@quietly
def test_an_uncalibrated_classifier_is_compressed_and_stays_uncalibrated(classifier, redundant):
    for model in (classifier, redundant):
        old = model.with_bank(model.bank_, model.head_, None)
        fast = sl.compress(old, IMAGES, n_atoms=24, sparsity=0.5)
        assert fast.score(*HELD_OUT) > old.score(*HELD_OUT) - 0.15
        assert fast.calibration_ is None


def test_held_out_scores_equal_those_of_refitting_without_the_picture():
    rng = np.random.default_rng(0)
    descriptors, scores = rng.normal(size=(12, 30)).astype(np.float32), rng.normal(size=(12, 3))
    head = fit_one_vs_rest(descriptors.copy(), np.arange(12) % 3, 3, 30)
    without = imitate(head, descriptors[1:].copy(), scores[1:]).scores(descriptors[:1].copy())
    np.testing.assert_allclose(
        held_out_imitation(head, descriptors, scores)[:1], without, atol=1e-4
    )


@pytest.mark.parametrize(("gain", "noise"), [(1, 0.1), (0.5, 0.1), (0, 0.1)])
def test_the_estimated_loss_and_temperature_match_a_count(gain, noise):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.5, (200_000, 5))
    labels = (scores / 0.25 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    changed = gain * scores + rng.normal(0, noise, scores.shape)
    accuracies = [(each.argmax(axis=1) == labels).mean() for each in (scores, changed)]
    calibration = TemperatureScaling.fit(scores[:2000], labels[:2000])
    errors = ScoreErrors.measure(scores[-300:], changed[-300:])
    assert errors.accuracy_lost(calibration) == pytest.approx(-np.diff(accuracies)[0], rel=0.2)
    confidence = softmax(changed / errors.recalibrate(calibration).temperature, axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(accuracies[1], abs=0.03)
