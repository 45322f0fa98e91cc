import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import makers
import sparselets as sl
from sparselets.boxes import overlaps
from sparselets.learn.svm import Block, Prior, fit_svm, hinge_loss
from sparselets.training.hog import examples, rotation, stages
from sparselets.training.hog.examples import Negatives
from sparselets.training.hog.mixture import Component, Mixture, Regression, View
from sparselets.training.hog.rotation import orbits

ARROW = np.array([(-1, -0.2), (0.1, -0.2), (0.1, -0.6), (1, 0), (0.1, 0.6), (0.1, 0.2), (-1, 0.2)])
DIAMOND = np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])


def scene(seed, things, slot=80):
    """`things` are (label, outline, radius or (x radius, y radius), angle, colour), in a row."""
    rng = np.random.default_rng(seed)
    canvas = Image.fromarray(makers.picture(seed, slot + 30, slot * len(things)) // 3 + 30)
    boxes = []
    for i, (_, outline, radius, angle, colour) in enumerate(things):
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        points = outline * radius * rng.uniform(0.9, 1.1) @ np.array([[cos, -sin], [sin, cos]])
        points += (np.array([i + 0.5, 0.7]) + rng.uniform(-0.05, 0.05, 2)) * slot
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), colour)
        boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return np.asarray(canvas), sl.Annotation(boxes, [thing[0] for thing in things])


def dataset(things, count=6, start=0, **options):
    return tuple(zip(*(scene(start + i, things, **options) for i in range(count)), strict=True))


MIXED = [("arrow", ARROW, 28, 90, "white"), ("gem", DIAMOND, 22, 0, "white")] * 2


def assert_finds_all(detector, things, **options):
    result = sl.evaluate(detector, *dataset(things, 4, start=100, **options))
    assert min(*result.ap.values(), *result.precision.values(), *result.recall.values()) > 90, (
        result
    )
    return result


@pytest.fixture(scope="module", autouse=True)
def _few_copies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparselets.training.hog.layout._FEW", 40)
        patch.setattr(rotation, "_PICTURES", 40)
        yield


@pytest.fixture(scope="module")
def trained():
    reports = []
    return sl.train(*dataset(MIXED), report=reports.append), reports[0]


def test_a_few_boxes_train_an_ordinary_detector(tmp_path, trained):
    detector, held_out = trained
    assert detector.classes == ["arrow", "gem"]
    assert held_out.objects == {"arrow": 12, "gem": 12}
    assert held_out.mean_ap > 95
    assert assert_finds_all(detector, MIXED).mean_coco_ap > 70

    detector.save(tmp_path / "own.npz")
    sl.Detector([makers.star()]).save(tmp_path / "other.npz")
    image = scene(50, MIXED)[0]
    found = sl.load([tmp_path / "own.npz", tmp_path / "other.npz"]).detect(image)
    makers.assert_same(found[found.labels != "blob"], detector.detect(image), 1e-5)
    everything = detector.detect(image, -2)
    assert everything.probabilities[:4].min() > 0.7 > 0.3 > everything.probabilities[4:].max()
    assert everything.angles is None


def test_the_seed_alone_decides(trained):
    sl.set_num_threads(1)
    alone = sl.train(*dataset(MIXED), classes=["GEM"], report=None)
    np.testing.assert_equal(alone.to_arrays(), trained[0].select("gem").to_arrays())


def test_rotations_find_objects_at_any_angle_and_report_it():
    rng = np.random.default_rng(0)

    def arrows(seed, angles):
        return scene(seed, [("arrow", ARROW, 28, angle, "white") for angle in angles])

    pictures = [arrows(seed, rng.uniform(-20, 100, 3)) for seed in range(6)]
    detector = sl.train(*zip(*pictures, strict=True), rotations=16, report=None)
    angles = np.arange(5, 360, 37)
    image, truth = arrows(99, angles)
    found = detector.detect(image)
    table = overlaps(truth.boxes, found.boxes)
    assert len(found) == len(angles)
    assert table.max(axis=1).min() > 0.65
    errors = (found.angles[table.argmax(axis=1)] - angles + 180) % 360 - 180
    assert np.abs(errors).max() < 23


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


