"""`pytest bench`: every benchmark checks its answer, and a report follows."""

import numpy as np
import pytest

import sparselets as sl
from baseline import conv2d, seconds
from report import Report
from workloads import Work

REPORT = Report()


def pytest_addoption(parser):
    parser.addoption("--huge", action="store_true", help="also scan an 8192 x 8192 image")


@pytest.fixture(autouse=True)
def _one_thread():
    sl.set_num_threads(1)


@pytest.fixture(scope="session")
def report():
    return REPORT


@pytest.fixture(scope="session")
def work():
    work = Work()
    REPORT.source = work.source
    return work


@pytest.fixture(scope="session")
def baseline(work):
    pytest.importorskip("torch", reason="the baseline is PyTorch's: pip install '.[bench]'")
    return conv2d(work.levels)


@pytest.fixture
def race(benchmark, baseline):
    """Times `run(round)` in turns with B. Records the median ratio and returns every result."""

    def race(name, run, target=None, baselines=1.0, rounds=5, keep=lambda result: result):
        theirs, ours, results = [], [], []
        run(0)

        def turn():
            theirs.append(seconds(baseline))

        def timed():
            ours.append(seconds(lambda: results.append(run(len(ours)))))

        def tidy():
            results[-1] = keep(results[-1])

        benchmark.pedantic(timed, setup=turn, teardown=tidy, rounds=rounds)
        share = float(np.median(np.divide(ours, theirs))) / baselines
        REPORT.baseline += theirs
        REPORT.ratios[name] = (float(np.median(ours)), share, target)
        benchmark.extra_info.update(share_of_baseline=share, speedup=1 / share)
        return results

    return race


def pytest_terminal_summary(terminalreporter):
    if REPORT.ratios or REPORT.facts or REPORT.scaling:
        terminalreporter.section("speedup report")
        terminalreporter.write_line(REPORT.text())
        terminalreporter.write_line(f"\nSaved as {REPORT.save()}.txt, .json and .png")
