"""Fits the probabilities of the published models on a random sample of VOC 2007 trainval.

It prints the lines of python/sparselets/io/published.txt. With `--test`, it instead compares each
model's probabilities with how often its detections are right in other images.
"""

import argparse
from pathlib import Path

import numpy as np

import sparselets as sl
from cache import Cache
from sparselets.detection.matching import HIT, IGNORED
from sparselets.detection.probabilities import with_probabilities
from sparselets.io import published
from sparselets.text import table

# Images for each model. One of a single, frequent class needs fewer, unless it finds few of them.
SAMPLES = {
    "voc2007": 500,
    "inria": 1000,
    "voc2007-release5": 500,
    "inria-release5": 1000,
    "person-grammar": 200,
}
BANDS = (0.1, 0.3, 0.5, 0.7, 0.9, 1)


def sample(folder: Path, split: str, count: int, detector: sl.Detector) -> tuple[list, list]:
    images, truths = sl.read_dataset(folder, split)
    chosen = np.random.default_rng(0).permutation(len(images))[:count]
    if len(detector.classes) == 1:
        truths = [truth[truth.is_class("person")] for truth in truths]
    return [images[i] for i in chosen], [truths[i] for i in chosen]


def scan(key: str, detector: sl.Detector, images: list[Path]) -> list[sl.Detections]:
    def columns() -> list[list]:
        results = detector.detect_many(images, threshold=detector.low_thresholds)
        return [[f.boxes.tolist(), f.scores.tolist(), f.labels.tolist()] for f in results]

    return [sl.Detections(*each) for each in Cache("calibration").value(key, columns)]


def fit(name: str, folder: Path) -> None:
    detector = sl.load(name)
    images, truths = sample(folder, "trainval", SAMPLES[name], detector)

    found = scan(name, detector, images)
    grammars = with_probabilities(detector.grammars, found, truths)
    for (path, digest), grammar in zip(published.registry(name).items(), grammars, strict=True):
        print(name, path, digest, *(f"{value:.3f}" for value in grammar.calibration))


def check(name: str, folder: Path, count: int) -> list[str]:
    """In each band of probability: the mean probability, the share that is right, the count."""
    detector = sl.load(name)
    images, truths = sample(folder, "test", count, detector)
    result = sl.evaluate(scan(f"{name}-test-{count}", detector, images), None, truths)
    likely, right = [], []
    for grammar in detector.grammars:
        if matches := result.matches.get(grammar.name):
            counted = matches.outcomes != IGNORED
            slope, offset = grammar.calibration
            likely += (1 / (1 + np.exp(-slope * matches.scores[counted] - offset))).tolist()
            right += (matches.outcomes[counted] == HIT).tolist()
    bands = np.digitize(likely, BANDS, right=True)
    cells = (np.array([likely, right])[:, bands == band] for band in range(1, len(BANDS)))
    return [name] + [
        "{:.0%} / {:.0%} of {}".format(*c.mean(axis=1), c.shape[1]) if c.size else "" for c in cells
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path, help="the VOC2007 folder")
    parser.add_argument("names", nargs="*", default=list(SAMPLES))
    parser.add_argument("--test", type=int, metavar="IMAGES")
    arguments = parser.parse_args()
    if arguments.test:
        print(table(check(name, arguments.voc, arguments.test) for name in arguments.names))
    else:
        for name in arguments.names:
            fit(name, arguments.voc)
