"""The time of a detector on one thread, beside the baseline B. bench/training.py saves some."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import sparselets as sl
from baseline import conv2d, interleaved
from sparselets.images import list_images, spread
from workloads import Work

_IMAGES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, help="a folder of pictures that hold its objects")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("COLS", "ROWS"))
    given = parser.parse_args()
    sl.set_num_threads(1)
    detector = sl.load(given.model)
    pictures = [
        Image.fromarray(sl.read_image(p)) for p in spread(list_images(given.images), _IMAGES)
    ]
    images = [np.asarray(picture.resize(given.size)) for picture in pictures]
    baseline = conv2d(Work().levels)
    times = interleaved(baseline, lambda: list(map(detector.detect, images))) / [1, len(images)]
    found = sum(len(detector.detect(image)) for image in images)
    b, own = 1000 * np.median(times, axis=0)
    share = np.median(times[:, 1] / times[:, 0])
    print(f"{detector!r}\n{own:.1f} ms, or {share:.4f} B with B = {b:.0f} ms; {found} detections")


if __name__ == "__main__":
    main()
