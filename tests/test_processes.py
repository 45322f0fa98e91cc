"""Threads, forks, signals and other libraries in the same process."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_limits

import makers
import sparselets as sl
from sparselets import _core

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and affinity masks")


def python(script, **environment):
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    return (result.stdout + result.stderr).strip()


def test_one_model_in_many_threads(pictures):
    detector = sl.Detector([makers.star()])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(detector.detect, pictures * 2))
    for picture, found in zip(pictures * 2, results, strict=True):
        makers.assert_same(found, detector.detect(picture))


def test_the_gil_is_released(detector):
    image, steps, stop = makers.picture(0, 500, 500), [], threading.Event()

    def count():
        while not stop.wait(0.001):
            steps.append(1)

    options = _core.DetectOptions()
    options.thresholds = [0.2]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a release lets the other thread in
    try:
        threading.Thread(target=count).start()
        before = len(steps)
        for _ in range(5):
            detector._plan.search(image, options)
        assert len(steps) > before
    finally:
        stop.set()
        sys.setswitchinterval(interval)


@linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_works(detector, pictures):
    sl.set_num_threads(2)
    expected = detector.detect(pictures[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        makers.assert_same(
            pool.apply_async(detector.detect, (pictures[0],)).get(timeout=120), expected
        )


@pytest.mark.parametrize("other", ["torch", "sklearn.cluster", "cv2"])
def test_import_order_does_not_matter(other):
    pytest.importorskip(other)
    use = "import numpy; print(sparselets.hog_pyramid(numpy.eye(99))[0].max() > 0)"
    for order in (f"{other}, sparselets", f"sparselets, {other}"):
        assert python(f"import {order}; {use}") == "True"


def test_importing_leaves_the_heavy_libraries_out():
    heavy = {"scipy", "sklearn", "matplotlib", "rich"}
    script = f"import sys, sparselets; print({heavy} & set(sys.modules))"
    assert python(script) == "set()"


@linux
def test_thread_limits_are_honoured():
    ask = "import sparselets as sl; print(sl.get_num_threads())"
    assert python(ask, OMP_NUM_THREADS="1") == "1"
    assert python(ask, OMP_NUM_THREADS="2", OMP_THREAD_LIMIT="1") == "1"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert python(f"{pin}; {ask}", OMP_NUM_THREADS="8") == "1"
    sl.set_num_threads(2)
    available = sl.get_num_threads()
    override = "import sparselets as sl; sl.set_num_threads(2)"
    assert python(f"{override}; {ask}", OMP_NUM_THREADS="1") == str(available)
    with threadpool_limits(1):
        assert sl.get_num_threads() == 1
    assert sl.get_num_threads() == available


def test_the_kernel_set_can_be_forced():
    show = "import sparselets; sparselets.show_config()"
    assert "kernel set: scalar" in python(show, SPARSELETS_SIMD="scalar")
    assert "no kernel set 'mmx'" in python(show, SPARSELETS_SIMD="mmx")


@linux
def test_ctrl_c_stops_a_long_call():
    # Left alone, this call takes most of an hour.
    script = """
import numpy as np, signal, sparselets as sl
signal.signal(signal.SIGINT, signal.default_int_handler)
bank, maps = sl.FilterBank(np.ones((400, 40, 40, 8))), [np.ones((900, 900, 8), np.float32)] * 20
print(flush=True)
bank.max_pool(maps)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(timeout=1)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("side", [100, 3000], ids=["short calls", "a long call"])
def test_a_daemon_thread_at_work_does_not_abort_the_exit(side):
    script = f"""
import threading, time, numpy, sparselets as sl
image = numpy.zeros(({side}, {side}), numpy.uint8)
def work():
    while True:
        sl.hog_pyramid(image)
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sl.hog(image[:50, :50])
sl.slow_exit = SlowExit()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""
    assert python(script) == ""


two_cores = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores"
)

IN_A_CHILD = """
import os, signal
if os.fork() == 0:
    signal.alarm(60)
    import numpy, sparselets as sl
    print(sl.hog_pyramid(numpy.eye(300))[0].max() > 0, sl.get_num_threads(), flush=True)
    os._exit(0)
os.wait()
"""


@two_cores
def test_first_import_in_a_forked_child():
    assert python(IN_A_CHILD, OMP_NUM_THREADS="2") == "True 2"
    pytest.importorskip("torch")
    parent = "import torch; torch.ones(1 << 22).exp().sum()"
    assert python(parent + IN_A_CHILD, OMP_NUM_THREADS="2", PYTHONWARNINGS="ignore") == "True 2"


WORKERS = """
import os, signal, threading, time, numpy, sparselets as sl
signal.alarm(60)
def threads():
    return set(os.listdir("/proc/self/task"))
def start_workers():
    before = threads()
    sl.hog_pyramid(numpy.eye(300))
    return threads() - before
"""


@two_cores
def test_a_forked_child_starts_its_own_workers():
    script = """
start_workers()
if os.fork() == 0:
    print(len(start_workers()))
else:
    print(os.wait()[1])
"""
    assert python(WORKERS + script, OMP_NUM_THREADS="2", PYTHONWARNINGS="ignore") == "1\n0"


@two_cores
def test_workers_sleep_between_calls_and_end_with_their_caller():
    script = """
def call():
    (worker,) = start_workers()
    while open(f"/proc/self/task/{worker}/stat").read().rpartition(")")[2].split()[0] != "S":
        time.sleep(0.01)
    print("asleep")
before = threads()
caller = threading.Thread(target=call)
caller.start()
caller.join()
while threads() != before:
    time.sleep(0.01)
print("ended")
"""
    spinning = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "active"}
    assert python(WORKERS + script, **spinning) == "asleep\nended"


@two_cores
def test_bound_openmp_threads_leave_batch_work_all_cores():
    script = """
import os
cores = os.sched_getaffinity(0)
from sparselets.runtime import thread_map
print(all(thread_map(lambda _: os.sched_getaffinity(0) == cores, range(4))))
"""
    assert python(script, OMP_PROC_BIND="true", OMP_NUM_THREADS="2") == "True"
    script = """
(worker,) = start_workers()
while len(os.sched_getaffinity(int(worker))) < 2:
    time.sleep(0.01)
print("free")
"""
    assert python(WORKERS + script, OMP_PROC_BIND="true", OMP_NUM_THREADS="2") == "free"


@two_cores
def test_a_limit_holds_after_a_request_for_more_threads():
    script = """
import sparselets as sl, threadpoolctl
sl.set_num_threads(2)
with threadpoolctl.threadpool_limits(1):
    counts = [sl.get_num_threads()]
counts.append(sl.get_num_threads())
sl.set_num_threads(None)
print(*counts, sl.get_num_threads())
"""
    assert python(script, OMP_NUM_THREADS="1") == "1 2 1"
