"""Boxes do not say which way an object faces, so that is found by making the objects look alike."""

import numpy as np
from scipy import fft

from ..._typing import Array

_RIDGE = 0.1  # of the mean variance
_STARTS, _ROUNDS = 12, 8


class Whitener:
    """Removes the background's mean and correlations.

    Those hardly depend on the place in a window, so each spatial frequency is whitened alone.
    """

    def __init__(self, windows: Array) -> None:
        self.mean = windows.mean(axis=(0, 1, 2))
        spectra = self._spectra(windows)
        values, vectors = np.linalg.eigh(spectra.mT @ spectra.conj() / len(windows))
        gains = (values.clip(0) + _RIDGE * values.mean() + 1e-9) ** -0.5
        self.matrices = ((vectors * gains[..., None, :]) @ vectors.conj().mT).mT

    def __call__(self, windows: Array) -> Array:
        """Of unit length."""
        spectra = np.moveaxis(self._spectra(windows) @ self.matrices, 2, 0)
        white = fft.irfft2(spectra, windows.shape[1:3], axes=(1, 2))
        return white / np.sqrt(np.square(white).sum(axis=(1, 2, 3), keepdims=True) + 1e-12)

    def _spectra(self, windows: Array) -> Array:
        """By row frequency, column frequency, window and channel."""
        return np.ascontiguousarray(np.moveaxis(fft.rfft2(windows - self.mean, axes=(1, 2)), 0, 2))


def align(views: Array, rng: np.random.Generator) -> Array:
    """For (objects, views, features), the view of each object that is most like the others'.

    Each start takes one object as the template. Every object then takes its best match to the mean
    of the others, for some rounds.
    """
    count, kinds, _ = views.shape
    everyone = np.arange(count)[:, None]
    gram = views @ views.mT
    seeds = rng.permutation(count)[:_STARTS]
    templates = views[seeds, np.diagonal(gram[seeds], axis1=1, axis2=2).argmax(axis=1)]
    own = np.zeros((count, kinds, len(seeds)), np.float32)
    for _ in range(_ROUNDS):
        scores = (views.reshape(count * kinds, -1) @ templates.T).reshape(own.shape) - own
        chosen = scores.argmax(axis=1)
        templates = views[everyone, chosen].sum(axis=0)
        own = gram[everyone, chosen].mT
    agreement = np.square(templates).sum(axis=1) - gram[everyone, chosen, chosen].sum(axis=0)
    return chosen[:, agreement.argmax()]
