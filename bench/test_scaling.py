"""How time grows with filters, pixels and threads."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pytest

import sparselets as sl
from baseline import interleaved
from sparselets.io.video import Frame, VideoWriter
from workloads import THRESHOLD, random_filters, random_sparselets


@pytest.mark.parametrize("count", [48, 200, 960, 3000, 13_400, 100_000])
@pytest.mark.parametrize("n_atoms", [None, 300, 100])
def test_filters(benchmark, work, report, count, n_atoms):
    bank = random_sparselets(count, n_atoms) if n_atoms else sl.FilterBank(random_filters(count))
    bank.max_pool(work.levels[-1])
    best = benchmark.pedantic(bank.max_pool, (work.levels,), rounds=3 if count < 5000 else 1)
    report.scaling[f"K={n_atoms}" if n_atoms else "exact"][count] = benchmark.stats["median"]
    work.check(bank, best)


@pytest.mark.parametrize("model", ["exact", "compressed"])
def test_pixels(work, report, model):
    detect = partial(getattr(work, model).detect, threshold=THRESHOLD)
    tiles = work.images * 2
    large = np.vstack([np.hstack(tiles[:5]), np.hstack(tiles[:4:-1])])
    times = interleaved(
        lambda: detect(large), lambda: [detect(tile) for tile in work.images], rounds=3
    )
    growth = np.median(5 * times[:, 0] / times[:, 1])
    report.facts["Time for ten times the pixels (target: 10)"][model] = f"{growth:.1f}x"
    assert detect(large).scores[0] > max(detect(tile).scores[0] for tile in work.images) - 0.5


@pytest.fixture
def _two_processors():
    sl.set_num_threads(2)
    if sl.get_num_threads() < 2:
        pytest.skip("needs two processors")


@pytest.mark.usefixtures("_two_processors")
@pytest.mark.parametrize("model", ["exact", "compressed"])
@pytest.mark.parametrize("batch", [False, True])
def test_threads(work, report, model, batch):
    detector, scores = getattr(work, model), {}

    def run(threads):
        sl.set_num_threads(threads)
        if batch:
            results = detector.detect_many(work.images * 4, threshold=THRESHOLD)
        else:
            results = [detector.detect(work.images[0], THRESHOLD)]
        scores[threads] = [(found.scores, found.boxes) for found in results]

    times = interleaved(partial(run, 1), partial(run, 2), rounds=3 if batch else 15)
    name = f"{model}, {'20 images' if batch else 'one image'}"
    report.facts["Two threads over one (target: 1.8)"][name] = (
        f"{np.median(times[:, 0] / times[:, 1]):.2f}x"
    )
    np.testing.assert_equal(scores[1], scores[2])


@contextmanager
def busy_machine():
    """One program for each core, which computes until the block or this process ends."""
    spin = f"import os\nprint(flush=True)\nwhile os.getppid() == {os.getpid()}: pass"
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            program = subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE)
            stack.enter_context(program)
            stack.callback(program.kill)
            program.stdout.readline()
        yield


@pytest.mark.usefixtures("_two_processors")
@pytest.mark.parametrize("model", ["exact", "compressed"])
def test_busy_machine(work, report, model):
    detector, scores = getattr(work, model), {}

    def run(threads):
        sl.set_num_threads(threads)
        scores[threads] = [detector.detect(image).scores for image in work.images]

    with busy_machine():
        one, two = interleaved(partial(run, 1), partial(run, 2), rounds=5).sum(axis=0)
    facts = report.facts["Two threads' time over one's, every core busy (target: at most 1.1)"]
    facts[model] = f"{two / one:.2f}x"
    np.testing.assert_equal(scores[1], scores[2])


@pytest.mark.usefixtures("_two_processors")
def test_video(work, report, tmp_path):
    """A camera pans over the photographs. The time of a clip of one frame is taken off."""
    pytest.importorskip("av")
    model, scene, printed = tmp_path / "model.npz", work.frame(1200, 360), {}
    work.compressed.save(model)
    for frames in (1, 100):
        writer = VideoWriter(tmp_path / f"{frames}.mp4")
        for i in range(frames):
            writer.write(Frame(i, i / 25, 1 / 25, scene[:, 5 * i : 5 * i + 640].copy()))
        writer.finish()

    def run(threads, frames):
        program = [sys.executable, "-m", "sparselets", "--threads", str(threads)]
        printed[threads, frames] = subprocess.check_output(
            [*program, "detect", model, tmp_path / f"{frames}.mp4", "--json"]
        )

    runs = (partial(run, threads, frames) for frames in (100, 1) for threads in (1, 2))
    whole, start = interleaved(*runs, rounds=2).min(axis=0).reshape(2, 2)
    one, two = whole - start
    report.facts["Two threads over one (target: 1.8)"]["compressed, video of 640 x 360"] = (
        f"{one / two:.2f}x, {99 / two:.0f} frames a second"
    )
    assert printed[1, 100] == printed[2, 100]
    assert len(printed[2, 100].splitlines()) == 100
