from dataclasses import replace

import numpy as np
import pytest

import sparselets as sl
from sparselets.detection.grammar import Suppression
from sparselets.learn.svm import Block, Prior, fit_svm, hinge_loss
from sparselets.training.hog.examples import mining_detector
from sparselets.training.hog.mixture import Component, Mixture, Regression, View
from sparselets.training.hog.negatives import Negatives
from sparselets.training.hog.rotation import orbits


@pytest.mark.parametrize("rotations", [2, 3, 4, 6, 16, 17])
def test_flips_give_every_angle_once(rotations):
    groups = orbits(rotations)
    angles = sorted(view.angle for views in groups for view in views)
    np.testing.assert_allclose(angles, np.arange(rotations) * 360 / rotations)
    for views in groups:
        for view in views:
            # An object that points up at angle 0.
            first, own = np.exp(1j * np.radians([views[0].angle + 90, view.angle + 90]))
            np.testing.assert_allclose(
                view.signs * [first.real, first.imag], [own.real, own.imag], atol=1e-9
            )


def test_every_view_scores_and_regresses_as_its_example_says(pictures):
    rng = np.random.default_rng(0)
    views = tuple(View(across, down) for across in (False, True) for down in (False, True))
    blank = Component((3.5, 4.5), (5, 6, 32), views, np.array([[0, 1], [5, 3]]))
    weights = rng.normal(0, 0.02, blank.size)
    weights[blank.cells_size : -1 : 2] = 0.1
    regression = Regression(*(rng.normal(0, 1e-3, s) for s in ((960, 4), (3, 2, 4), 4)))
    regression.offsets[:] *= 50
    component = replace(blank, weights=weights, bias=0.5, regression=regression)
    mixture = Mixture((component,), zoom=1)
    loose = Suppression(1, 1, 1)
    detector = sl.Detector([mixture.grammar("a", 2, suppression=loose, clips=False)])
    plain, moved = (
        detector.search(pictures[0], -9, regress=regress, limit=200, with_features=True)
        for regress in (False, True)
    )
    assert set(plain.components) == {0, 1, 2, 3}
    for example, score, box in zip(mixture.examples(plain), plain.scores, moved.boxes, strict=True):
        assert example.vector @ weights + 0.5 == pytest.approx(score, abs=1e-4)
        shifts = example.vector[:960] @ regression.cells + regression.constant
        shifts += np.tensordot(example.offsets, regression.offsets)
        sides = np.tile(example.box[2:] - example.box[:2], 2)
        np.testing.assert_allclose(box, example.box + example.view.shifts(shifts) * sides, atol=0.1)


def test_mining_gives_each_component_its_share_and_all_its_places(pictures):
    blanks = [Component((r, c), (r, c, 32), (View(), View(True))) for r, c in ((4, 10), (10, 4))]
    pairs = zip(blanks, (0.0, 5.0), strict=True)
    mixture = Mixture(tuple(replace(c, weights=np.zeros(c.size), bias=b) for c, b in pairs), 1)
    miner = mining_detector(mixture, min_size=0)
    assert [g.padding for g in miner.grammars] == [mixture.grammar("a", 8).padding] * 2
    found = miner.search(pictures[0], -1, regress=False, limit=5, with_features=True)
    assert [example.component for example in mixture.examples(found)] == [1] * 5 + [0] * 5


def test_only_the_hardest_negatives_are_kept():
    component = Component((1, 1), (1, 1, 32), (View(),), weights=np.ones(33))
    negatives = Negatives(component, capacity=10 * 33 * 4)
    for values in (range(8), [7, 20, 21, 22], range(100, 150)):
        for value in values:
            negatives.add(np.full(33, value, np.float32), 0, 0)
        negatives.settle(component)
        assert len(negatives.vectors) <= 10
        if 20 in values:
            assert sorted(negatives.vectors[:, 0]) == [1, 2, 3, 4, 5, 6, 7, 20, 21, 22]
    assert sorted(negatives.vectors[:, 0])[:7] == [4, 5, 6, 7, 20, 21, 22]


def test_the_svm_reaches_its_optimum_within_its_bounds():
    rng = np.random.default_rng(0)
    blocks = [
        Block(rng.normal(3 - 0.4 * sign, 1, (80, 6)).astype(np.float32), sign, np.full(80, 0.1))
        for sign in (1, -1)
    ]
    prior = Prior(np.zeros(6), np.array([0.1, *[-np.inf] * 5]), np.array([1, 0, 1, 1, 1, 1]))
    weights, bias = fit_svm(blocks, prior, np.zeros(6), 0)
    assert weights[:2] == pytest.approx([0.1, 0], abs=5e-3)

    def loss(w, b):
        return hinge_loss(blocks, w, b)[0] + w @ w / 2

    steps = rng.normal(0, 0.05, (50, 7)) * [0, 0, 1, 1, 1, 1, 1]
    assert min(loss(weights + s[:6], bias + s[6]) for s in steps) > loss(weights, bias) - 1e-3
