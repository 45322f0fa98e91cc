import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import makers
import sparselets as sl
from sparselets import _core
from sparselets.scenes.calibration import TemperatureScaling
from sparselets.scenes.inputs import check_labels
from sparselets.scenes.layout import SCALES, PartLayout
from sparselets.scenes.svm import fit_one_vs_rest

HELD_OUT = makers.scenes(6, start=100)
FORMAT_1 = Path(__file__).parents[1] / "saved/v1-classifier.npz"
SMALL = ["--parts", 24, "--views", 2, "--grid", 1, "--image-size", 96]


@pytest.fixture
def folder(tmp_path):
    for i, (image, label) in enumerate(zip(*makers.scenes(6), strict=True)):
        (tmp_path / "scenes" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "scenes" / label / f"{i:02}.png")
    return tmp_path / "scenes"


@pytest.mark.parametrize("shape", [(40, 90), (90, 12)], ids=["dual", "primal"])
def test_the_svm_equals_liblinears(shape):
    rng = np.random.default_rng(0)
    labels = np.arange(shape[0]) % 3
    descriptors = (rng.normal(size=shape) + 2 * np.eye(3, shape[1])[labels]).astype(np.float32)
    head = fit_one_vs_rest(descriptors, labels, 3, 30)
    reference = LinearSVC(C=30, tol=1e-9, max_iter=100_000).fit(descriptors, labels)
    np.testing.assert_allclose(head.coef, reference.coef_, atol=5e-3)
    np.testing.assert_allclose(head.intercept, reference.intercept_, atol=5e-3)


def test_it_classifies_any_mix_of_pictures(tmp_path, classifier):
    assert classifier.score(*HELD_OUT) > 0.9
    image = makers.scene("rings", 200)
    Image.fromarray(image).save(tmp_path / "a.png")
    forms = [image, tmp_path / "a.png", image / 255, Image.fromarray(image).resize((150, 140))]
    assert classifier.predict(forms).tolist() == ["rings"] * 4
    odd = [image[..., 0], image[:1, :1], image[:7]]
    assert np.isfinite(classifier.decision_function(odd)).all()
    descriptors = classifier.transform(forms)
    assert descriptors.shape == (4, 4 * 5 * 48)
    np.testing.assert_allclose(
        descriptors @ classifier.head_.coef.T + classifier.head_.intercept,
        classifier.decision_function(forms),
        atol=1e-5,
    )


def test_it_is_a_scikit_learn_estimator(classifier):
    images, labels = makers.scenes(8, kinds=("rings", "slashes"))
    fresh = clone(classifier)
    with pytest.raises(NotFittedError):
        fresh.predict(images)
    assert cross_val_score(fresh, images, labels, cv=2, scoring="roc_auc").min() > 0.9
    numbers = np.array(labels) == "rings"
    assert (
        make_pipeline(fresh, LogisticRegression())
        .fit(np.array(images), numbers)
        .score(images, numbers)
        > 0.9
    )


def test_it_takes_a_users_bank(tmp_path):
    bank = sl.FilterBank(makers.related_filters(60, (3, 3, 32), rank=60))
    model = sl.SceneClassifier(bank=bank, image_size=96).fit(*makers.scenes(10))
    assert model.bank_ is bank
    assert model.score(*HELD_OUT) > 0.8
    model.save(tmp_path / "a.npz")
    np.testing.assert_array_equal(clone(sl.load(tmp_path / "a.npz")).bank.weights, bank.weights)


