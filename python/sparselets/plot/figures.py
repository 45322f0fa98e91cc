"""Figures of detections, filters, banks and scene classifiers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from .. import drawing
from .._typing import Array, ImageLike
from ..banks import Bank, FilterBank, SparseletBank
from ..detection.detector import Detections, Detector
from ..detection.filters import Role
from ..features import HOG_CHANNELS, FeatureKind, PyramidSpec, hog
from ..images import as_image
from ..text import printable

if TYPE_CHECKING:
    from ..learn.coarse_to_fine import Curves
    from ..scenes.classifier import SceneClassifier
    from ..scenes.evaluation import Accuracy

_GLYPH = 15  # pixels a cell
_SIDE = 800  # pixels, at least, of a picture with labels
_DPI = 100
_HOG_SHAPES = ((HOG_CHANNELS,), (HOG_CHANNELS - 1,))  # of a cell, with or without its last channel


def detections(image: ImageLike, found: Detections, parts: bool = False) -> Figure:
    """Boxes with their labels and scores and, on request, their parts."""
    pixels = as_image(image)
    return _drawn(drawing.detections(pixels, found, parts, _SIDE), pixels)


def scene_parts(classifier: "SceneClassifier", image: ImageLike, count: int = 5) -> Figure:
    """The parts that spoke most for the picture's class, by rank."""
    pixels = as_image(image)
    return _drawn(drawing.scene_parts(pixels, classifier, count, _SIDE), pixels)