def test_colour_is_used_where_it_tells_classes_apart():
    things = [
        ("red", DIAMOND, 22, 0, (255, 120, 120)),
        ("green", DIAMOND, 22, 0, (120, 255, 120)),
    ] * 2
    assert_finds_all(sl.train(*dataset(things), report=None), things)


def test_a_class_may_be_the_mirror_image_of_another():
    things = [("right", ARROW, 28, 0, "white"), ("left", ARROW, 28, 180, "white")] * 2
    assert_finds_all(sl.train(*dataset(things), classes="left", report=None), things)


@pytest.mark.parametrize(
    ("radii", "slot"),
    [([6, 6, 7], 40), ([(50, 7), (7, 40), (20, 20)], 120), ([15, 90], 220)],
    ids=["tiny", "long, tall and square", "small and large"],
)
def test_boxes_of_any_size_and_shape(radii, slot):
    things = [("gem", DIAMOND, np.array(radius), 0, "white") for radius in radii]
    assert_finds_all(sl.train(*dataset(things, slot=slot), report=None), things, slot=slot)


def test_one_picture_is_enough(capsys):
    image, truth = scene(0, MIXED * 4)
    blank = sl.Annotation([], [])
    detector = sl.train([image, np.zeros((5, 5), np.uint8)], [truth, blank], classes="gem")
    assert_finds_all(detector, MIXED)
    assert "precision" in capsys.readouterr().err


def test_parts_are_trained_and_kept_where_they_help(monkeypatch):
    monkeypatch.setattr(stages, "_PART_OBJECTS", 0)
    monkeypatch.setattr(stages, "_GOOD_ENOUGH", 101)
    assert not sl.train(*dataset(MIXED), classes="arrow", report=None).part_banks
    monkeypatch.setattr(stages, "_PART_GAIN", -5)
    detector = sl.train(*dataset(MIXED), classes="arrow", report=None)
    assert np.abs(detector.part_bank.weights).max(axis=(1, 2, 3)).min() > 1e-3
    assert_finds_all(detector, MIXED)


def test_every_view_scores_and_regresses_as_its_example_says(pictures):
    rng = np.random.default_rng(0)
    views = tuple(View(across, down) for across in (False, True) for down in (False, True))
    blank = Component((3.5, 4.5), (5, 6, 32), views, np.array([[0, 1], [5, 3]]))
    weights = rng.normal(0, 0.02, blank.size)
    weights[blank.cells_size : -1 : 2] = 0.1
    regression = Regression(*(rng.normal(0, 1e-3, s) for s in ((960, 4), (3, 2, 4), 4)))
    regression.offsets[:] *= 50
    component = Component(
        **vars(blank) | {"weights": weights, "bias": 0.5, "regression": regression}
    )
    mixture = Mixture((component,), zoom=1)
    loose = examples.Suppression(1, 1, 1)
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


def test_only_the_hardest_negatives_are_kept():
    component = Component((1, 1), (1, 1, 32), (View(),), weights=np.ones(33))
    negatives = Negatives(component, capacity=10 * 33 * 4)
    for values in (range(8), [7, 20, 21, 22, 23], range(100, 150)):
        for value in values:
            negatives.add(np.full(33, value, np.float32), 0)
        negatives.settle(component)
        assert len(negatives.vectors) <= 10
        if 20 in values:
            assert sorted(negatives.vectors[:, 0]) == [2, 3, 4, 5, 6, 7, 20, 21, 22, 23]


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


