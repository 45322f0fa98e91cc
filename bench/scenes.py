"""Scene classifiers: accuracy on UC Merced, speed, and Table 3 of Cheng et al. 2015.

Whatever is learned or chosen is so inside each training fold. Results are cached, so a stopped run
goes on where it was.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import sparselets as sl
from baseline import conv2d, interleaved
from cache import Cache, NotCachedError, cell
from sparselets.compression.sizing import Request, Size, split
from sparselets.datasets.lists import read_class_folders
from sparselets.features.networks.named import NETWORKS
from sparselets.learn import METHODS
from sparselets.learn.samples import Samples
from sparselets.runtime import serial_blas
from sparselets.scenes.evaluation import evaluate, folds
from sparselets.scenes.network import NetworkDescriber
from sparselets.scenes.training.network import NetworkTrainer, widest_describer
from sparselets.scenes.training.task import Task
from sparselets.text import table
from workloads import Work

PUBLISHED_TABLE = {
    "reconstructive": {100: 64.52, 500: 83.24},
    "discriminative": {100: 79.32, 500: 88.02},
    "coarse-to-fine": {100: 85.23, 500: 91.46},
}
SIZES = (100, 200, 300, 400, 500)
RANDOM, CONTIGUOUS = range(5), range(5, 10)  # folds
REPEATS = 20


def with_sparselets(exact: Any, images: Any, labels: Any, method: str, atoms: int) -> Any:
    """Sparselets at the paper's sparsity, 0.9, under an SVM that is trained anew on the labels."""
    request = Request(method=method, n_atoms=atoms, sparsity=0.9, tolerance=0, seed=0)
    layout = exact.describer_.layout
    samples = Samples(split(images, request.seed)[0], layout.maps)
    with serial_blas():
        bank = request.learn(request.problem(exact.bank_, samples), Size(atoms, atoms // 10))
    fresh = sl.SceneClassifier(
        bank=bank, views=layout.views, grid=layout.grid, image_size=layout.size
    )
    return fresh.fit(images, labels)


def _accuracy_rows(accuracies: dict[str, Callable[[range], float]]) -> list[list[str]]:
    return [
        ["features", "random folds", "contiguous folds"],
        *(
            [name, *(cell(partial(accuracy, numbers)) for numbers in (RANDOM, CONTIGUOUS))]
            for name, accuracy in accuracies.items()
        ),
    ]


def _repeat(work: Callable[[], object]) -> None:
    for _ in range(REPEATS):
        work()


class Study:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.cache = Cache("scenes", compute=not arguments.cached)
        self.images, self.labels = map(np.array, read_class_folders(arguments.images))
        self.folds = [*folds(self.labels, 5), *folds(self.labels, 5, contiguous=True)]

    def model(self, name: str, fold: int) -> Any:
        def train() -> Any:
            data = self.images[self.folds[fold][0]], self.labels[self.folds[fold][0]]
            if name == "exact":
                return sl.SceneClassifier(features="hog").fit(*data)
            if name == "chosen":
                return sl.SceneClassifier().fit(*data)
            if name == "default":
                return sl.compress(self.model("exact", fold), *data)
            method, atoms = name.rsplit("-", 1)
            return with_sparselets(self.model("exact", fold), *data, method, int(atoms))

        return self.cache.model(f"{name}-fold{fold}", train)

    def accuracy(self, name: str, numbers: range = RANDOM) -> float:
        def test(fold: int) -> float:
            rows = self.folds[fold][1]
            return evaluate(
                self.labels[rows], self.model(name, fold).predict(self.images[rows])
            ).accuracy

        return self._mean_over_folds(name, test, numbers)

    def _mean_over_folds(self, name: str, test: Callable[[int], float], numbers: range) -> float:
        values = [self.cache.value(f"{name}-fold{f}-accuracy", partial(test, f)) for f in numbers]
        return float(np.mean(values))

    def speedups(self, name: str) -> list[float]:
        """From pixels to label on one thread: over the exact classifier, and over conv2d alone."""

        def measure() -> list[float]:
            exact, other = self.model("exact", 0), self.model(name, 0)
            image = sl.read_image(self.images[self.folds[0][1][0]])
            runs = [partial(model.class_scores, image) for model in (other, exact)]
            runs.append(conv2d(exact.describer_.layout.maps(image), exact.bank_.weights))
            sl.set_num_threads(1)
            times = interleaved(*runs)
            sl.set_num_threads(None)
            return np.median(times[:, 1:] / times[:, :1], axis=0).tolist()

        return self.cache.value(f"{name}-speedups", measure)

    def _row(self, name: str, all_folds: bool) -> list[str]:
        # The time depends on the size alone, so one method's model stands for all.
        atoms = name.rpartition("-")[2]
        timed = f"reconstructive-{atoms}" if atoms.isdigit() else name
        return [
            *(cell(lambda i=i: self.speedups(timed)[i], ".1f") for i in (0, 1)),
            cell(partial(self.accuracy, name, range(1))),
            cell(partial(self.accuracy, name)) if all_folds else "",
        ]

    def default(self) -> None:
        """With the features that each fold chooses."""
        print(table(_accuracy_rows({"default": partial(self.accuracy, "chosen")})))

    def networks(self) -> None:
        print(table(_accuracy_rows({name: self._on_network(name) for name in NETWORKS})))

    def _on_network(self, name: str) -> Callable[[range], float]:
        """A network learns nothing from the pictures, so one pass over them serves all folds."""
        classes, labels = np.unique(self.labels, return_inverse=True)
        describer, defaults = widest_describer(NETWORKS[name]()), sl.SceneClassifier()
        by_view = cache(lambda: describer.describe_views(self.images))

        def test(fold: int) -> float:
            training, rows = self.folds[fold]
            task = Task(self.images[training], labels[training], len(classes), defaults.C, 0)
            with serial_blas():
                own, head, _ = NetworkTrainer(task, describer, by_view()[training]).train()
            assert isinstance(own, NetworkDescriber)
            scores = head.scores(by_view()[rows, : own.views].mean(axis=1))
            return evaluate(labels[rows], scores.argmax(axis=1)).accuracy

        return partial(self._mean_over_folds, name, test)

    def speed(self) -> None:
        """From pixels to label on one thread, with mobilenet and either count of views."""
        rows = np.arange(0, len(self.images), 20)
        arrays = (
            sl.SceneClassifier(features="mobilenet")
            .fit(self.images[rows], self.labels[rows])
            .to_arrays()
        )
        size, work = arrays["layout"][0], Work()
        models = {
            views: sl.SceneClassifier.from_arrays(arrays | {"layout": np.int32([size, views])})
            for views in (1, 2)
        }
        pictures = {"256 x 256": sl.read_image(self.images[0]), "500 x 375": work.images[0]}
        runs = {
            (str(views), name): partial(_repeat, partial(model.predict, [picture]))
            for views, model in models.items()
            for name, picture in pictures.items()
        }
        sl.set_num_threads(1)
        baseline, *times = np.median(interleaved(conv2d(work.levels), *runs.values()), axis=0)
        lines = [
            (*case, f"{1000 * time / REPEATS:.1f}", f"{time / REPEATS / baseline:.4f}")
            for case, time in zip(runs, times, strict=True)
        ]
        print(table([("views", "picture", "ms", "B (target 0.01)"), *lines]))

    def hog(self) -> None:
        rows = [["classifier", "over exact", "over conv2d", "first fold", "five folds"]]
        rows += [
            [name, *self._row(name, True)]
            for name in ("exact", "default", "response-500", "response-100")
        ]
        print(table(rows))
        print("Exact, five contiguous folds:", cell(partial(self.accuracy, "exact", CONTIGUOUS)))

    def table3(self) -> None:
        rows = [
            ["method", "K", "over exact", "over conv2d", "first fold", "five folds", "published"]
        ]
        series = {"exact": [(1.0, self.accuracy("exact", range(1)))]}
        for method in METHODS:
            for atoms in SIZES:
                name = f"{method}-{atoms}"
                row = self._row(
                    name, method in ("response", "coarse-to-fine") and atoms in (100, 500)
                )
                rows.append(
                    [method, str(atoms), *row, str(PUBLISHED_TABLE.get(method, {}).get(atoms, ""))]
                )
                if "not run" not in row[:3]:
                    series.setdefault(method, []).append((float(row[0]), float(row[2])))
        print(table(rows))
        sl.plot.tradeoff(series, "accuracy on the first fold (%)").savefig(
            self.cache.folder / "figure4.png"
        )

    def large(self) -> None:
        """13,400 mined detectors, compressed at K=500."""
        rows = np.sort(np.concatenate(split(range(len(self.images)), 0)))
        data = self.images[rows], self.labels[rows]
        exact = self.cache.model(
            "large-exact", lambda: sl.SceneClassifier(13_400, views=2, grid=1).fit(*data)
        )
        for method in ("response", "coarse-to-fine"):
            name = f"large-{method}"
            self.cache.model(name, partial(with_sparselets, exact, *data, method, 500))
            print(method, self.cache.value(f"{name}-training", dict))


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("default", "networks", "speed", "hog", "table3", "large"))
    parser.add_argument(
        "--images", required=True, help="UC Merced: a folder of images for each class"
    )
    parser.add_argument("--cached", action="store_true", help="report only what has been run")
    return parser.parse_args(words)


if __name__ == "__main__":
    options = parse()
    try:
        getattr(Study(options), options.study)()
    except NotCachedError as missing:
        raise SystemExit(f"{missing} has not been run") from None
