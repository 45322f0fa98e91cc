"""How a compressed detector's time follows the threshold and the number of classes."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

import sparselets as sl
from baseline import interleaved
from sparselets.detection.filters import Filter
from sparselets.detection.grammar import Anchor
from sparselets.evaluation.evaluate import reproduced

DIRECTIONS = 18  # of HOG's signed orientations, which are followed by half as many unsigned ones


def seconds_an_image(detectors, images, threshold=None):
    def run(detector):
        return [detector.detect(image, threshold) for image in images]

    times = interleaved(*(partial(run, detector) for detector in detectors), rounds=2)
    return times.min(axis=0) / len(images)


def kept(work, exact, fast, enough, threshold=None):
    """Whether each exact detection is found again, in as many pictures as give `enough` of them."""
    same = []
    for count, image in enumerate(work.unseen(exact.classes), 1):
        pair = (detector.detect(image, threshold) for detector in (exact, fast))
        same += (reproduced(*pair, 0.99) >= 0).tolist()
        if count > 1 and len(same) >= enough:
            return np.array(same)
    pytest.fail(f"the pictures give {len(same)} detections, and the check needs {enough}")


@pytest.mark.parametrize("threshold", [0, -0.8, -1, -1.2, -1.3, -1.4, -1.5, -1.7, -np.inf])
def test_thresholds(work, report, threshold):
    slow, fast = seconds_an_image((work.exact, work.compressed), work.images[:2], threshold)
    shares = report.facts["Compressed over exact time, by threshold (target: at most 1.1)"]
    shares[f"{threshold}"] = f"{fast / slow:.2f}"
    same = kept(work, work.exact, work.compressed, 20, threshold)
    assert (~same).sum() <= 1 + 0.1 * len(same)


def turned(weights, steps):
    """About what a filter would be for an object turned clockwise by steps of 20 degrees."""
    cells = ndimage.rotate(weights, -20 * steps, reshape=False, order=1)
    for channels in (slice(DIRECTIONS), slice(DIRECTIONS, DIRECTIONS * 3 // 2)):
        cells[..., channels] = np.roll(cells[..., channels], steps, axis=2)
    return cells


def rotated(grammar, steps):
    """A star model whose filters are turned, and whose parts are moved round the root's centre."""
    angle = np.radians(20 * steps)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    rules = []
    for rule in grammar.components:
        centre = np.array([rule.window.cols, rule.window.rows]) - 3
        edges = rule.edges[:1]
        for edge in rule.edges[1:]:
            x, y = np.rint(turn @ ([edge.anchor.x, edge.anchor.y] - centre) + centre).astype(int)
            edges.append(replace(edge, anchor=Anchor(x, y, edge.anchor.octaves)))
        rules.append(replace(rule, edges=edges))
    filters = [Filter(turned(f.weights, steps), f.role, f.bias) for f in grammar.filters]
    return replace(grammar, name=f"{grammar.name} {steps}", filters=filters, symbols=[rules])


@pytest.mark.parametrize("count", [1, 5, 20, 200])
def test_classes(work, report, count):
    """From car on. 200 are the 20 at ten angles."""
    grammars = (work.exact.grammars[6:] + work.exact.grammars[:6])[:count]
    if count > 20:
        grammars += [rotated(g, steps) for steps in (*range(-4, 0), *range(1, 6)) for g in grammars]
    exact = sl.Detector(grammars)
    fast = work.compressed if count == 20 else work.compress(f"classes-{count}", exact)
    exact = work.exact if count == 20 else exact
    images = work.images[: 2 if count > 20 else 5]
    slow, own = 1000 * seconds_an_image((exact, fast), images)
    report.facts["Classes: ms exact, compressed, and compressed for each"][f"{count}"] = (
        f"{slow:.1f}, {own:.1f}, {own / count:.2f}"
    )
    assert kept(work, exact, fast, 100).mean() >= 0.98