def filters(source: Detector | Bank | Array, count: int = 48) -> Figure:
    """HOG glyphs of the first filters of a detector, a bank or an array such as `bank.dictionary`.

    A stroke runs along an edge that the filter favours.
    """
    weights: Sequence[Array] | Array
    if isinstance(source, Detector):
        weights, specs = zip(*_filters_of(source)[:count], strict=True)
    else:
        weights = np.asarray(source.weights if isinstance(source, Bank) else source)[:count]
        specs = (source.pyramid,) if isinstance(source, Bank) else ()
    if others := [s.features.name for s in specs if s and isinstance(s.features, FeatureKind)]:
        raise ValueError(
            f"only HOG filters have glyphs, and these are for the features {others[0]!r}; "
            "plot.response shows where they respond"
        )
    if isinstance(weights, np.ndarray) and weights.shape[3:] not in _HOG_SHAPES:
        raise ValueError(f"expected HOG filters (count, rows, cols, 32), got {weights.shape}")
    y, x = np.mgrid[:_GLYPH, :_GLYPH] - _GLYPH // 2
    angles = np.pi * np.arange(9)[:, None, None] / 9
    strokes = (1 - np.abs(x * np.cos(angles) + y * np.sin(angles))).clip(0) * (
        np.hypot(x, y) < _GLYPH / 2
    )
    cols = min(len(weights), 8)
    rows = -(-len(weights) // cols)
    figure = Figure((1.2 * cols, 1.2 * rows), layout="constrained")
    for i, own in enumerate(weights):
        cells = (own[..., :9] + own[..., 9:18] + own[..., 18:27]).clip(0)
        glyph = (cells[..., None, None] * strokes).max(axis=2).transpose(0, 2, 1, 3)
        axes = figure.add_subplot(rows, cols, i + 1)
        axes.imshow(glyph.reshape(len(cells) * _GLYPH, -1), cmap="gray")
        axes.set_axis_off()
    return figure


def response(image: ImageLike, bank: Detector | Bank, index: int, cell_size: int = 8) -> Figure:
    """One filter's responses over the image, each at the centre of its window.

    The filter runs on its own features, at the level whose cells are nearest to `cell_size` pixels.
    For a detector, `index` counts the roots and parts, class by class.
    """
    pixels = as_image(image)
    if isinstance(bank, Detector):
        weights, spec = _filters_of(bank)[index]
        bank, index = FilterBank(weights[None]).with_pyramid(spec), 0
    if bank.pyramid:
        levels = bank.pyramid.levels(pixels)
        if not levels:
            raise ValueError("the image is smaller than the filter")
        level = np.abs(np.log(levels.strides / cell_size)).argmin()
        cells, stride, origin = levels[level], levels.strides[level], levels.origins[level]
    else:
        cells, stride, origin = hog(pixels, cell_size), cell_size, cell_size
    values = bank.correlate(cells)[index]
    if not values.size:
        raise ValueError("the image is smaller than the filter")
    figure, axes = _picture(pixels)
    top, left = origin + (np.array(bank.shape[1:3]) - 1) / 2 * stride
    extent = (left, left + values.shape[1] * stride, top + len(values) * stride, top)
    shown = axes.imshow(values, extent=extent, cmap="inferno", alpha=0.65, interpolation="bilinear")
    axes.set_position((0, 0, 0.88, 1))
    figure.colorbar(shown, figure.add_axes((0.89, 0.1, 0.02, 0.8)), label="response")
    return figure


def activations(bank: SparseletBank, count: int = 300) -> Figure:
    """The first rows of the activation matrix."""
    matrix = bank.activations[:count].toarray()
    figure, axes = _chart("atom", "filter")
    limit = np.quantile(np.abs(bank.activations.data), 0.98)
    shown = axes.imshow(
        matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
    figure.colorbar(shown, label="activation")
    return figure


def training(curves: Mapping[str, "Curves"]) -> Figure:
    """Loss curves of `train_coarse` and `train_fine`, by name."""
    figure = Figure((4.5 * len(curves), 5), layout="constrained")
    grid = figure.subplots(2, len(curves), sharex="col", squeeze=False)
    for (name, curve), (upper, lower) in zip(curves.items(), grid.T, strict=True):
        upper.plot(np.arange(1, len(curve.training) + 1), curve.training)
        upper.set_title(printable(name), parse_math=False)
        upper.set_ylabel("training loss")
        lower.plot(
            list(curve.validation), list(curve.validation.values()), "o-", color="tab:orange"
        )
        lower.set(xlabel="iteration", ylabel="validation loss")
    return figure


def tradeoff(
    series: Mapping[str, Sequence[tuple[float, float]]], measure: str = "accuracy (%)"
) -> Figure:
    """Accuracy against speed, for named lists of (speedup, accuracy)."""
    figure, axes = _chart("speedup", measure)
    lines = [axes.plot(*np.transpose(points), "o-")[0] for points in series.values()]
    for text in axes.legend(lines, [printable(name) for name in series]).get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3)
    return figure


def confusion(result: "Accuracy") -> Figure:
    """The confusion matrix: counts, shaded by their share of the true class."""
    counts = np.array(result.confusion)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(4 + 0.25 * len(counts), 30)
    figure, axes = _chart("predicted", "true", (side, side))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [printable(name) for name in result.classes]
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    for y, x in np.argwhere(counts):
        colour = "white" if shares[y, x] > 0.5 else "black"
        axes.text(x, y, str(counts[y, x]), ha="center", va="center", size=8, color=colour)
    axes.set_title(f"Mean accuracy {result.accuracy:.1f}%")
    return figure


def _filters_of(detector: Detector) -> list[tuple[Array, PyramidSpec]]:
    """The roots and parts, class by class, each with the way in which it sees an image."""
    return [
        (item.weights, grammar.pyramid)
        for grammar in detector.grammars
        for item in grammar.filters
        if item.role != Role.REGRESSOR
    ]


def _chart(x: str, y: str, size: tuple[float, float] = (7, 4.5)) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained")
    return figure, figure.add_subplot(xlabel=x, ylabel=y)


def _picture(pixels: Array) -> tuple[Figure, Axes]:
    rows, cols = pixels.shape[:2]
    figure = Figure(tuple(np.maximum(8 * np.array([cols, rows]) / max(rows, cols), 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, cols), ylim=(rows, 0), autoscale_on=False)
    step = -(-max(rows, cols) // drawing.LONGEST_SIDE)
    axes.imshow(pixels[::step, ::step], extent=(0, cols, rows, 0))
    axes.set_axis_off()
    return figure, axes


def _drawn(picture: Image.Image, pixels: Array) -> Figure:
    """Shows a drawing pixel for pixel, on axes in the coordinates of the image under it."""
    # Matplotlib rounds a figure's size down and an image's size up.
    outer, inner = np.add(picture.size, 1e-6), np.subtract(picture.size, 1e-6)
    figure = Figure(tuple(outer / _DPI), dpi=_DPI)
    width, height = inner / outer
    axes = figure.add_axes((0, 0, width, height))
    axes.imshow(picture, extent=(0, pixels.shape[1], len(pixels), 0), aspect="auto")
    axes.set_axis_off()
    return figure
