"""How near each hot kernel comes to the processor's peak, by the operations that it needs."""

from dataclasses import replace

import numpy as np
import pytest

import sparselets as sl
from baseline import interleaved, peak_flops
from sparselets import _core
from sparselets.detection.grammar import Costs
from workloads import random_filters, random_sparselets


@pytest.fixture(scope="module")
def record(report):
    peak = peak_flops()
    if peak is None:
        pytest.skip("measuring the peak needs a compiler")

    def record(name, operations, seconds):
        shares = report.facts[f"Share of the float peak, {peak / 1e9:.0f} GFLOP/s"]
        shares[name] = f"{operations / seconds / peak:.0%}"

    return record


def pooling(work, bank):
    work.check(bank, bank.max_pool(work.levels))
    return interleaved(lambda: bank.max_pool(work.levels), rounds=3).min()


def fourier_operations(levels, filters):
    """Per tile and filter: three real products at 130 frequencies, and the inverse transform."""
    tiles = sum(-(-(len(level) - 5) // 11) * -(-(level.shape[1] - 5) // 11) for level in levels)
    return tiles * filters * (2 * 3 * 130 * 32 + 3100)


def test_convolution(work, record):
    took = pooling(work, sl.FilterBank(random_filters(960)))
    record("Fourier convolution", fourier_operations(work.levels, 960), took)
    cells = sum(level[..., 0].size for level in work.levels)
    took = pooling(work, sl.FilterBank(random_filters(960, (1, 1, 32))))
    record("direct convolution, 1 x 1", 2 * cells * 960 * 32, took)


@pytest.mark.parametrize("n_atoms", [100, 500])
def test_sparse_product(work, record, n_atoms):
    atoms = pooling(work, sl.FilterBank(random_filters(n_atoms)))
    took = pooling(work, random_sparselets(13_400, n_atoms)) - atoms
    record(f"sparse product, K={n_atoms}", 2 * work.positions * 13_400 * (n_atoms // 10), took)


def test_sixteen_bits(work, record):
    """A scene's descriptor is the one call that runs these kernels and little else."""
    image, scales = np.tile(work.images[0], (2, 2, 1)), [1.0]
    levels = _core.scene_features(image, scales, 8, 32)
    few, many = (random_sparselets(count, 200) for count in (1, 13_400))
    runs = [
        lambda b=bank: _core.describe_scene(b._native, image, scales, 8, 1) for bank in (few, many)
    ]
    np.testing.assert_allclose(runs[0]().ravel(), few.max_pool(levels), atol=0.01)
    features, atoms, both = interleaved(
        lambda: _core.scene_features(image, scales, 8, 32), *runs, rounds=3
    ).min(axis=0)
    record("Fourier convolution, 16 bits", fourier_operations(levels, 200), atoms - features)
    positions = sum((len(level) - 5) * (level.shape[1] - 5) for level in levels)
    record("sparse product, K=200, 16 bits", 2 * positions * 13_400 * 20, both - atoms)


def test_pyramid(work, record):
    """About 12 operations to resize a pixel and 50 for its gradient, 8 a vote and 400 a cell."""
    pyramid = sl.hog_pyramid(work.images[0])
    np.testing.assert_array_equal(pyramid[10], sl.hog(work.images[0]))
    fine, coarse = (sum(m[..., 0].size for m in maps) for maps in (pyramid[:10], pyramid[10:]))
    operations = 64 * coarse * (12 + 50 + 8) + 16 * fine * 8 + 400 * (fine + coarse)
    record("HOG pyramid", operations, interleaved(lambda: sl.hog_pyramid(work.images[0])).min())


@pytest.mark.filterwarnings("ignore::sparselets.CompressionWarning")
def test_deformation(work, record):
    """Parts that move freely by up to 4 cells: 27 additions and maxima for each root position."""
    grammars = work.exact.grammars
    moving = [edge for g in grammars for rule in g.components for edge in rule.edges if edge.reach]
    for edge in moving:
        edge.reach, edge.costs = 4, Costs(dx2=1e-6, dy2=1e-6)
    positions = sum(level[..., 0].size for level in sl.hog_pyramid(work.images[0])[10:])
    free = sl.Detector(grammars)
    parts, sparse = (
        free.banks[-1],
        sl.compress(work.exact.part_bank, work.images, n_atoms=60, sparsity=0.9, rescore=False),
    )
    best = []
    for name, bank in (("deformation", sparse.to_dense()), ("deformation, 16 bits", sparse)):
        detector = free.with_banks({parts: replace(parts, bank=bank)})
        took = min(detector.detect(work.images[0], 100).profile["deformation"] for _ in range(5))
        record(name, positions * len(moving) * 2 * 27, took)
        best.append(detector.detect(work.images[0], -0.8).scores[0])
    assert best[0] == pytest.approx(best[1], abs=1e-4)
