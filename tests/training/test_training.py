import io
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import makers
import sparselets as sl
from shapes import ARROW, DIAMOND, MIXED, dataset, scene
from sparselets.boxes import overlaps
from sparselets.runtime import serial_blas
from sparselets.training.data import TrainingData
from sparselets.training.hog import rotation, stages
from sparselets.training.hog.trainer import HogTrainer

train = partial(sl.train, features="hog")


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
    return train(*dataset(MIXED), report=reports.append), reports[0]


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


def assert_same_class(alone, among_others):
    """Thresholds come from a pass of all classes together, which rounds its scores differently."""
    first, second = alone.to_arrays(), among_others.select(alone.classes).to_arrays()
    for name in [name for name in first if "threshold" in name or "calibration" in name]:
        np.testing.assert_allclose(first.pop(name), second.pop(name), atol=1e-4)
    np.testing.assert_equal(first, second)


def test_the_seed_alone_decides(trained):
    sl.set_num_threads(1)
    np.testing.assert_equal(train(*dataset(MIXED), report=None).to_arrays(), trained[0].to_arrays())
    assert_same_class(train(*dataset(MIXED), classes=["GEM"], report=None), trained[0])


def test_rotations_find_objects_at_any_angle_and_report_it():
    rng = np.random.default_rng(0)

    def arrows(seed, angles):
        return scene(seed, [("arrow", ARROW, 28, angle, "white") for angle in angles])

    pictures = [arrows(seed, rng.uniform(-20, 100, 3)) for seed in range(6)]
    detector = train(*zip(*pictures, strict=True), rotations=16, report=None)
    angles = np.arange(5, 360, 37)
    image, truth = arrows(99, angles)
    found = detector.detect(image)
    table = overlaps(truth.boxes, found.boxes)
    assert len(found) == len(angles)
    assert table.max(axis=1).min() > 0.65
    errors = (found.angles[table.argmax(axis=1)] - angles + 180) % 360 - 180
    assert np.abs(errors).max() < 23


def test_colour_is_used_where_it_tells_classes_apart():
    things = [
        ("red", DIAMOND, 22, 0, (255, 120, 120)),
        ("green", DIAMOND, 22, 0, (120, 255, 120)),
    ] * 2
    assert_finds_all(train(*dataset(things), report=None), things)


def test_a_class_may_be_the_mirror_image_of_another():
    things = [("right", ARROW, 28, 0, "white"), ("left", ARROW, 28, 180, "white")] * 2
    assert_finds_all(train(*dataset(things), classes="left", report=None), things)


@pytest.mark.parametrize(
    ("radii", "slot"),
    [([6, 6, 7], 40), ([(50, 7), (7, 40), (20, 20)], 120), ([15, 90], 220)],
    ids=["tiny", "long, tall and square", "small and large"],
)
def test_boxes_of_any_size_and_shape(radii, slot):
    things = [("gem", DIAMOND, np.array(radius), 0, "white") for radius in radii]
    assert_finds_all(train(*dataset(things, slot=slot), report=None), things, slot=slot)


def test_one_picture_is_enough(capsys):
    image, truth = scene(0, MIXED * 4)
    blank = sl.Annotation([], [])
    detector = train([image, np.zeros((5, 5), np.uint8)], [truth, blank], classes="gem")
    assert_finds_all(detector, MIXED)
    assert "precision" in capsys.readouterr().err


def test_parts_are_trained_and_kept_where_they_help(monkeypatch):
    monkeypatch.setattr(stages, "_PART_OBJECTS", 0)
    monkeypatch.setattr(stages, "_GOOD_ENOUGH", 101)
    assert not train(*dataset(MIXED), classes="arrow", report=None).part_banks
    monkeypatch.setattr(stages, "_PART_GAIN", -5)
    detector = train(*dataset(MIXED), classes="arrow", report=None)
    assert np.abs(detector.part_bank.weights).max(axis=(1, 2, 3)).min() > 1e-3
    assert_finds_all(detector, MIXED)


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
            train(*arguments, **options)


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
    run("train", folder, "--features", "hog", "-o", output, status=1)
    (kept,) = tmp_path.glob("own.npz.progress/*")
    assert sl.load(kept).classes == ["arrow"]
    pictures = [tmp_path / "curves.png", tmp_path / "mistakes.png"]
    result = run(
        "train",
        folder,
        "--features",
        "hog",
        "-o",
        output,
        "--curves",
        pictures[0],
        "--mistakes",
        pictures[1],
    )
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

    detector = train(*zip(*map(on_grain, range(3)), strict=True), rotations=8, report=None)
    image, truth = on_grain(9)
    assert len(detector.detect(np.rot90(image))) == len(truth)


