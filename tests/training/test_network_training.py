"""Training on a network's maps, and the choice between that and HOG."""

import multiprocessing
import pickle
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

import makers
import networks
import sparselets as sl
from sparselets.features.networks.mobilenet import mobilenet
from sparselets.training import choice
from sparselets.training.data import TrainingData
from sparselets.training.hog.layout import choose_resolution
from sparselets.training.hog.trainer import HogTrainer
from sparselets.training.network import trainer
from sparselets.training.network.schedule import Stage

pytestmark = pytest.mark.usefixtures("weights")

WEDGE = np.array([(-1, -0.8), (1, 0), (-1, 0.8)])


def scene(seed, labels=("red", "green")):
    """Blots of no steady shape, or wedges that point left or right, on clutter."""
    rng = np.random.default_rng(seed)
    canvas = Image.fromarray(makers.picture(seed, 112, 104 * len(labels)) // 3 + 60)
    boxes, labels = [], rng.permutation(labels).tolist()
    for slot, label in enumerate(labels):
        angles = np.linspace(0, 2 * np.pi, 9)[1:] + rng.random()
        blot = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.6, 1.2, (8, 1))
        outline = {"left": -WEDGE, "right": WEDGE}.get(label, blot)
        points = outline * rng.uniform(26, 36) + [104 * slot + 52, 56] + rng.uniform(-8, 8, 2)
        colour = label if outline is blot else "white"
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), colour)
        boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return np.asarray(canvas), sl.Annotation(boxes, labels)


def dataset(count, start=0, **options):
    return tuple(zip(*(scene(start + i, **options) for i in range(count)), strict=True))


@pytest.fixture(scope="module", autouse=True)
def _short_schedule():
    usual = trainer.choose_schedule
    short = {"pilot": Stage(10000, 150), "held_out": Stage(10000, 200), "final_steps": 250}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            trainer,
            "choose_schedule",
            lambda *a: usual(*a)._replace(**short, folds=1, batch_cells=400),
        )
        yield


@pytest.fixture(scope="module")
def trained():
    reports = []
    return sl.train(*dataset(16), features="mobilenet", report=reports.append), reports[0]


@pytest.fixture(scope="module")
def own_network(tmp_path_factory):
    return networks.save_small(tmp_path_factory.mktemp("network") / "own.onnx")


def test_objects_of_no_steady_shape_are_learnt(trained):
    detector, held_out = trained
    fresh = sl.evaluate(detector, *dataset(10, 100))
    assert min(*fresh.ap.values(), *fresh.precision.values(), *fresh.recall.values()) > 85, fresh
    assert held_out.objects == {"green": 4, "red": 4}
    assert held_out.mean_ap > 80
    assert detector.detect(scene(100)[0]).probabilities.min() > 0.3
    assert "mobilenet" in repr(detector)


@pytest.mark.parametrize("shape", [(200, 300), (1, 1), (7, 1300)])
def test_a_flat_picture_holds_nothing(trained, shape):
    assert len(trained[0].detect(np.full(shape, 180, np.uint8))) == 0


def test_it_saves_pickles_merges_and_selects(trained, tmp_path, monkeypatch):
    detector, image = trained[0], scene(100)[0]
    found = detector.detect(image)
    detector.save(tmp_path / "own.npz")
    sl.Detector([makers.star()]).save(tmp_path / "other.npz")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    merged = sl.load([tmp_path / "own.npz", tmp_path / "other.npz"]).detect(image)
    makers.assert_same(merged[merged.labels != "blob"], found, 1e-5)
    makers.assert_same(pickle.loads(pickle.dumps(detector)).detect(image), found, 0)
    makers.assert_same(detector.select("red").detect(image), found[found.labels == "red"], 1e-5)
    with pytest.warns(sl.CompressionWarning):
        assert sl.compress(detector, [image]) is detector


