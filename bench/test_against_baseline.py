"""One thread against B. The targets are reported, not asserted: they depend on the machine."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import sparselets as sl
from baseline import conv2d, seconds
from sparselets import _core
from sparselets.detection.search import Proposer, Search, SparseletSettings
from sparselets.evaluation.evaluate import reproduced
from workloads import THRESHOLD, random_filters, random_sparselets

STAGES = ("pyramid", "roots", "parts", "deformation", "selection")
MANY = 13_400


@pytest.mark.parametrize(("n_atoms", "speedup"), [(None, 2.5), (300, 5), (100, 10)])
def test_correlate(race, work, n_atoms, speedup):
    bank = random_sparselets(960, n_atoms) if n_atoms else sl.FilterBank(random_filters(960))
    name = f"K={n_atoms}" if n_atoms else "exact"
    race(
        f"correlate, 960 filters, {name}",
        lambda _: bank.correlate(work.levels),
        1 / speedup,
        keep=partial(work.check, bank),
    )


@pytest.fixture(scope="module")
def many_in_baselines(work, baseline):
    """conv2d of 13,400 filters, in units of B; never more than in proportion."""
    many = conv2d(work.levels, random_filters(MANY))
    before, took, after = map(seconds, (baseline, many, baseline))
    return min(2 * took / (before + after), MANY / 960)


@pytest.mark.parametrize(("n_atoms", "speedup"), [(500, 10), (100, 45)])
def test_max_pool(race, work, many_in_baselines, n_atoms, speedup):
    bank = random_sparselets(MANY, n_atoms)
    name = f"max_pool, 13,400 filters, K={n_atoms}"
    work.check(
        bank, race(name, lambda _: bank.max_pool(work.levels), 1 / speedup, many_in_baselines)[-1]
    )


def test_pyramid(race, work):
    def check(pyramid):
        np.testing.assert_array_equal(pyramid[10], sl.hog(work.images[0]))

    race("HOG pyramid", lambda _: sl.hog_pyramid(work.images[0]), 0.015, keep=check)


DEFAULT_TARGET, LOW_TARGET = (0.035, 0.11) if _core.kernel_set() == "avx512" else (0.03, 0.09)


@pytest.mark.parametrize(
    ("model", "threshold", "target"),
    [
        ("exact", None, 0.55),
        ("exact", THRESHOLD, 0.55),
        ("compressed", None, DEFAULT_TARGET),
        ("compressed", THRESHOLD, LOW_TARGET),
    ],
)
def test_detect(race, work, report, model, threshold, target):
    detector, name = getattr(work, model), f"{model}, {threshold or 'default'}"
    results = race(
        f"detect, 20 classes, {name}",
        lambda i: detector.detect(work.images[i % 5], threshold),
        target,
        rounds=10,
    )
    report.stages[name] = {s: float(np.median([f.profile[s] for f in results])) for s in STAGES}
    # The exact detector's answer is checked against its single-position scoring, which shares no
    # code with the scan; the compressed one's against the exact one.
    other = work.exact if model == "compressed" else rescoring_twin(work.exact)
    errors = []
    for image, found in zip(work.images, results, strict=False):
        expected = other.detect(image, threshold)[:10]
        rows = reproduced(expected, found, 0.99)
        errors += (np.append(found.scores, np.inf)[rows] - expected.scores).tolist()
    assert (np.abs(errors) < 1e-4).mean() >= (0.98 if model == "compressed" else 1)


def rescoring_twin(detector):
    """Its parts propose for themselves, so every score comes from single responses."""
    whole = Search(Proposer.SPARSELET_SCAN, SparseletSettings(margin=0.02, reach=256, span=1))
    twin = sl.Detector([replace(grammar, search=whole) for grammar in detector.grammars])
    parts = twin.banks[-1]
    errors = np.zeros(len(parts.bank), np.float32)
    return twin.with_banks({parts: replace(parts, original=parts.bank, errors=errors)})
