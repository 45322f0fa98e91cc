"""Accuracy on PASCAL VOC 2007: the exact and default detectors, and Cheng et al. 2015's results.

Models learn from trainval only. Results are cached, so a stopped run goes on where it was.
"""

import argparse
import time
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import sparselets as sl
from cache import Cache, NotCachedError, cell
from sparselets.detection.matching import HIT, IGNORED
from sparselets.evaluation.evaluate import Evaluation, default_thresholds, score
from sparselets.learn import METHODS
from sparselets.text import table

PUBLISHED_AP = (
    28.9, 59.5, 10.0, 15.2, 25.5, 49.6, 57.9, 19.3, 22.4, 25.2,
    23.3, 11.1, 56.8, 48.7, 41.9, 12.2, 17.8, 33.6, 45.1, 41.6,
)  # fmt: skip
PUBLISHED_TABLE = {
    "reconstructive": {100: 24.13, 300: 30.64},
    "discriminative": {100: 29.21, 300: 31.89},
    "coarse-to-fine": {100: 30.32, 300: 32.25},
}
ROWS = {method: {"method": method} for method in METHODS}
ROWS["paper"] = {"method": "coarse-to-fine", "loss": "paper"}
TABLE_SIZES, FIGURE_SIZES = (100, 300), (100, 150, 200, 250, 300)
CHUNK = 500
TIMED_IMAGES = 4


def pooled(result: Evaluation) -> tuple[str, str]:
    """Precision and recall at the default thresholds, of all detections and all objects."""
    outcomes = np.concatenate(
        [m.outcomes[m.scores > result.thresholds[name]] for name, m in result.matches.items()]
    )
    hits, counted = (outcomes == HIT).sum(), (outcomes != IGNORED).sum()
    return f"{hits / counted:.1%}", f"{hits / sum(result.objects.values()):.1%}"


