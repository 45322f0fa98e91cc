"""How time grows with filters, pixels and threads."""

from functools import partial

import numpy as np
import pytest

import sparselets as sl
from baseline import interleaved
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


@pytest.mark.parametrize("model", ["exact", "compressed"])
@pytest.mark.parametrize("batch", [False, True])
def test_threads(work, report, model, batch):
    sl.set_num_threads(2)
    if sl.get_num_threads() < 2:
        pytest.skip("needs two processors")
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