def test_the_layout_suits_the_pictures():
    images, labels = makers.scenes(8, kinds=("slashes",))
    turned = [image.swapaxes(0, 1)[::-1] for image in makers.scenes(8, 50, ("slashes",))[0]]
    stripes = 90 * (np.arange(96) // 6 % 2).astype(np.uint8)[:, None, None]
    upright = [i // 2 + stripes for i in images] + [i // 2 + stripes.swapaxes(0, 1) for i in turned]
    model = sl.SceneClassifier(n_parts=16, image_size=96).fit(upright, labels + ["turned"] * 8)
    assert model.describer_.layout.views == 2


def test_parts_are_located_in_every_view():
    image = np.full((128, 160, 3), 90, np.uint8)
    image[24:48, 104:112] = image[40:48, 104:136] = 255
    layout = PartLayout(143, views=8)
    for features in layout.maps(image)[:8]:
        y, x = np.argwhere(features[..., 31] > 0.3).min(axis=0) - 1
        bank = sl.FilterBank(features[None, y : y + 5, x : x + 5] * (np.arange(36) < 31))
        x1, y1, x2, y2 = layout.locate(bank, image)[0, 0]
        assert 90 < x1 <= 112 < x2 < 150
        assert 10 < y1 <= 32 < y2 < 66


@pytest.mark.parametrize(
    ("shape", "target"),
    [((375, 500), (83, 111)), ((40, 50), (86, 107)), ((7, 300), (48, 192)), ((97, 95), (97, 95))],
)
def test_pictures_are_resized_as_by_pillow(shape, target):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)[::-1]
    resized = Image.fromarray(image).resize(target[::-1], Image.Resampling.BICUBIC)
    expected = _core.scene_features(np.asarray(resized), SCALES, 1, 36)
    np.testing.assert_allclose(PartLayout(96).maps(image)[0], expected[0], atol=1e-3)


@pytest.mark.parametrize(
    "classes", [None, ["a b", "é", "z"], [-3, 0, 2**40], [0.1, 2.0, 3.5]], ids=str
)
def test_a_cpp_program_classifies_as_python_does(tmp_path, classifier, classes):
    if not os.environ.get("SPARSELETS_CONSUMER"):
        pytest.skip("SPARSELETS_CONSUMER does not name a build of examples/embed")
    program = Path(os.environ["SPARSELETS_CONSUMER"]).with_stem("classify")
    path, image = FORMAT_1, makers.scene("rings", 5, 150)[:110]
    if classes:
        renamed, path = pickle.loads(pickle.dumps(classifier)), tmp_path / "model.npz"
        renamed.classes_ = np.array(classes)
        renamed.save(path)
    image.tofile(tmp_path / "pixels")
    label, *lines = subprocess.check_output(
        [program, path, tmp_path / "pixels", "110", "150"], encoding="utf-8"
    ).splitlines()
    rows, model = np.array([line.split("\t") for line in lines]), sl.load(path)
    assert label == str(model.predict([image])[0])
    assert rows[:, 0].tolist() == [str(name) for name in model.classes_]
    expected = [model.class_scores(image), *(model.predict_proba([image]) if classes else [])]
    np.testing.assert_array_equal(rows[:, 1:].astype(float).T, expected)


def test_probabilities_agree_with_predict_and_survive_saving(tmp_path, classifier):
    probabilities = classifier.predict_proba(HELD_OUT[0])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(
        classifier.classes_[probabilities.argmax(axis=1)], classifier.predict(HELD_OUT[0])
    )
    assert probabilities.max(axis=1).mean() > 0.8
    classifier.save(tmp_path / "a.npz")
    for other in (sl.load(tmp_path / "a.npz"), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_array_equal(other.predict_proba(HELD_OUT[0]), probabilities)


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.5, (5000, 4))
    labels = (scores / 0.3 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert TemperatureScaling.fit(scores, labels).temperature == pytest.approx(0.3, rel=0.05)


def test_meaningless_labels_give_even_probabilities():
    """Parts recognise the pictures that they were mined from, which must not pass for skill."""
    images = [makers.picture(seed, 96, 96) for seed in range(80)]
    model = sl.SceneClassifier(64, views=1, grid=1, image_size=96).fit(images[:60], [0, 1] * 30)
    assert model.predict_proba(images[60:]).max(axis=1).mean() < 0.62


def test_format_1_has_no_probabilities_until_it_is_calibrated():
    model, (images, labels) = sl.load(FORMAT_1), HELD_OUT
    assert clone(model).features == "hog"
    with pytest.raises(ValueError, match=r"calibrate\(images, labels\)"):
        model.predict_proba(images)
    with pytest.raises(ValueError, match="needs 10 pictures"):
        model.calibrate(images[:3], labels[:3])
    probabilities = model.calibrate(*makers.scenes(30, start=200)).predict_proba(images)
    assert probabilities.max(axis=1).mean() == pytest.approx(model.score(images, labels), abs=0.15)


@pytest.mark.parametrize(
    ("name", "value"), [("temperature", 0.0), ("labels", np.int32([7])), ("scores", np.ones(3))]
)
def test_a_damaged_calibration_is_refused(classifier, name, value):
    arrays = classifier.to_arrays() | {f"calibration.{name}": np.array(value)}
    with pytest.raises(ValueError, match=r"temperature|calibration"):
        sl.SceneClassifier.from_arrays(arrays)


def test_set_output_and_an_open_seed(tmp_path):
    images, labels = makers.scenes(4)
    model = sl.SceneClassifier(12, views=1, grid=1, image_size=96, seed=None)
    table = model.set_output(transform="pandas").fit_transform(pd.Series(images), labels)
    assert table.columns.tolist() == model.get_feature_names_out().tolist()
    assert table.shape == (12, 48)
    assert model.explain(images[0])[0] == labels[0]
    assert not np.array_equal(clone(model).fit(images, labels).bank_.weights, model.bank_.weights)
    model.save(tmp_path / "a.npz")
    assert sl.load(tmp_path / "a.npz").seed is None


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, list, np.ndarray.tolist])
def test_rows_of_numbers_are_not_pictures(classifier, form):
    rows = form(np.random.default_rng(0).random((4, 50)))
    with pytest.raises(ValueError, match="shape"):
        classifier.predict(rows)
    with pytest.raises(ValueError, match="shape"):
        sl.SceneClassifier().fit(rows, list("aabb"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aaaa", "only one class"),
        ("aaab", "too few images: class 'b'"),
        ("aab", "4 labels"),
        ([1, 1, np.nan, np.nan], "missing"),
        *((["a", "a", gap, gap], "missing") for gap in (np.nan, None, pd.NA, pd.NaT, "")),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        sl.SceneClassifier().fit(HELD_OUT[0][:4], list(labels))


@pytest.mark.parametrize("labels", [["b", "a", "c"], [7, 5, 6]], ids=["names", "numbers"])
def test_labels_may_be_a_column(labels):
    table = pd.DataFrame({"kind": labels}, index=[2, 0, 1])
    for form in (table, table.astype("category"), table.values, table.values.tolist(), table.kind):
        assert check_labels(form, 3).tolist() == labels
    for wrong in (table.T, table.assign(b=1, c=2), dict.fromkeys(labels), set(labels)):
        with pytest.raises(ValueError, match="3 labels"):
            check_labels(wrong, 3)


def test_the_commands(tmp_path, run, folder):
    model = tmp_path / "model.npz"
    run("train-scenes", folder, "-o", model, *SMALL)
    lines = run(
        "classify", model, folder / "rings", "--json", "--draw", tmp_path / "drawn"
    ).stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["rings"] * 6
    assert len(list((tmp_path / "drawn").iterdir())) == 6

    result = json.loads(
        run("evaluate", model, folder, "--json", "--confusion", tmp_path / "c.png").stdout
    )
    assert (result["accuracy"], result["confusion"]) == (100, (6 * np.eye(3)).tolist())
    assert Image.open(tmp_path / "c.png").width > 100
    run(
        "compress",
        model,
        "--images",
        folder,
        "--labelled",
        "--atoms",
        12,
        "--sparsity",
        0.5,
        "-o",
        tmp_path / "fast.npz",
    )
    folds = json.loads(
        run("evaluate", tmp_path / "fast.npz", folder, "--folds", 2, "--json").stdout
    )
    assert np.sum(folds["confusion"]) == 18
    assert folds["accuracy"] > 60


def test_lists_in_the_form_of_mit67(tmp_path, run, folder):
    names = [f"{path.parent.name}/{path.name}" for path in sorted(folder.glob("*/*"))]
    train, test, model = (
        tmp_path / "TrainImages.txt",
        tmp_path / "TestImages.txt",
        tmp_path / "model.npz",
    )
    train.write_text("\r\n".join(name for name in names if name not in names[::3]))
    test.write_text("\ufeff" + "\n\n".join(names[::3]).replace("/", "\\"), encoding="utf-8")
    run("train-scenes", folder, "--train-list", train, "-o", model, *SMALL)
    tested = run("evaluate", model, folder, "--test-list", test, "--json").stdout
    assert np.sum(json.loads(tested)["confusion"]) == 6
    assert (
        run("evaluate", model, folder, "--train-list", train, "--test-list", test, "--json").stdout
        == tested
    )
    assert (
        "both lists"
        in run(
            "evaluate", model, folder, "--train-list", test, "--test-list", test, status=1
        ).stderr
    )


def test_bad_folders(tmp_path, run, folder):
    (folder / "rings/broken.jpg").write_text("words")
    assert "broken.jpg" in run("train-scenes", folder, "-o", tmp_path / "a.npz", status=1).stderr
    (folder / "void").mkdir()
    assert (
        "void: this class folder"
        in run("train-scenes", folder, "-o", tmp_path / "a.npz", status=1).stderr
    )
    assert (
        "each class"
        in run("train-scenes", folder / "rings", "-o", tmp_path / "a.npz", status=1).stderr
    )
