"""Training uses sparselets, returns them, and shares its work, with no change to the result."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from shapes import ARROW, DIAMOND, MIXED, dataset, scene
from sparselets.runtime import serial_blas
from sparselets.training import data as training_data
from sparselets.training.data import TrainingData
from sparselets.training.hog import rotation, rounds, stages
from sparselets.training.hog.typical import TypicalWindows

train = partial(sl.train, features="hog", report=None)


def turned_arrows(seeds):
    def arrows(seed):
        angles = np.random.default_rng(seed).uniform(0, 360, 3)
        return scene(seed, [("arrow", ARROW, 28, angle, "white") for angle in angles])

    return tuple(zip(*map(arrows, seeds), strict=True))


@pytest.fixture(scope="module")
def with_parts(tmp_path_factory):
    """A compressed and an exact detector, their tables, and the detectors that mined negatives."""
    folder, tables, miners = tmp_path_factory.mktemp("classes"), [], []
    searcher = stages._searcher
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rotation, "_PICTURES", 40)
        patch.setattr(stages, "_GOOD_ENOUGH", 101)
        patch.setattr(stages, "_PART_GAIN", -101)
        patch.setattr(stages, "_searcher", lambda *a: miners.append(searcher(*a)) or miners[-1])
        options = {"rotations": 8, "checkpoints": folder, "report": tables.append}
        fast = train(*turned_arrows(range(14)), **options)
        exact = train(*turned_arrows(range(14)), compress=False, **options)
    return fast, exact, tables, miners


def test_the_result_is_compressed_unless_that_is_refused(with_parts):
    fast, exact, tables, _ = with_parts
    assert fast.rescores
    assert not exact.rescores
    assert fast.cost() < exact.cost() / 2
    np.testing.assert_array_equal(fast.thresholds, exact.thresholds)
    images, truths = turned_arrows(range(100, 108))
    assert sl.compare(exact, fast, images).agreement >= 0.98
    fresh = sl.evaluate(fast, images, truths)
    assert fresh.mean_ap > 90
    assert [table.mean_ap for table in tables] == pytest.approx([fresh.mean_ap] * 2, abs=10)


def test_parts_are_mined_with_sparselets(with_parts):
    miners = [miner for miner in with_parts[3] if miner.part_banks]
    assert len(miners) >= 4
    assert all(miner.rescores for miner in miners)


def test_compressing_again_starts_from_the_original_filters(with_parts):
    fast, exact, _, _ = with_parts
    images, _ = turned_arrows(range(14))
    again, once = (sl.compress(model, images, tolerance=0.05) for model in (fast, exact))
    assert again.rescores
    np.testing.assert_equal(again.to_arrays(), once.to_arrays())


def test_a_few_roots_stay_exact_without_a_warning(recwarn):
    assert not train(*dataset(MIXED, 14), classes="gem").rescores
    assert not recwarn


def test_images_with_nothing_like_the_class_are_not_searched_again(monkeypatch):
    monkeypatch.setattr(rounds, "_LEAST_HARD", 1)
    images, truths = dataset([("gem", DIAMOND, 22, 0, "white")] * 2)
    decoys, _ = dataset([("kite", DIAMOND, np.array([22, 19]), 10, "white")] * 2, 2, start=50)
    plain = [makers.picture(seed, 110, 160) // 8 for seed in range(6)]
    nothing = [sl.Annotation([], [])] * 8
    with serial_blas():
        data = TrainingData([*images, *decoys, *plain], [*truths, *nothing])
        trainer = stages.ClassTrainer("gem", data, 1, TypicalWindows(data.images))
        trainer.train()
    assert trainer._order.easy
    assert trainer._order.easy <= set(range(8, 14))


def test_only_so_many_images_stay_decoded(tmp_path, monkeypatch):
    images, truths = dataset(MIXED)
    paths = [tmp_path / f"{i}.png" for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    monkeypatch.setattr(training_data, "_DECODED_BYTES", 2 * images[0].nbytes)
    data = TrainingData(paths, truths)
    np.testing.assert_equal(data.images[:2], images[:2])
    assert data.images[2:] == paths[2:]
    assert data.sources == paths


def test_a_cluster_gives_the_same_detector_though_a_worker_dies(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    images, truths = dataset(MIXED)
    with ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, **loopback))
        address = cluster.scheduler_address
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        # Without a nanny, whose restarts are Dask's own affair and sometimes stall.
        options = ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
        options += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        for _ in range(2):
            command = [sys.executable, "-m", "dask", "worker", address, *options]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        client.wait_for_workers(2, timeout=120)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        monkeypatch.chdir(tmp_path)  # the workers stay behind, and cannot open these files
        paths = [f"{i}.png" for i in range(len(images))]
        for path, image in zip(paths, images, strict=True):
            Image.fromarray(image).save(path)
        processes = client.run(os.getpid)
        shared = thread.submit(train, paths, truths, scheduler=address)
        busy = []
        while not busy:
            assert not shared.done(), shared.result()
            time.sleep(0.01)
            busy = [w for w, tasks in client.processing().items() if "_on_worker" in str(tasks)]
        os.kill(processes[busy[0]], signal.SIGKILL)
        np.testing.assert_equal(shared.result().to_arrays(), train(paths, truths).to_arrays())
