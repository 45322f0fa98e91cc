"""Times reading a data set, and evaluating ever more crowded images.

python bench/labels.py VOC2007 --split test
"""

import argparse
import time

import numpy as np

import sparselets as sl


def crowded(objects: int) -> tuple[sl.Detections, sl.Annotation]:
    """Objects at one density, and two detections near each."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 40 * objects**0.5, (objects, 2))
    boxes = np.hstack([corners, corners + 20])
    scores = rng.random(2 * objects)
    found = sl.Detections(np.vstack([boxes + 1, boxes - 1]), scores, ["cell"] * len(scores))
    return found, sl.Annotation(boxes, "cell")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split")
    arguments = parser.parse_args()
    start = time.perf_counter()
    images, _ = sl.read_dataset(arguments.dataset, arguments.split)
    print(f"read {len(images)} images in {time.perf_counter() - start:.2f} s")
    for objects in (500, 5_000, 50_000):
        found, truth = crowded(objects)
        sl.evaluate([found[:500]], None, [truth[:500]])  # loads SciPy
        start = time.perf_counter()
        sl.evaluate([found], None, [truth])
        print(f"evaluated {objects} objects in one image in {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
