"""Collects the figures of one run, and writes them as text, JSON and plots."""

import json
import platform
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cache import RESULTS
from sparselets import _core
from sparselets.text import table


@dataclass
class Report:
    source: str = ""
    baseline: list[float] = field(default_factory=list)
    ratios: dict[str, tuple[float, float, float | None]] = field(default_factory=dict)
    """Seconds, share of the baseline, and the target for that share."""
    facts: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """Other figures, by section."""
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    scaling: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))

    def text(self) -> str:
        sections = [f"{processor()}, {_core.kernel_set()} kernels, one thread, {self.source}"]
        if self.ratios:
            rows = [("work", "ms", "of baseline", "speedup", "target", "")]
            for name, (took, share, target) in self.ratios.items():
                verdict = (
                    (f"{target:.3g}", "met" if share <= target else "MISSED")
                    if target
                    else ("", "")
                )
                rows.append(
                    (name, f"{1000 * took:.1f}", f"{share:.4f}", f"{1 / share:.1f}x", *verdict)
                )
            sections += [f"B = {np.median(self.baseline):.3f} s", table(rows)]
        if self.stages:
            names = list(next(iter(self.stages.values())))
            lines = [
                (model, *(f"{1000 * s[n]:.1f}" for n in names)) for model, s in self.stages.items()
            ]
            sections.append(table([("ms by stage", *names), *lines]))
        if self.scaling:
            counts = sorted({count for times in self.scaling.values() for count in times})
            lines = [
                (k, *(f"{1000 * t[c]:.0f}" if c in t else "" for c in counts))
                for k, t in self.scaling.items()
            ]
            sections.append(table([("max_pool, ms by N", *counts), *lines]))
        sections += [table([(title, ""), *facts.items()]) for title, facts in self.facts.items()]
        return "\n\n".join(sections)

    def save(self) -> Path:
        stem = RESULTS / f"speed-{_core.kernel_set()}"
        RESULTS.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".txt").write_text(self.text() + "\n")
        stem.with_suffix(".json").write_text(json.dumps(vars(self)))
        self.figure().savefig(stem.with_suffix(".png"))
        return stem

    def figure(self) -> Figure:
        figure = Figure((12, 4), layout="constrained")
        left, right = figure.subplots(1, 2)
        bottom = np.zeros(len(self.stages))
        for stage in next(iter(self.stages.values()), ()):
            widths = [1000 * stages[stage] for stages in self.stages.values()]
            left.barh(list(self.stages), widths, 0.6, bottom, label=stage)
            bottom += widths
        if self.baseline:
            left.barh("conv2d, parts only", 1000 * np.median(self.baseline), 0.6, color="silver")
        left.set(xlabel="ms", title="20 classes, 500 x 375 pixels, one thread")
        for name, times in self.scaling.items():
            right.loglog(list(times), list(times.values()), "o-", label=name)
        right.set(xlabel="filters", ylabel="seconds", title="max_pool over the same pyramid")
        right.grid(alpha=0.3)
        for axes, data in ((left, self.stages), (right, self.scaling)):
            if data:
                axes.legend()
        return figure


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()
