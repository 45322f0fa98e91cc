"""Accuracy and cost of `train`, with one set of defaults, on four public data sets.

Detectors learn from training images only. Results are cached, so a stopped run goes on where it
was. A set whose folder is not given is left out.
"""

import argparse
import re
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sparselets as sl
from cache import Cache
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


class Study:
    def __init__(self) -> None:
        self.cache = Cache("training")

    def trained(self, name: str, data: Labelled, **options: Any) -> tuple[sl.Detector, Row]:
        model = self.cache.model(name, partial(sl.train, *data, **options))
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

    def faces(self, folder: Path) -> Iterator[Row]:
        model, cost = self.trained("faces", sl.read_dataset(folder / "training.xml"))
        yield cost
        yield from self.accuracy("faces", model, sl.read_dataset(folder / "testing.xml"))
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
        model, cost = self.trained("bccd", sl.read_dataset(folder, "train"))
        yield cost
        yield from self.accuracy("bccd", model, sl.read_dataset(folder, "test"))

    def nwpu(self, folder: Path) -> Iterator[Row]:
        training, test = read_nwpu(folder, True), read_nwpu(folder, False)
        model, cost = self.trained("nwpu", training, rotations=16)
        yield cost
        yield from self.accuracy("nwpu", model, test)
        fast = self.cache.model("nwpu-compressed", partial(sl.compress, model, training[0]))
        yield (
            "nwpu, compressed: mean AP",
            f"{self.tested('nwpu-compressed', fast, test)['mean_ap']:.2f}",
        )
        race = self.cache.value(
            "nwpu-race", lambda: sl.compare(model, fast, spread(test[0], 30)).to_dict()
        )
        seconds = f"{1000 * race['original_seconds']:.0f}, {1000 * race['compressed_seconds']:.0f}"
        yield "nwpu: ms an image, exact and compressed", seconds

    def voc(self, trainval: Path, test: Path) -> Iterator[Row]:
        data, models = sl.read_dataset(trainval, "trainval"), []
        for name in RELEASE4_AP:
            model, cost = self.trained(name, data, classes=name)
            models.append(model)
            yield cost
        yield from self.accuracy("voc", merge(models), sl.read_dataset(test, "test"))
        yield "voc: release 4", ", ".join(f"{name} {ap}" for name, ap in RELEASE4_AP.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=Path, help="dlib's examples/faces")
    parser.add_argument("--bccd", type=Path, help="BCCD, in VOC's layout")
    parser.add_argument("--nwpu", type=Path, help="NWPU VHR-10, with its ground_truth folder")
    parser.add_argument("--voc", type=Path, nargs=2, metavar=("TRAINVAL", "TEST"), help="VOC2007")
    study = Study()
    sl.set_num_threads(1)
    for name, folders in vars(parser.parse_args()).items():
        if folders:
            rows = (
                getattr(study, name)(*folders) if name == "voc" else getattr(study, name)(folders)
            )
            print(table(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
