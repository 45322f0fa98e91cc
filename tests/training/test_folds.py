import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import sparselets as sl
from sparselets.training import duplicates
from sparselets.training.data import TrainingData
from sparselets.training.duplicates import Duplicates
from sparselets.training.sketches import sketch

WIDTH, HEIGHT = 240, 180


def backdrop(seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH)), 5)
    return Image.fromarray((128 + 400 * noise).clip(0, 255).astype(np.uint8)).convert("RGB")


def with_rings(picture, corners, labels="ring"):
    picture, boxes = picture.copy(), np.hstack([corners, np.add(corners, 30)]).astype(float)
    for box in boxes.tolist():
        ImageDraw.Draw(picture).ellipse(box, "white", "black", 5)
    return np.asarray(picture), sl.Annotation(boxes, labels)


def scene(seed, ground=None, labels="ring"):
    corners = np.random.default_rng(seed).uniform(35, [WIDTH - 65, HEIGHT - 65], (3, 2))
    return with_rings(ground or backdrop(seed), corners, labels)


def warped(pixels, truth, linear, shift=(0, 0), gain=1.0):
    """About the centre, on black, with the boxes around the warped boxes, as augmenters do."""
    linear, centre = np.array(linear, float), np.array([WIDTH, HEIGHT]) / 2
    offset, back = centre + shift - linear @ centre, np.linalg.inv(linear)
    terms = np.column_stack([back, -back @ offset]).ravel().tolist()
    picture = Image.fromarray(pixels).transform(
        (WIDTH, HEIGHT), Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR
    )
    corners = truth.boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ linear.T + offset
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return (np.asarray(picture) * gain).astype(np.uint8), sl.Annotation(boxes, truth.labels)


def groups(labelled):
    return Duplicates([sketch(*pair) for pair in labelled]).groups


def folds_of(labelled, **options):
    data = TrainingData(*zip(*labelled, strict=True), **options)
    return data.folds, [data.folds.of(i, t.boxes).tolist() for i, t in enumerate(data.annotations)]


CHANGES = {
    "copy": {"linear": np.eye(2)},
    "darker": {"linear": np.eye(2), "gain": 0.6},
    "mirrored": {"linear": np.diag([-1, 1])},
    "upside down and shifted": {"linear": np.diag([1, -1]), "shift": (17, -9)},
    "cropped": {"linear": 1.2 * np.eye(2), "shift": (-12, 8)},
    "turned": {"linear": [[0.985, -0.174], [0.174, 0.985]]},
}


@pytest.mark.parametrize("change", CHANGES)
def test_augmented_copies_are_found_wherever_they_are_listed(change):
    originals = [scene(seed) for seed in range(8)]
    copies = [warped(*pair, **CHANGES[change]) for pair in originals]
    assert groups(originals + copies) == [[i, i + 8] for i in range(8)]


def test_frames_in_which_an_object_moves_are_one_group():
    clips = [with_rings(backdrop(i // 6), [[20 + 9 * (i % 6), 70]]) for i in range(12)]
    assert groups(clips) == [list(range(6)), list(range(6, 12))]


@pytest.mark.parametrize("ground", [backdrop(0), Image.new("RGB", (WIDTH, HEIGHT), "grey")])
def test_a_shared_backdrop_does_not_join_pictures(ground):
    assert len(groups([scene(seed, ground) for seed in range(20)])) == 20


def test_like_objects_in_like_places_do_not_join_pictures():
    assert len(groups([with_rings(backdrop(i), [[50, 50], [120, 90]]) for i in range(12)])) == 12


def test_each_image_is_compared_with_only_a_few(monkeypatch):
    pairs = []
    monkeypatch.setattr(duplicates, "same_scene", lambda *pair, consecutive: pairs.append(pair))
    groups([scene(seed) for seed in range(60)] + [scene(0)] * 60)
    assert len(pairs) < 16 * 120  # the next one, and five for each of three patches


def test_groups_are_dealt_whole_and_every_class_is_spread():
    originals = [scene(i, labels=["ring", "ring", "rare" if i < 8 else "ring"]) for i in range(12)]
    labelled = originals + [warped(*pair, **CHANGES["mirrored"]) for pair in originals]
    folds, of_objects = folds_of(labelled)
    assert of_objects[:12] == of_objects[12:]
    assert folds.objects["rare"].tolist() == [4] * 4
    assert folds.scenes == {"rare": 8, "ring": 12}
    assert not folds.within_scene
    assert folds_of(labelled, classes="rare")[1] == of_objects


def test_one_scene_is_cut_so_that_an_object_and_its_copies_stay_together():
    original = with_rings(backdrop(0), [[25, 40], [75, 110], [130, 50], [180, 100]])
    folds, of_objects = folds_of([warped(*original, **change) for change in CHANGES.values()])
    assert folds.within_scene == {"ring"}
    assert len(set(of_objects[0])) > 2
    assert of_objects == of_objects[:1] * len(CHANGES)


def test_a_clip_of_one_still_object_is_cut_into_runs():
    folds, of_objects = folds_of([with_rings(backdrop(0), [[90 + i % 2, 70]]) for i in range(8)])
    assert folds.within_scene == {"ring"}
    assert of_objects[::2] == of_objects[1::2]
    assert sorted(of_objects[::2]) == [[0], [1], [2], [3]]