def test_it_zooms_and_runs_in_windows_on_any_threads(trained):
    detector, (images, truths) = trained[0], dataset(8, 100)
    small = np.asarray(Image.fromarray(images[0]).reduce(3))
    assert sorted(detector.detect(small, zoom=3).labels) == ["green", "red"]
    strip = np.hstack(images)
    boxes = [own.boxes + 208 * i * np.array([1, 0, 1, 0]) for i, own in enumerate(truths)]
    truth = sl.Annotation(np.vstack(boxes), np.concatenate([own.labels for own in truths]))
    assert sl.evaluate(detector, [strip], [truth]).mean_ap > 85
    results = []
    for threads in (1, 3):
        sl.set_num_threads(threads)
        results.append(detector.detect(strip, "recall"))
    makers.assert_same(*results, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is forking safe")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_runs_after_a_fork(trained):
    detector, image = trained[0], scene(100)[0]
    sl.set_num_threads(2)
    expected, context = detector.detect(image), multiprocessing.get_context("fork")
    results = context.Queue()
    # The child uses the session that it inherits, not a copy from a pickle.
    child = context.Process(target=lambda: results.put(detector.detect(image)), daemon=True)
    child.start()
    makers.assert_same(results.get(timeout=120), expected, 0)
    child.join()


def test_it_trains_and_runs_alike_on_a_dask_cluster(trained):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        address, image = cluster.scheduler_address, scene(100)[0]
        shared = sl.train(*dataset(16), features="mobilenet", scheduler=address, report=None)
        found = client.submit(sl.Detector.detect, client.scatter(shared), image).result()
    np.testing.assert_equal(shared.to_arrays(), trained[0].to_arrays())
    makers.assert_same(found, trained[0].detect(image), 0)


@pytest.mark.parametrize(("learnt", "stages"), [(0, 2), (101, 3)])
def test_training_stops_early_once_the_objects_are_learnt(own_network, monkeypatch, learnt, stages):
    fit, steps = trainer.Fitter.fit, []
    monkeypatch.setattr(trainer, "_LEARNT", learnt)
    monkeypatch.setattr(trainer.Fitter, "fit", lambda *a: steps.append(a[2]) or fit(*a))
    sl.train(*dataset(8), features=own_network, report=None)
    assert len(steps) == stages


def test_dinov2_finds_large_objects_on_the_levels_that_share_a_pass(monkeypatch):
    short = {"pilot": Stage(4000, 150), "held_out": Stage(1000, 50), "final_steps": 150}
    usual = trainer.choose_schedule
    monkeypatch.setattr(trainer, "choose_schedule", lambda *a: usual(*a)._replace(**short))
    detector = sl.train(*dataset(12), features="dinov2", report=None)
    images, truths = dataset(4, 100)
    assert sl.evaluate(detector, images, truths).mean_ap > 85
    large = [Image.fromarray(image).resize((832, 448)) for image in images]
    enlarged = [sl.Annotation(own.boxes * 4, own.labels) for own in truths]
    assert sl.evaluate(detector, large, enlarged).mean_ap > 60


def test_objects_somewhat_smaller_than_the_labelled_ones_are_found(trained):
    images, truths = dataset(10, 100)
    small = [Image.fromarray(image).resize((130, 70)) for image in images]
    shrunk = [sl.Annotation(own.boxes * 0.625, own.labels) for own in truths]
    assert min(sl.evaluate(trained[0], small, shrunk).recall.values()) >= 70


def test_the_zoom_keeps_large_images_within_the_limit_on_pixels(monkeypatch):
    specks = [sl.Annotation([[9, 9, 15, 15], [99, 9, 105, 15]], "speck")] * 6
    data = TrainingData(dataset(6)[0], specks)
    assert trainer.choose_zoom(data, mobilenet()) == 4
    monkeypatch.setattr("sparselets._core.MAX_PIXELS", 4 * 112 * 208)
    assert 1.9 < trainer.choose_zoom(data, mobilenet()) < 2
    assert choose_resolution(np.array([[0, 0, 6, 6]]), data.largest_zoom).zoom == 1


def test_a_damaged_network_is_an_error_at_load(trained):
    arrays = trained[0].to_arrays()
    with pytest.raises(ValueError, match="network is damaged"):
        sl.Detector.from_arrays(arrays | {"features0.graph": arrays["features0.graph"][:999]})


def test_mirror_images_of_each_other_stay_apart():
    sides = {"labels": ("left", "right")}
    detector = sl.train(*dataset(16, **sides), features="mobilenet", report=None)
    assert sl.evaluate(detector, *dataset(10, 100, **sides)).mean_ap > 85


def test_an_own_network_trains_alike_on_any_threads_and_resumes(own_network, tmp_path, monkeypatch):
    models = []
    for threads, folder in ((1, None), (3, tmp_path), (1, tmp_path)):
        sl.set_num_threads(threads)
        models.append(sl.train(*dataset(12), features=own_network, checkpoints=folder, report=None))
        if folder:
            monkeypatch.setattr(trainer.NetworkTrainer, "_train", None)
    np.testing.assert_equal(*(model.to_arrays() for model in models[:2]))
    np.testing.assert_equal(*(model.to_arrays() for model in models[1:]))
    assert sl.evaluate(models[0], *dataset(10, 100)).mean_ap > 70


@pytest.mark.parametrize(
    ("hog_preview", "network_preview", "winner", "unfinished"),
    [
        (99, None, "hog", trainer.NetworkTrainer),
        (85, 40, "hog", trainer.NetworkTrainer),
        (20, None, "mobilenet", HogTrainer),
    ],
)
def test_a_clear_loser_is_not_finished(
    monkeypatch, capsys, hog_preview, network_preview, winner, unfinished
):
    monkeypatch.setattr(HogTrainer, "preview", lambda *_: hog_preview)
    monkeypatch.setattr(trainer.NetworkTrainer, "preview", lambda _: network_preview)
    monkeypatch.setattr(unfinished, "train", None)
    detector = sl.train(*dataset(8, labels=("red",)))
    assert f"Chose {winner}:" in capsys.readouterr().err
    assert ("mobilenet" in repr(detector)) == (winner == "mobilenet")


def test_a_close_race_is_settled_by_the_finished_detectors(monkeypatch, capsys):
    monkeypatch.setattr(choice, "_UNBEATABLE", 101)
    monkeypatch.setattr(choice, "_LEAD", 101)
    detector = sl.train(*dataset(8, labels=("left",)))
    assert "Chose hog: on held-out images it scored 100" in capsys.readouterr().err
    assert "mobilenet" not in repr(detector)
