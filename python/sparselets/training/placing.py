"""The latent step of training: where a model likes an object best."""

import numpy as np

from .._typing import Array
from ..detection.detector import Detector, Threshold
from ..detection.results import Derivations


def best_window(
    detector: Detector,
    pixels: Array,
    box: Array,
    overlap: float,
    threshold: Threshold = -np.inf,
    larger: float = 1.0,
) -> Derivations:
    """The best window with this overlap on the box, if there is one, and its features.

    Windows are clipped to the image, so one on a cut-off object may be `larger` times too large.
    """
    size = np.sqrt((box[2:] - box[:2]).prod())
    return detector.search(
        pixels,
        threshold,
        regress=False,
        min_size=size * np.sqrt(overlap),
        max_size=size / np.sqrt(overlap) * larger,
        within=box,
        overlap=overlap,
        limit=1,
        with_features=True,
    )