def test_bad_training_data_is_named():
    images, truths = dataset(MIXED)
    stray = sl.Annotation([[1, 1, 30, 30]], "typo")
    outside = sl.Annotation([[900, 1, 930, 30]], "gem")
    stacked = sl.Annotation([[1, y, 30, y + 30] for y in range(5)], "gem")
    for arguments, options, message in (
        ((images, [*truths[1:], stray]), {"classes": ["gem", "typo"]}, "'typo' has 1"),
        ((images, [*truths[1:], outside]), {}, "image 5.*outside"),
        ((images, truths[1:]), {}, "6 images need 6"),
        ((images, truths), {"classes": ["cat"]}, "'cat'.*arrow"),
        ((images, truths), {"rotations": 0}, "rotations"),
        ((images, [sl.Annotation([], [])] * 6), {}, "no boxes"),
        ((images[:1], [stacked]), {}, "'gem'.*one place"),
    ):
        with pytest.raises(ValueError, match=message):
            sl.train(*arguments, **options)


def test_a_killed_run_keeps_its_finished_classes(tmp_path, run, monkeypatch, trained):
    folder, output = tmp_path / "boxes", tmp_path / "own.npz"
    folder.mkdir()
    for i, (image, truth) in enumerate(zip(*dataset(MIXED), strict=True)):
        Image.fromarray(image).save(folder / f"{i}.png")
        boxes = truth.boxes + np.array([1, 1, 0, 0])
        objects = "".join(map(makers.voc_object, truth.labels, boxes))
        (folder / f"{i}.xml").write_text(f"<annotation>{objects}</annotation>")
    started, real = [], stages.ClassTrainer.train

    def fails_once(self):
        started.append(self.name)
        if started == ["arrow", "gem"]:
            raise MemoryError
        return real(self)

    monkeypatch.setattr(stages.ClassTrainer, "train", fails_once)
    run("train", folder, "-o", output, status=1)
    (kept,) = tmp_path.glob("own.npz.progress/*")
    assert sl.load(kept).classes == ["arrow"]
    pictures = [tmp_path / "curves.png", tmp_path / "mistakes.png"]
    result = run("train", folder, "-o", output, "--curves", pictures[0], "--mistakes", pictures[1])
    assert started == ["arrow", "gem", "gem"]
    assert "precision" in result.stdout
    assert sorted(tmp_path.iterdir()) == sorted([folder, output, *pictures])
    assert_finds_all(sl.load(output), MIXED)


@pytest.mark.parametrize(
    ("words", "classes"),
    [(["a,b"], ["a", "b"]), (["a", "b"], ["a", "b"]), (["c, large", "a"], ["c, large", "a"])],
)
def test_the_command_takes_classes_as_detect_does(tmp_path, run, words, classes):
    Image.fromarray(makers.picture()).save(tmp_path / "0.png")
    objects = "".join(makers.voc_object(name, (1, 1, 30, 30)) for name in ("a", "b", "c, large"))
    (tmp_path / "0.xml").write_text(f"<annotation>{objects}</annotation>")
    options = [word for given in words for word in ("--classes", given)]
    message = run("train", tmp_path, "-o", tmp_path / "own.npz", *options, status=1).stderr
    assert f"too few boxes: {', '.join(f'{name!r} has 1' for name in classes)}, and" in message


def test_the_grain_of_a_turned_background_is_not_taken_for_the_object():
    def on_grain(seed):
        rng = np.random.default_rng(seed)
        things = [("arrow", ARROW, 28, angle, "white") for angle in rng.uniform(0, 360, 4)]
        image, truth = scene(seed, things)
        grain = gaussian_filter(rng.normal(size=image.shape[:2]), (1, 25)) * 300 + 90
        return np.where(image == 255, 255, grain.clip(0, 200)[..., None]).astype(np.uint8), truth

    detector = sl.train(*zip(*map(on_grain, range(3)), strict=True), rotations=8, report=None)
    image, truth = on_grain(9)
    assert len(detector.detect(np.rot90(image))) == len(truth)