def with_table(images, truths):
    reports = []
    return train(images, truths, report=reports.append), reports[0]


def test_a_preview_judges_early_and_changes_nothing(trained):
    with serial_blas():
        trainer = HogTrainer(TrainingData(*dataset(MIXED), classes="gem"))
        assert trainer.preview("gem") > 90
        result = trainer.train(None, verbose=False)
    assert_same_class(result.detector, trained[0])


def test_thin_evidence_is_said_in_words(trained):
    assert "Too few objects were held out to judge arrow (12) and gem (12)" in str(trained[1])
    assert len(trained[1].advice) == 1


def test_copies_do_not_flatter_a_detector_that_only_remembers():
    images, truths = [], []
    for seed in range(5):
        noise = gaussian_filter(np.random.default_rng(seed).normal(size=(110, 130)), 3)
        for shift, gain in ((0, 500), (3, 400), (7, 600)):
            images.append((128 + gain * noise[shift:, shift:]).clip(0, 255).astype(np.uint8))
            truths.append(sl.Annotation(np.array([[30, 30, 80, 80]]) - shift, "blot"))
    _, table = with_table(images, truths)
    assert table.ap["blot"] < 50
    assert any("poor at finding blot" in text and "rotations" in text for text in table.advice)


@pytest.mark.parametrize("radius", [12, 22])
def test_objects_somewhat_smaller_than_the_labelled_ones_are_found(radius):
    detector = train(*dataset([("gem", DIAMOND, radius, 0, "white")] * 2), report=None)
    assert_finds_all(detector, [("gem", DIAMOND, 0.75 * radius, 0, "white")] * 2)


def test_classes_that_differ_in_size_get_one_label_each_and_a_true_table():
    things = [("chip", DIAMOND, 17, 0, "white"), ("gem", DIAMOND, 30, 0, "white")] * 2
    detector, table = with_table(*dataset(things))
    assert [grammar.rivals for grammar in detector.grammars] == [("gem",), ("chip",)]
    fresh = assert_finds_all(detector, things)
    assert table.precision == pytest.approx(fresh.precision, abs=15)


def test_nothing_is_found_in_flat_noisy_or_letterboxed_pictures():
    def patch_on_clutter(seed):
        rng = np.random.default_rng(seed)
        pixels = gaussian_filter(rng.normal(128, 250, (130, 170)), 1.5).clip(0, 255)
        x, y = rng.integers(10, 70, 2)
        pixels[y : y + 50, x : x + 50] = 180
        return pixels.astype(np.uint8), sl.Annotation([[x, y, x + 50, y + 50]], "patch")

    detector = train(*zip(*map(patch_on_clutter, range(6)), strict=True), report=None)
    picture = patch_on_clutter(9)[0]
    noisy = np.random.default_rng(0).normal(150, 2, (200, 300)).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(noisy).save(file, "JPEG", quality=60)
    for empty in (np.full((200, 300), 180, np.uint8), noisy, Image.open(file)):
        assert len(detector.detect(empty)) == 0
    assert len(detector.detect(np.pad(picture, [(70, 70), (0, 0)], constant_values=114))) == 1


def test_crops_need_background_and_then_train():
    images, truths = dataset([("gem", DIAMOND, 22, 0, "white")])
    boxes = [truth.boxes[0].round().astype(int) for truth in truths]
    crops = [image[y1:y2, x1:x2] for image, (x1, y1, x2, y2) in zip(images, boxes, strict=True)]
    whole = [sl.Annotation([[0, 0, *crop.shape[1::-1]]], "gem") for crop in crops]
    with pytest.raises(ValueError, match="no background"):
        train(crops, whole)
    background = makers.picture(7, 200, 300) // 3 + 30
    detector, table = with_table([*crops, background], [*whole, sl.Annotation([], [])])
    assert any("close-ups" in text for text in table.advice)
    assert_finds_all(detector, [("gem", DIAMOND, 22, 0, "white")] * 2)
