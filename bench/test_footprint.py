"""Memory, start-up and interruption, each in a new process."""

import json
import subprocess
import sys

import numpy as np
import pytest

from workloads import THRESHOLD

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

DETECT = """
import json, re, sys, time
start = time.perf_counter()
import sparselets as sl
imported = time.perf_counter()
import numpy as np
detector = sl.load(sys.argv[1])
detector.detect(np.zeros((1, 1)))  # prepares the filters
loaded = time.perf_counter()
found = detector.detect(np.load(sys.argv[2]), float(sys.argv[3]))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
times = [imported - start, loaded - imported, time.perf_counter() - loaded]
print(json.dumps([*times, peak, found.scores[0]]))
"""

INTERRUPT = """
import os, signal, sys, threading, time
import numpy as np, sparselets as sl
signal.signal(signal.SIGINT, signal.default_int_handler)
detector, image = sl.load(sys.argv[1]), np.tile(np.load(sys.argv[2]), (10, 10, 1))
sent = []
def interrupt():
    sent.append(time.perf_counter())
    os.kill(os.getpid(), signal.SIGINT)
threading.Timer(1, interrupt).start()
try:
    while True:
        detector.detect(image)
except KeyboardInterrupt:
    print(time.perf_counter() - sent[0])
"""


@pytest.fixture
def child(tmp_path):
    def child(script, detector, image):
        detector.save(tmp_path / "model.npz")
        np.save(tmp_path / "image.npy", image)
        arguments = [tmp_path / "model.npz", tmp_path / "image.npy", str(THRESHOLD)]
        return json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))

    return child


@pytest.mark.parametrize("model", ["exact", "compressed"])
def test_standard_image(child, work, report, model):
    detector = getattr(work, model)
    importing, loading, _, peak, best = child(DETECT, detector, work.images[0])
    facts = report.facts["A new process, all threads"]
    facts["import (target: 0.5 s)"] = f"{importing:.2f} s"
    facts[f"load and prepare, {model} (target: 1 s)"] = f"{loading:.2f} s"
    facts[f"peak memory, {model} (target: 300 MB)"] = f"{peak:.0f} MB"
    assert best == detector.detect(work.images[0], THRESHOLD).scores[0]


@pytest.mark.skipif("not config.getoption('--huge')", reason="takes minutes; pass --huge")
def test_huge_image(child, work, report):
    image = np.tile(work.images[0], (22, 17, 1))[:8192, :8192]
    _, _, took, peak, best = child(DETECT, work.compressed, image)
    report.facts["A new process, all threads"]["8192 x 8192, compressed (target: 2000 MB)"] = (
        f"{peak:.0f} MB, {took:.0f} s"
    )
    assert best > work.compressed.detect(work.images[0], THRESHOLD).scores[0] - 0.5


def test_interruption(child, work, report):
    """A detection that went on to its end would take many seconds more."""
    delay = child(INTERRUPT, work.exact, work.images[0])
    report.facts["A new process, all threads"]["Ctrl-C (target: 1 s)"] = f"{delay:.2f} s"
    assert delay < 1