class Study:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.cache = Cache("voc", compute=not arguments.cached)
        self.arguments = arguments
        self.images, self.truths = sl.read_dataset(arguments.test, "test")
        self.training = sl.read_dataset(arguments.trainval, "trainval")
        self.exact = sl.load(arguments.models)
        self.model = cache(self._model)

    def _model(self, name: str) -> Any:
        if name == "exact":
            return self.exact
        if name == "release5":
            return sl.load(self.arguments.release5)
        return self.cache.model(name, partial(self._train, name))

    def _train(self, name: str) -> Any:
        images, truths = self.training
        if name == "default":
            return sl.compress(self.exact, images)
        if name == "new-classes":
            files = sorted(Path(self.arguments.models).glob("*_final.mat"))
            known = sl.compress(
                sl.load(files[:10]), images, n_atoms=self.model("default").part_bank.n_atoms
            )
            return sl.compress(sl.load(files[10:]), images, dictionary=known)
        row, atoms = name.rsplit("-", 1)
        return sl.compress(
            self.exact,
            images,
            truths if row == "discriminative" else None,
            n_atoms=int(atoms),
            sparsity=0.9,
            rescore=False,
            **ROWS[row],
        )

    def precision(self, name: str, count: int | None = None) -> Evaluation:
        """On the first `count` test images."""
        detector = self.model(name)

        def detect(start: int) -> list[Any]:
            results = detector.detect_many(
                self.images[start : start + CHUNK], threshold=detector.low_thresholds
            )
            return [
                (f.boxes.round(4).tolist(), f.scores.tolist(), f.labels.tolist()) for f in results
            ]

        found = (
            sl.Detections(boxes, scores, labels)
            for start in range(0, count or len(self.images), CHUNK)
            for boxes, scores, labels in self.cache.value(
                f"{name}-images-{start}", partial(detect, start)
            )
        )
        return score(found, self.truths[:count], default_thresholds(detector))

    def mean_ap(self, name: str, count: int | None = None) -> float:
        return self.cache.value(f"{name}-map-{count}", lambda: self.precision(name, count).mean_ap)

    def speedup(self, name: str) -> float:
        """Of whole detection over the exact detector: the median of interleaved runs."""

        def measure() -> float:
            images = [sl.read_image(path) for path in self.images[:TIMED_IMAGES]]
            seconds = []
            for image in images[:1] + images:
                for detector in (self.exact, self.model(name)):
                    start = time.perf_counter()
                    detector.detect(image, detector.low_thresholds)
                    seconds.append(time.perf_counter() - start)
            return float(np.median(np.divide(seconds[2::2], seconds[3::2])))

        return self.cache.value(f"{name}-speedup", measure)

    def default(self) -> None:
        exact, default = self.precision("exact"), self.precision("default")
        rows = [
            (*row, exact.ap[row[0]], default.ap[row[0]])
            for row in zip(exact.ap, PUBLISHED_AP, strict=True)
        ]
        rows.append(("mean", float(np.mean(PUBLISHED_AP)), exact.mean_ap, default.mean_ap))
        for name, result in (("exact", exact), ("default", default)):
            print(f"{name}, all classes together: precision and recall", *pooled(result))
        print(f"AP on {exact.images} test images; the default is {self.model('default').part_bank}")
        print(
            table(
                [
                    ("class", "published", "exact", "default"),
                    *((n, *(f"{v:.2f}" for v in r)) for n, *r in rows),
                ]
            )
        )

    def new_classes(self) -> None:
        exact, new = self.precision("exact", 1000), self.precision("new-classes", 1000)
        before = np.mean([exact.ap[name] for name in new.ap])
        print(f"The last 10 classes on atoms of the first 10, {new.images} test images")
        print(self.model("new-classes").part_bank)
        print(f"Mean AP: exact {before:.2f}, compressed {new.mean_ap:.2f}")

    def release5(self) -> None:
        result = self.precision("release5", self.arguments.limit)
        print(f"First {result.images} test images: release 5 {result.mean_ap:.2f}, ", end="")
        print(f"release 4 {self.mean_ap('exact', self.arguments.limit):.2f}")

    def table1(self) -> None:
        rows = [("method", "K", "eta", "speedup", "mAP", "published")]
        for row, atoms in product(ROWS, TABLE_SIZES):
            name = f"{row}-{atoms}"
            rows.append(
                (
                    row,
                    str(atoms),
                    cell(lambda n=name: self.model(n).part_bank.theoretical_speedup, ".1f"),
                    cell(partial(self.speedup, name)),
                    cell(partial(self.mean_ap, name)),
                    str(PUBLISHED_TABLE.get(ROWS[row]["method"], {}).get(atoms, "")),
                )
            )
        print(table(rows))

    def figure2(self) -> None:
        series: dict[str, list[tuple[float, float]]] = {}
        marks = []
        for method, atoms in product(METHODS, FIGURE_SIZES):
            name = f"{method}-{atoms}"
            with suppress(NotCachedError):
                point = self.speedup(name), self.mean_ap(name, CHUNK)
                series.setdefault(method, []).append(point)
                marks.append((str(atoms), point))
        series["exact"] = [(1.0, self.mean_ap("exact", CHUNK))]
        figure = sl.plot.tradeoff(series, f"mean AP, first {CHUNK} test images")
        figure.axes[0].set_xlabel("speedup of whole detection over this library's exact path")
        for mark in marks:
            figure.axes[0].annotate(*mark, (3, 3), textcoords="offset points", size=7)
        figure.savefig(self.cache.folder / "figure2.png")


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "study", choices=("default", "table1", "figure2", "new-classes", "release5")
    )
    parser.add_argument("--models", required=True, help="folder of the 20 release-4 models")
    parser.add_argument("--test", required=True, help="VOC2007 folder with the test set")
    parser.add_argument("--trainval", required=True, help="VOC2007 folder with the trainval set")
    parser.add_argument("--release5", default="voc2007-release5", help="the release-5 models")
    parser.add_argument("--limit", type=int, help=f"release5: test images, a multiple of {CHUNK}")
    parser.add_argument("--cached", action="store_true", help="report only what has been run")
    return parser.parse_args(words)


if __name__ == "__main__":
    options = parse()
    try:
        getattr(Study(options), options.study.replace("-", "_"))()
    except NotCachedError as missing:
        raise SystemExit(f"{missing} has not been run") from None
