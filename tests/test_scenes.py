import json

import numpy as np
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
from sparselets.learn import METHODS
from sparselets.scenes.svm import fit_svm

HELD_OUT = makers.scenes(6, start=100)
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
    head = fit_svm(descriptors, labels, 3, 30)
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
    assert model.describer_.views == 2


def test_parts_are_located_in_every_view():
    image = np.full((128, 160, 3), 90, np.uint8)
    image[24:48, 104:112] = image[40:48, 104:136] = 255
    describer = sl.scenes.describer.Describer(143, views=8)
    for features in describer.maps(image)[:8]:
        y, x = np.argwhere(features[..., 31] > 0.3).min(axis=0) - 1
        bank = sl.FilterBank(features[None, y : y + 5, x : x + 5] * (np.arange(36) < 31))
        x1, y1, x2, y2 = describer.locate(bank, image)[0, 0]
        assert 90 < x1 <= 112 < x2 < 150
        assert 10 < y1 <= 32 < y2 < 66


@pytest.mark.parametrize(
    ("method", "labelled"), [*((method, True) for method in METHODS), ("response", False)]
)
@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
def test_compression_refits_the_svm(classifier, method, labelled):
    images, labels = makers.scenes(10)
    options = {"iterations": 15} if method == "coarse-to-fine" else {}
    fast = sl.compress(
        classifier,
        images,
        labels if labelled else None,
        method=method,
        n_atoms=16,
        sparsity=0.75,
        **options,
    )
    assert fast.bank_.n_atoms == 16
    assert isinstance(classifier.bank_, sl.FilterBank)
    assert fast.score(*HELD_OUT) > 0.8
    assert sl.compare(classifier, fast, HELD_OUT[0]).agreement > 0.8


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("aaaa", "only one class"),
        ("aaab", "too few images: class 'b'"),
        ("aab", "4 labels"),
        ([1, 1, np.nan, np.nan], "missing"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        sl.SceneClassifier().fit(HELD_OUT[0][:4], list(labels))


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
