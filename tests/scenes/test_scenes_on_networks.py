import json
import pickle
import re
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from PIL import Image
from sklearn.base import clone

import makers
import sparselets as sl
from sparselets.features.networks import named, onnx_file
from sparselets.features.networks.weights import WeightsUnavailableError
from sparselets.scenes.network import NetworkDescriber
from sparselets.scenes.training import choice
from sparselets.scenes.training.task import HeldOut

TRAINING, HELD_OUT = makers.scenes(6), makers.scenes(4, start=100)


@pytest.fixture(scope="module")
def model(weights):
    return sl.SceneClassifier(features="mobilenet", image_size=128).fit(*TRAINING)


@pytest.fixture
def colours(tmp_path):
    """A network that sees only each cell's mean colour."""
    text = """<ir_version: 9, opset_import: ["" : 20]>
    colours (float[1, 3, rows, cols] x) => (float[1, 3, h, w] y) {
        y = AveragePool <kernel_shape = [32, 32], strides = [32, 32]> (x)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "colours.onnx")
    return tmp_path / "colours.onnx"


def stripes(count, start=0):
    """Two classes that differ only by a quarter turn."""
    bars = 90 * (np.arange(96) // 4 % 2).astype(np.uint8)[:, None, None]
    pictures = [makers.picture(start + i, 96, 96) // 2 for i in range(2 * count)]
    pictures = [p + (bars if i % 2 else bars.swapaxes(0, 1)) for i, p in enumerate(pictures)]
    return pictures, ["upright", "lying"] * count


def test_it_classifies_any_mix_of_pictures(model):
    assert model.features_ == "mobilenet"
    assert model.score(*HELD_OUT) > 0.9
    image = HELD_OUT[0][0]
    forms = [image, image[::-1], image[..., 0], image[:1, :1], image[:7], np.tile(image, (9, 5, 1))]
    scores = model.transform(forms) @ model.head_.coef.T + model.head_.intercept
    np.testing.assert_allclose(scores, model.decision_function(forms), atol=1e-5)
    probabilities = model.calibrate(*HELD_OUT).predict_proba(forms)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), scores.argmax(axis=1))


def test_the_descriptor_is_the_maps_mean_and_deviation_over_two_views(model):
    kind, image = model.describer_.kind, makers.picture(1, 150, 260)
    resized = np.asarray(Image.fromarray(image).resize((160, 96), Image.Resampling.BICUBIC))
    maps = [kind.map(np.rot90(resized, turns).copy()) for turns in (0, 1)]
    expected = np.mean([[m.mean(axis=(0, 1)), m.std(axis=(0, 1))] for m in maps], axis=0)
    described = NetworkDescriber(kind, 128, 2).describe_all([image])
    np.testing.assert_allclose(described[0], expected.ravel(), atol=1e-4)


@pytest.mark.usefixtures("weights")
def test_pictures_are_not_turned_where_that_would_hide_their_class():
    model = sl.SceneClassifier(features="mobilenet", image_size=96).fit(*stripes(6))
    assert model.describer_.views == 1
    assert model.score(*stripes(4, 50)) == 1


@pytest.mark.parametrize("views", [1, 2])
def test_explanations_point_at_the_evidence(colours, views):
    def spotted(seed, channel, y, x):
        picture = makers.picture(seed, 128, 512) // 8 + 100
        picture[y : y + 64, x : x + 64, channel] = 255
        return picture

    pictures = [spotted(i, i % 2, 64 * (i % 3 % 2), 32 * i) for i in range(12)]
    model = sl.SceneClassifier(features=colours).fit(pictures, ["red", "green"] * 6)
    describer = NetworkDescriber(model.describer_.kind, 256, views)
    picture = spotted(20, 0, 64, 384)
    boxes, contributions = describer.evidence(picture, model.head_, 1, 3)
    np.testing.assert_allclose(boxes[0], [384, 64, 448, 128], atol=16)
    assert (np.diff(contributions) <= 0).all()
    assert model.explain(picture)[0] == "red"

    assert describer.kind.origin < 0
    describer.kind.origin = 0  # or the map's edges would be shifted out
    score = model.head_.scores(describer.describe_all([picture]))[0, 1] - model.head_.intercept[1]
    assert describer.score_map(picture, model.head_, 1).sum() == pytest.approx(score, abs=1e-4)


def test_a_copy_needs_no_weights_and_no_threads(tmp_path, monkeypatch, model):
    monkeypatch.setattr(named, "NETWORKS", {})
    expected = model.predict_proba(HELD_OUT[0][::4])
    model.save(tmp_path / "a.npz")
    copies = sl.load(tmp_path / "a.npz"), pickle.loads(pickle.dumps(model))
    for threads, other in zip((1, 3), copies, strict=True):
        sl.set_num_threads(threads)
        assert (repr(other), other.get_params()) == (repr(model), model.get_params())
        np.testing.assert_array_equal(other.predict_proba(HELD_OUT[0][::4]), expected)


def test_training_does_not_depend_on_the_threads(model):
    for threads in (1, 3):
        sl.set_num_threads(threads)
        np.testing.assert_array_equal(clone(model).fit(*TRAINING).head_.coef, model.head_.coef)


def test_compress_returns_it_and_says_why(model):
    with pytest.warns(sl.CompressionWarning, match="network mobilenet"):
        assert sl.compress(model, *TRAINING, n_atoms=8) is model
    assert sl.compare(model, model, HELD_OUT[0][:2]).agreement == 1


@pytest.mark.usefixtures("weights")
def test_the_default_takes_the_network_where_it_is_better(capsys):
    model = sl.SceneClassifier(image_size=96).fit(*stripes(4))
    assert model.features_ == "mobilenet"
    assert capsys.readouterr().err == "Chose mobilenet: it was right on all 8 held-out pictures.\n"


def test_the_default_takes_hog_where_it_is_better(monkeypatch, capsys, colours):
    monkeypatch.setattr(named, "mobilenet", lambda: onnx_file.read_backbone(colours))
    model = sl.SceneClassifier(image_size=64).fit(*stripes(6))
    verdict = r"Chose hog: it was right on \S+ of 12 held-out pictures, against \S+ for colours"
    assert re.match(verdict, capsys.readouterr().err)
    assert model.features_ == "hog"
    assert model.score(*stripes(4, 50)) == 1


@pytest.mark.parametrize(
    ("pilot", "validation", "winner"), [(40, None, "network"), (15, 9, "hog"), (15, 10, "network")]
)
def test_hog_is_validated_only_if_its_trial_was_close(model, pilot, validation, winner):
    def with_errors(count):
        return HeldOut(np.eye(2)[(np.arange(100) < count).astype(int)], np.zeros(100, int))

    trainers = {
        "hog": SimpleNamespace(
            pilot=with_errors(pilot), validation=validation and with_errors(validation)
        ),
        "network": SimpleNamespace(
            describer=model.describer_, pilot=with_errors(10), validation=with_errors(10)
        ),
    }
    assert choice.choose(*trainers.values()).winner is trainers[winner]


def test_without_weights_the_default_is_hog(monkeypatch):
    def unavailable():
        raise WeightsUnavailableError

    monkeypatch.setattr(named, "mobilenet", unavailable)
    with pytest.warns(UserWarning, match="uses HOG"):
        assert sl.SceneClassifier(image_size=64).fit(*stripes(2)).features_ == "hog"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "resnet"}, "one of 'hog', 'mobilenet'"),
        ({"features": "mobilenet", "n_parts": 9}, "n_parts is a setting of the part detectors"),
        ({"features": "mobilenet", "image_size": 2000}, "from 64 to 1024"),
    ],
)
@pytest.mark.usefixtures("weights")
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        sl.SceneClassifier(**settings).fit(*TRAINING)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("layout", np.int32([256, 8])),
        ("layout", np.int32([256, 1, 1, 36])),
        ("features.name", np.array([b"HOG"])),
        ("features0.graph", np.uint8([1, 2, 3])),
        ("features0.channels", np.int32(4)),
        ("features0.stride", np.int32(0)),
        ("features0.stride", np.int32(16)),
    ],
)
def test_a_damaged_model_is_refused(colours, name, value):
    arrays = sl.SceneClassifier(features=colours).fit(*stripes(2)).to_arrays()
    with pytest.raises(ValueError, match=r"network|features|array"):
        sl.SceneClassifier.from_arrays(arrays | {name: value}).predict(HELD_OUT[0][:1])


def test_the_commands(tmp_path, run, colours):
    for i, (image, label) in enumerate(zip(*stripes(4), strict=True)):
        (tmp_path / "scenes" / label).mkdir(parents=True, exist_ok=True)
        tinted = image * [1, label == "lying", 1]
        Image.fromarray(tinted.astype(np.uint8)).save(tmp_path / "scenes" / label / f"{i}.png")
    folder, path = tmp_path / "scenes", tmp_path / "model.npz"
    facts = json.loads(
        run("train-scenes", folder, "-o", path, "--features", colours, "--json").stdout
    )
    assert (facts["features"], facts["banks"]) == ("colours.onnx", [])
    assert json.loads(run("evaluate", path, folder, "--folds", 2, "--json").stdout)["accuracy"] > 75
    colours.unlink()
    run("classify", path, folder / "lying", "--draw", tmp_path / "drawn")
    assert len(list((tmp_path / "drawn").iterdir())) == 4
