"""The time of `sl.draw` for 20 boxes at 720p, which should be under 5 ms.

Every frame has new boxes and probabilities, as in a video.
"""

import time

import numpy as np

import sparselets as sl

FRAMES = 200


def detections(rng: np.random.Generator, turned: bool) -> sl.Detections:
    corners = rng.uniform(0, (1100, 520), (20, 2))
    return sl.Detections(
        np.hstack([corners, corners + rng.uniform(40, 200, (20, 2))]),
        rng.random(20),
        rng.choice(["person", "car", "bicycle", "dog"], 20),
        probabilities=rng.random(20),
        angles=rng.uniform(0, 360, 20) if turned else None,
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    frame = rng.integers(0, 256, (720, 1280, 3), np.uint8)
    for name, labels, turned in (
        ("boxes", False, False),
        ("labels", True, False),
        ("labels and angles", True, True),
    ):
        times = []
        for _ in range(FRAMES):
            found = detections(rng, turned)
            start = time.process_time()
            sl.draw(frame, found, labels)
            times.append(time.process_time() - start)
        print(f"{name}: median {1000 * np.median(times):.2f} ms of the processor")
