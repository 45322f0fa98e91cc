"""Accuracy and cost of `train`, with one set of defaults, on public data sets.

Detectors learn from training images only. Results are cached, so a stopped run goes on where it
was. A set whose folder is not given is left out.
"""

import argparse
import re
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sparselets as sl
from cache import Cache
from sparselets.compression.detector.compress import exact
from sparselets.datasets.read import Labelled
from sparselets.detection.merge import merge
from sparselets.images import spread
from sparselets.text import table

NWPU_CLASSES = (
    "airplane", "ship", "storage tank", "baseball diamond", "tennis court",
    "basketball court", "ground track field", "harbor", "bridge", "vehicle",
)  # fmt: skip
RELEASE4_AP = {"horse": 56.8, "bicycle": 59.5, "car": 57.9}

Row = tuple[str, str]


def read_nwpu(folder: Path, training: bool) -> Labelled:
    """Images whose number modulo 5 is 0 or 1 train, and the others test."""
    images = sorted((folder / "positive_image_set").glob("*.jpg"))
    images = [path for path in images if (int(path.stem) % 5 < 2) == training]
    annotations = []
    for path in images:
        text = (folder / "ground_truth" / f"{path.stem}.txt").read_text()
        rows = np.array(re.findall(r"\d+", text), int).reshape(-1, 5)
        annotations.append(sl.Annotation(rows[:, :4], [NWPU_CLASSES[i - 1] for i in rows[:, 4]]))
    return images, annotations


def unzipped(pairs: Iterable[tuple[Path, sl.Annotation]]) -> Labelled:
    images, annotations = zip(*pairs, strict=True)
    return list(images), list(annotations)


class Study:
    def __init__(self, features: str | None) -> None:
        self.features = features
        self.cache = Cache(f"training-{Path(features or 'default').stem}")

    def trained(self, name: str, data: Labelled, **options: Any) -> tuple[sl.Detector, Row]:
        model = self.cache.model(name, partial(sl.train, *data, features=self.features, **options))
        took = self.cache.value(f"{name}-training", dict)
        cost = f"{took['processor_seconds']:.1f} s, {took['peak_mb'] / 1000:.1f} GB"
        return model, (f"{name}: processor time and memory", cost)

    def tested(self, name: str, model: sl.Detector, data: Labelled) -> dict[str, Any]:
        return self.cache.value(f"{name}-test", lambda: sl.evaluate(model, *data).to_dict())

    def accuracy(self, name: str, model: sl.Detector, data: Labelled) -> Iterator[Row]:
        result = self.tested(name, model, data)
        for label, ap in result["ap"].items():
            figures = ap, result["precision"][label], result["recall"][label]
            yield f"  {label}: AP, precision, recall", "{:.1f}, {:.1f}, {:.1f}".format(*figures)
        yield f"{name}: mean AP", f"{result['mean_ap']:.2f}"

    def measured(self, name: str, training: Labelled, test: Labelled) -> Iterator[Row]:
        model, cost = self.trained(name, training)
        yield cost
        yield from self.accuracy(name, model, test)

    def kangaroo(self, folder: Path) -> Iterator[Row]:
        """In name order, every fourth image tests."""
        pairs = sorted(zip(*sl.read_dataset(folder), strict=True), key=lambda pair: pair[0])
        training = [pair for i, pair in enumerate(pairs) if i % 4]
        test = unzipped(pairs[::4])
        yield from self.measured("kangaroo", unzipped(training), test)
        yield from self.measured("kangaroo-20", unzipped(training[:20]), test)

    def vegetables(self, folder: Path) -> Iterator[Row]:
        splits = (sl.read_dataset(folder, split) for split in ("val", "test"))
        test = unzipped(pair for split in splits for pair in zip(*split, strict=True))
        yield from self.measured("vegetables", sl.read_dataset(folder, "train"), test)

    def cubes(self, folder: Path) -> Iterator[Row]:
        files = (folder / f"{split}_imgs/data.xml" for split in ("training", "testing"))
        yield from self.measured("cubes", *map(sl.read_dataset, files))

    def signs(self, folder: Path) -> Iterator[Row]:
        files = (folder / "trainingqw.xml", folder / "testing.xml")
        yield from self.measured("signs", *map(sl.read_dataset, files))

    def faces(self, folder: Path) -> Iterator[Row]:
        files = (folder / "training.xml", folder / "testing.xml")
        yield from self.measured("faces", *map(sl.read_dataset, files))
        try:
            import dlib
        except ImportError:
            return

        def train_dlib() -> float:
            options = dlib.simple_object_detector_training_options()
            options.add_left_right_image_flips, options.C, options.num_threads = True, 5, 1
            start = time.process_time()
            output = self.cache.folder / "faces.svm"
            dlib.train_simple_object_detector(str(folder / "training.xml"), str(output), options)
            return time.process_time() - start

        seconds = self.cache.value("faces-dlib", train_dlib)
        yield f"faces: processor time of dlib {dlib.__version__}", f"{seconds:.1f} s"

    def bccd(self, folder: Path) -> Iterator[Row]:
        yield from self.measured("bccd", *(sl.read_dataset(folder, s) for s in ("train", "test")))

    def nwpu(self, folder: Path) -> Iterator[Row]:
        training, test = read_nwpu(folder, True), read_nwpu(folder, False)
        model, cost = self.trained("nwpu", training, rotations=16)
        yield cost
        yield from self.accuracy("nwpu", model, test)
        race = self.cache.value(
            "nwpu-race", lambda: sl.compare(exact(model), model, spread(test[0], 60)).to_dict()
        )
        yield "nwpu: share of the exact detections that is kept", f"{race['agreement']:.1%}"
        seconds = f"{1000 * race['original_seconds']:.0f}, {1000 * race['compressed_seconds']:.0f}"
        yield "nwpu: ms an image, exact and compressed", seconds

    def voc(self, trainval: Path, test: Path) -> Iterator[Row]:
        """All 20 classes, or three of them with HOG, which takes minutes for each."""
        data, models = sl.read_dataset(trainval, "trainval"), []
        if self.features != "hog":
            yield from self.measured("voc", data, sl.read_dataset(test, "test"))
            return
        for name in RELEASE4_AP:
            model, cost = self.trained(name, data, classes=name)
            models.append(model)
            yield cost
        yield from self.accuracy("voc", merge(models), sl.read_dataset(test, "test"))
        yield "voc: release 4", ", ".join(f"{name} {ap}" for name, ap in RELEASE4_AP.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", help="as for train; by default it chooses")
    parser.add_argument("--kangaroo", type=Path, help="experiencor's kangaroo")
    parser.add_argument("--vegetables", type=Path, help="okra, pepper and eggplant, from Roboflow")
    parser.add_argument("--cubes", type=Path, help="SVMCubes")
    parser.add_argument("--signs", type=Path, help="transito-cv's images/pare")
    parser.add_argument("--faces", type=Path, help="dlib's examples/faces")
    parser.add_argument("--bccd", type=Path, help="BCCD, in VOC's layout")
    parser.add_argument("--nwpu", type=Path, help="NWPU VHR-10, with its ground_truth folder")
    parser.add_argument("--voc", type=Path, nargs=2, metavar=("TRAINVAL", "TEST"), help="VOC2007")
    sets = vars(parser.parse_args())
    study = Study(sets.pop("features"))
    sl.set_num_threads(1)
    for name, folders in sets.items():
        if folders:
            rows = (
                getattr(study, name)(*folders) if name == "voc" else getattr(study, name)(folders)
            )
            print(table(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
