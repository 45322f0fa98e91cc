"""Part detectors from labelled pictures, by linear discriminants against the background."""

import numpy as np

from ..._typing import Array
from ...banks import FilterBank
from ...learn.samples import Samples, measure, random_patches, top_patches
from ...progress import track

_ROUNDS = 2
_MEMBERS = 10  # detections averaged into a part, each from another picture
_PICTURES_PER_CLASS = 100


class PatchLda:
    """Linear discriminant analysis of any patch against patches in general."""

    def __init__(
        self, samples: Samples, shape: tuple[int, int, int], seed: int, ridge: float = 0.01
    ) -> None:
        self.shape = shape
        # The ridge keeps the estimate sound with fewer patches than dimensions.
        self.moments = measure(samples, shape, seed, at_least=2)
        values, vectors = self.moments.spectrum
        self.inverse = (vectors / (values + ridge)) @ vectors.T

    def discriminants(self, templates: Array) -> FilterBank:
        """Filters for these mean patches, whose background responses have mean 0 and variance 1."""
        weights = (templates - self.moments.mean) @ self.inverse
        weights /= np.sqrt(self.moments.variances(weights) + 1e-12)[:, None]
        return FilterBank(weights.reshape(-1, *self.shape), -weights @ self.moments.mean)


def mine_parts(samples: Samples, labels: Array, count: int, lda: PatchLda, seed: int) -> FilterBank:
    """`count` detectors, shared equally among the classes 0, 1, ... of `labels`.

    Each starts from a random patch and moves to the mean of its best detections in its class.
    """
    templates = []
    shares = np.array_split(np.arange(count), labels.max() + 1)
    for label, share in enumerate(track(shares, "Mining parts")):
        if share.size:
            rng = np.random.default_rng([seed, label])
            members = rng.permutation(np.flatnonzero(labels == label))[:_PICTURES_PER_CLASS]
            own = Samples([samples.items[i] for i in members], samples.maps)
            templates.append(_class_templates(own, share.size, lda, rng))
    return lda.discriminants(np.concatenate(templates))


def _class_templates(
    samples: Samples, count: int, lda: PatchLda, rng: np.random.Generator
) -> Array:
    pictures = list(samples.each(lambda _, maps: maps, "Reading"))
    sources = np.arange(count) % len(pictures)
    templates = np.concatenate(
        [random_patches(pictures[i], lda.shape[:2], 1, rng) for i in sources]
    )
    held = Samples(range(len(pictures)), pictures.__getitem__)
    # With few pictures, averaging them all would make every part alike.
    return refine(templates, held, lda, int(np.clip(len(pictures) // 4, 1, _MEMBERS)))


def refine(templates: Array, samples: Samples, lda: PatchLda, members: int = _MEMBERS) -> Array:
    """Moves each template to the mean of its detector's best detections."""
    for _ in range(_ROUNDS):
        patches, _ = top_patches(lda.discriminants(templates), samples, members)
        templates = patches.reshape(len(templates), members, -1).mean(axis=1)
    return templates
