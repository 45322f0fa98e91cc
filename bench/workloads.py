"""The standard work: 500 x 375 photographs and 20 six-component models, published or generated."""

import os
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.sparse import csr_array
from skimage import data as photographs

import sparselets as sl
from cache import RESULTS, Cache
from sparselets._typing import Array
from sparselets.banks import Bank
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import (
    UNBOUNDED,
    Anchor,
    Costs,
    Edge,
    Grammar,
    Padding,
    Rule,
    Window,
)
from sparselets.learn.samples import Samples, random_patches
from sparselets.scenes.mining import Background

PART = (6, 6, 32)
THRESHOLD = -1.1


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
        pictures = [photographs.coffee(), photographs.chelsea(), photographs.rocket()]
        pictures += [photographs.stereo_motorcycle()[0], photographs.astronaut()]
        return [np.asarray(Image.fromarray(picture).resize((500, 375))) for picture in pictures]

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
        return sl.load(self.data / "models/release4/voc2007") if self.data else self._generate()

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
        if self.data:
            images = sl.read_dataset(self.data / "VOC2007", "trainval")[0]
            images = images[:24] if len(exact.classes) > 20 else images
            model = Cache("speed").model(name, lambda: sl.compress(exact, images))
        else:
            model = sl.compress(exact, self.images + [image[:, ::-1] for image in self.images])
        sl.set_num_threads(threads)
        return model

    def _generate(self) -> sl.Detector:
        rng = np.random.default_rng(0)
        patches = [random_patches(sl.hog_pyramid(i), PART[:2], 192, rng) for i in self.images]
        background = Background(Samples(self.images, sl.hog_pyramid), PART, seed=0, ridge=0.5)
        parts = background.discriminants(rng.permutation(np.concatenate(patches)))
        # The published parts have much in common: 160 atoms miss about a quarter of their spread.
        mixing = 0.25 * np.eye(960)
        mixing[:, :128] += rng.normal(0, 0.25, (960, 128)) * (rng.random((960, 128)) < 1 / 8)
        mixed = np.tensordot(0.05 * mixing, parts.weights, 1)
        pool = iter(zip(mixed, 0.05 * mixing @ parts.bias, strict=True))
        models = []
        for number in range(20):
            filters, rules = [], []
            for window in [(5, 16), (8, 9), (13, 5)] * 2:
                edges, bias = [Edge(len(filters), True)], -2.9
                filters.append(Filter(rng.normal(0, 0.005, (*window, 32)), Role.ROOT))
                for weights, offset in islice(pool, 8):
                    x, y = rng.integers(0, 2 * np.array(window[::-1]) - 5)
                    anchor = Anchor(x, y, octaves=1)
                    edges.append(
                        Edge(len(filters), True, anchor, Costs(dx2=0.01, dy2=0.01), UNBOUNDED)
                    )
                    filters.append(Filter(weights, Role.PART))
                    bias += offset
                rules.append(Rule(edges, np.full(3, bias), Window(*window)))
            grammar = Grammar(
                f"class{number}",
                filters,
                [rules],
                THRESHOLD,
                THRESHOLD,
                THRESHOLD,
                padding=Padding(13, 16),
            )
            # Like the published models, each finds about ten objects above the threshold.
            best = sl.Detector([grammar]).detect(self.images[0], -2.3).scores[:10]
            shift = THRESHOLD - best[-1]
            for rule in rules:
                rule.bias += shift
            # By default each finds one, so that every comparison has detections to check.
            models.append(replace(grammar, threshold=float(best[:2].mean() + shift)))
        return sl.Detector(models)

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
