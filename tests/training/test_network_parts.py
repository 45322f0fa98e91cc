"""The pieces of the network trainer, against plain references."""

import numpy as np
import pytest
from scipy import special

import sparselets as sl
from sparselets.boxes import overlaps
from sparselets.training.data import TrainingData
from sparselets.training.network import losses
from sparselets.training.network.head import Head, neighbours
from sparselets.training.network.optimiser import orthogonalised
from sparselets.training.network.pasting import Cutouts
from sparselets.training.network.targets import BACKGROUND, IGNORED, Objects, assign
from sparselets.training.network.views import LONGEST, Pose, Source, map_boxes


def slopes_of(function, point, step=1e-5):
    """Of a function of each row."""
    moves = step * np.eye(point.shape[1])
    return np.stack([function(point + m) - function(point - m) for m in moves], 1) / (2 * step)


def test_the_focal_loss_has_these_slopes():
    rng = np.random.default_rng(0)
    logits, targets = rng.normal(0, 3, (50, 1)), rng.random((50, 1))

    def loss(x):
        p = special.expit(x)
        return (-((p - targets) ** 2) * (targets * np.log(p) + (1 - targets) * np.log(1 - p)))[:, 0]

    np.testing.assert_allclose(
        losses.quality_focal(logits, targets), slopes_of(loss, logits), atol=1e-6
    )


def test_the_box_loss_has_these_slopes():
    found, wanted = np.random.default_rng(0).uniform(0.2, 5, (2, 50, 4))
    outwards = [-1, -1, 1, 1]

    def iou(x):
        return overlaps(x * outwards, wanted * outwards).diagonal()

    def loss(x):
        own, other, hull = (
            (d[:, :2] + d[:, 2:]).prod(1) for d in (x, wanted, np.maximum(x, wanted))
        )
        return 2 - iou(x) - (own + other) / (1 + iou(x)) / hull

    shared, slopes = losses.generalised_iou(found, wanted)
    np.testing.assert_allclose(shared, iou(found))
    np.testing.assert_allclose(slopes, slopes_of(loss, found), atol=1e-6)


def test_the_gradient_of_a_head_predicts_its_change():
    rng = np.random.default_rng(0)
    head, around = Head.random((6, 5, 4, 7), 2, rng), neighbours([(4, 9), (1, 1), (3, 2)])
    cells = rng.standard_normal((len(around), 6), np.float32)
    rows, slopes = np.array([0, 8, 20, 36, 42]), rng.standard_normal((5, 6), np.float32)
    for layer in head.layers:
        layer.bias[:] = 0.1
    gradients = head.backward(head.forward(cells, around), around, rows, slopes)
    for i, gradient in enumerate(gradients):
        ends, move = [], 1e-3 * gradient / np.linalg.norm(gradient)
        for sign in (1, -1):
            moved = head.copy()
            moved.parameters[i][:] += sign * move
            ends.append((moved.forward(cells, around)[-1][rows] * slopes).sum())
        assert (ends[0] - ends[1]) / 2 == pytest.approx((gradient * move).sum(), rel=0.03)


def test_a_step_keeps_the_directions_of_a_gradient_and_evens_out_their_sizes():
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(90, 8)), False)
    gradient = (left * np.geomspace(1, 0.01, 8) @ right).astype(np.float32)
    step = orthogonalised(gradient.reshape(3, 3, 10, 8)).reshape(90, 8)
    sizes = np.diag(left.T @ step @ right.T)
    np.testing.assert_allclose(step, left * sizes @ right, atol=2e-3)
    assert 0 < sizes.max() < 2 * sizes.min()
    assert not orthogonalised(np.zeros((1, 1, 4, 2), np.float32)).any()


def test_the_middle_of_a_box_answers_for_it():
    boxes = np.array([[1, 1, 7, 5], [9.5, 1.5, 10.5, 2.5], [0, 0, 30, 30], [9, 5, 14, 10]], float)
    objects = Objects(boxes, np.array([1, 0, 0, IGNORED]), np.zeros(4, bool))
    targets = assign(objects, (20, 20))
    expected = np.full((20, 20), BACKGROUND)
    expected[2:5, 3:6], expected[2, 10], expected[7:9, 11:13] = 1, IGNORED, IGNORED
    np.testing.assert_array_equal(targets.classes.reshape(20, 20), expected)
    assert targets.distances[0].tolist() == [2, 1, 4, 3]


@pytest.mark.parametrize(("size", "zoom"), [((300, 200), 1.5), ((3000, 900), 0.3), ((2500, 9), 1)])
@pytest.mark.parametrize("pose", [Pose(False, False), Pose(True, False), Pose(True, True)])
def test_boxes_follow_their_objects_into_every_view(size, zoom, pose):
    box = np.array([[0.2, 0.3, 0.45, 0.6]]) * np.tile(size, 2)
    y, x = np.indices(size[::-1]) + 0.5
    centre, half = (box[0, :2] + box[0, 2:]) / 2, (box[0, 2:] - box[0, :2]) / 2
    inside = np.hypot((x - centre[0]) / half[0], (y - centre[1]) / half[1]) < 1
    source = Source(np.dstack([inside * np.uint8(255)] * 3), box, zoom, 16)
    rng, checked = np.random.default_rng(0), 0
    for level in (level for _ in range(8) for level in source.view(pose, rng)):
        assert max(level.pixels.shape) <= 16 * LONGEST + 1
        (moved,) = map_boxes(box, level.transform)
        rows, cols = np.nonzero(level.pixels[..., 0] > 140)
        if len(rows) and (moved[:2] > 0).all() and (moved[2:] < level.pixels.shape[1::-1]).all():
            drawn = [cols.min(), rows.min(), cols.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(drawn, moved, atol=2 + 0.2 * np.ptp(moved) * (size[1] < 10))
            checked += 1
    assert checked or size[1] < 10


def test_an_object_is_pasted_only_within_its_fold():
    rng = np.random.default_rng(0)
    images = list(rng.integers(0, 256, (12, 80, 120, 3), np.uint8))
    for number, image in enumerate(images):
        image[10:30, 10:30] = number
    data = TrainingData(images, [sl.Annotation([[10, 10, 30, 30]], "a")] * 12)
    objects = Objects(np.array([[10.0, 10, 30, 30]]), np.array([0]), np.array([False]))
    cutouts, pairs = Cutouts(data, [objects] * 12), set()
    for image in [*range(12)] * 10:
        more, pasted = cutouts.added(image, objects, rng)
        if pasted:
            assert more.boxes[-1].tolist() == pasted.box.tolist()
            pairs.add((image, pasted.picture.getpixel((5, 5))[0]))
    assert len(pairs) > 12
    assert all(data.folds.of(a, objects.boxes) == data.folds.of(b, objects.boxes) for a, b in pairs)
