"""What the library is measured against: PyTorch's convolution, and the processor's peak."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sparselets import _core
from sparselets._typing import Array
from workloads import random_filters

_FLAGS = {"avx2": ["-mavx2", "-mfma", "-DLANES=8"], "avx512": ["-mavx512f", "-DLANES=16"]}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def interleaved(*runs: Callable[[], object], rounds: int = 5) -> Array:
    """(rounds, runs) seconds, after one round to warm up."""
    return np.array([[seconds(run) for run in runs] for _ in range(rounds + 1)])[1:]


def conv2d(
    levels: list[Array], weights: Array | None = None, threads: int = 1
) -> Callable[[], None]:
    """oneDNN in float32 and the faster of its two layouts; by default B, with 960 filters."""
    if _core.kernel_set() == "avx2":
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
    import torch

    filters = random_filters(960) if weights is None else weights

    def in_layout(layout: torch.memory_format, count: int | None) -> Callable[[], None]:
        kernel, *maps = (
            torch.tensor(array).permute(0, 3, 1, 2).contiguous(memory_format=layout)
            for array in (filters[:count], *(level[None] for level in levels))
        )

        def run() -> None:
            # PyTorch may share our OpenMP, so its thread count is put back.
            before = torch.get_num_threads()
            torch.set_num_threads(threads)
            with torch.inference_mode():
                for features in maps:
                    torch.nn.functional.conv2d(features, kernel)
            torch.set_num_threads(before)

        return run

    trials = {
        layout: in_layout(layout, 960) for layout in (torch.contiguous_format, torch.channels_last)
    }
    times = [(seconds(run), i) for _ in range(3) for i, run in enumerate(trials.values())]
    return in_layout(list(trials)[min(times)[1]], None)


def peak_flops() -> float | None:
    """Of one core with the kernel set's vectors; None without a compiler."""
    if not shutil.which("c++"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("peak.cpp")
        flags = _FLAGS.get(_core.kernel_set(), ["-DLANES=4"])
        subprocess.run(
            ["c++", "-O2", "-ffp-contract=fast", *flags, source, "-o", program], check=True
        )
        return max(float(subprocess.check_output([program])) for _ in range(5))
