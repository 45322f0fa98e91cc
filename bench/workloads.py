"""The standard work: 500 x 375 photographs and 20 six-component models, published or generated."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

import generated
import sparselets as sl
from cache import RESULTS, Cache
from sparselets._typing import Array
from sparselets.banks import Bank

PART = (6, 6, 32)
THRESHOLD = -1.1

# Each use of generated pictures has seeds of its own.
STANDARD_SEEDS, COMPRESSION_SEEDS, UNSEEN_SEEDS = range(5), range(100, 200), range(200, 600)


class Work:
    def __init__(self) -> None:
        self.data = Path(folder) if (folder := os.environ.get("SPARSELETS_DATA")) else None
        self.source = "VOC 2007 models and images" if self.data else "generated models"

    @cached_property
    def images(self) -> list[Array]:
        """The first five test images of the standard size."""
        if self.data:
            every = map(sl.read_image, sl.read_dataset(self.data / "VOC2007", "test")[0])
            return list(islice((image for image in every if image.shape[:2] == (375, 500)), 5))
        return [generated.picture(seed) for seed in STANDARD_SEEDS]

    def unseen(self, classes: Sequence[str]) -> Iterator[Array]:
        """Pictures with objects of these classes, all different, that nothing was fitted to."""
        if self.data:
            pairs = zip(*sl.read_dataset(self.data / "VOC2007", "test"), strict=True)
            return (sl.read_image(path) for path, truth in pairs if {*truth.labels} & {*classes})
        labels = [i for i, name in enumerate(self.exact.classes) if name in classes]
        return (generated.picture(seed, labels) for seed in UNSEEN_SEEDS)

    def frame(self, width: int, height: int) -> Array:
        """The standard photographs, side by side at their own size."""
        rows = [
            np.hstack(np.roll(self.images * 2, row, axis=0)) for row in range(-(-height // 375))
        ]
        return np.vstack(rows)[:height, :width].copy()

    @cached_property
    def levels(self) -> list[Array]:
        """The unpadded part levels of the first image."""
        return sl.hog_pyramid(self.images[0])[:-10]

    @cached_property
    def positions(self) -> int:
        return sum((len(level) - 5) * (level.shape[1] - 5) for level in self.levels)

    @cached_property
    def exact(self) -> sl.Detector:
        if self.data:
            return sl.load(self.data / "models/release4/voc2007")
        return generated.detector()

    @cached_property
    def compressed(self) -> sl.Detector:
        """The model whose accuracy voc.py measured, if it has run; otherwise one made alike."""
        if self.data and (RESULTS / "voc/default.npz").exists():
            return sl.load(RESULTS / "voc/default.npz")
        return self.compress("default", self.exact)

    def compress(self, name: str, exact: sl.Detector) -> sl.Detector:
        """By default, on all threads. Over 20 classes get fewer images, to keep the run short."""
        threads = sl.get_num_threads()
        sl.set_num_threads(None)
        some = slice(24 if len(exact.classes) > 20 else None)
        if self.data:
            images = sl.read_dataset(self.data / "VOC2007", "trainval")[0][some]
            model = Cache("speed").model(name, lambda: sl.compress(exact, images))
        else:
            model = sl.compress(
                exact, [generated.picture(seed) for seed in COMPRESSION_SEEDS[some]]
            )
        sl.set_num_threads(threads)
        return model

    def check(self, bank: Bank, responses: list[Array] | Array) -> None:
        """Compares some filters' maps, or their maxima, with plain matrix products."""
        rows = np.linspace(0, len(bank) - 1, 8).astype(int)
        weights: Any = (
            bank.activations[rows] @ bank.dictionary.reshape(bank.n_atoms, -1)
            if isinstance(bank, sl.SparseletBank)
            else bank.weights[rows].reshape(8, -1)
        )
        windows = (sliding_window_view(level, bank.shape[1:])[:, :, 0] for level in self.levels)
        expected = [np.tensordot(weights, w.reshape(*w.shape[:2], -1), (1, 2)) for w in windows]
        if isinstance(responses, list):
            for actual, maps in zip(responses, expected, strict=True):
                np.testing.assert_allclose(actual[rows], maps, atol=1e-4)
        else:
            best = np.max([maps.max(axis=(1, 2)) for maps in expected], axis=0)
            np.testing.assert_allclose(responses[rows], best, atol=1e-4)


def random_filters(count: int, shape: tuple[int, ...] = PART) -> Array:
    return 0.01 * np.random.default_rng(0).standard_normal((count, *shape), np.float32)


def random_sparselets(count: int, n_atoms: int) -> sl.SparseletBank:
    """Sparsity 0.9, on supports with no structure to exploit."""
    rng, nonzeros = np.random.default_rng(0), n_atoms // 10
    columns = rng.random((count, n_atoms), np.float32).argpartition(nonzeros, axis=1)[:, :nonzeros]
    parts = rng.normal(0, 0.3, columns.size), columns.ravel(), np.arange(count + 1) * nonzeros
    return sl.SparseletBank(random_filters(n_atoms), csr_array(parts, (count, n_atoms)))
