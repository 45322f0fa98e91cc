"""Pictures of a detector's evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle

from .._typing import Array, ImageLike
from ..boxes import areas, overlaps
from ..detection.matching import FALSE_ALARM, MIN_OVERLAP, Matches
from ..evaluation.evaluate import Evaluation
from ..images import as_image, is_path
from ..text import printable

_MOST_PANELS = 100
_CROP_COLUMNS = 6
_CROP_PIXELS = 400
_CONTEXT = 1.5  # a crop's side, in lengths of its box
_DETECTION, _OBJECT = "#ff3b30", "#ffd60a"


@dataclass(frozen=True)
class _Mistake:
    image: int
    box: Array
    caption: str
    severity: tuple[float, ...]
    near: Array | None = None
    """For a false alarm, the object that it touches."""


_Found = tuple[int, list[_Mistake]]
"""How many mistakes there are, and the worst few in order."""


def precision_recall(result: Evaluation) -> Figure:
    """A curve for each class, up to 100, with a dot at its default threshold."""
    names = list(result.ap)[:_MOST_PANELS]
    cols = len(names) if len(names) <= 4 else int(np.ceil(len(names) ** 0.5))
    rows = -(-len(names) // cols)
    side = max(2.4, 5 / cols)
    figure = Figure((side * cols + 0.5, side * rows + 0.8), layout="constrained")
    for i, name in enumerate(names):
        axes = figure.add_subplot(rows, cols, i + 1, xlim=(0, 102), ylim=(0, 102))
        matches = result.matches[name]
        curve = matches.curve
        first = curve.precision[0] if len(curve.precision) else 0
        axes.plot(np.append(0, curve.recall), np.append(first, curve.precision))
        if (curve.scores > result.thresholds[name]).any():
            precision, recall = matches.precision_recall(result.thresholds[name])
            axes.plot(recall, precision, "o", color="tab:orange", clip_on=False)
        axes.set_title(f"{_short(name)}: AP {result.ap[name]:.1f}", size=11, parse_math=False)
        axes.grid(alpha=0.3)
    figure.suptitle(f"Mean AP {result.mean_ap:.1f}; dots mark the default thresholds", size=12)
    figure.supxlabel("recall (%)", size=11)
    figure.supylabel("precision (%)", size=11)
    return figure


def mistakes(result: Evaluation, count: int = 12) -> Figure:
    """Crops of the worst mistakes at the default thresholds, `count` of each kind.

    These are the best-scoring false alarms and the missed objects that scored lowest, the
    largest first. Classes take turns.
    """
    if result.sources is None:
        raise ValueError("to plot mistakes, give `evaluate` the images")
    if count < 1:
        raise ValueError(f"count must be at least 1, got {count}")
    kinds = [
        ("False alarms (red)", _DETECTION, *_worst(result, _false_alarms, count)),
        ("Missed objects (yellow)", _OBJECT, *_worst(result, _misses, count)),
    ]
    heights = [0.45 + 2.3 * -(-len(chosen) // _CROP_COLUMNS) for *_, chosen in kinds]
    figure = Figure((2 * _CROP_COLUMNS, sum(heights)), layout="constrained")
    sheets = figure.subfigures(2, 1, height_ratios=heights, squeeze=False)[:, 0]
    for sheet, (title, colour, total, chosen) in zip(sheets, kinds, strict=True):
        share = f"the worst {len(chosen)} of {total}" if total > len(chosen) else total or "none"
        sheet.suptitle(f"{title}: {share}", x=0.005, ha="left", weight="bold")
        _crops(sheet, chosen, result.sources, colour)
    return figure


def _false_alarms(name: str, matches: Matches, threshold: float, count: int) -> _Found:
    rows = np.flatnonzero((matches.outcomes == FALSE_ALARM) & (matches.scores > threshold))
    found = []
    for i in rows[:count]:
        image, box, score = matches.images[i], matches.boxes[i], matches.scores[i]
        objects = matches.object_boxes[matches.object_images == image]
        shares = overlaps(box[None], objects)[0]
        best = shares.max(initial=0)
        cause = ", duplicate" if best >= MIN_OVERLAP else f", overlap {best:.2f}" * int(best > 0.1)
        near = objects[shares.argmax()] if cause else None
        found.append(_Mistake(image, box, f"{_short(name)} {score:.2f}{cause}", (score,), near))
    return len(rows), found


def _misses(name: str, matches: Matches, threshold: float, count: int) -> _Found:
    scores, sizes = matches.object_scores, areas(matches.object_boxes)
    order = np.lexsort((-sizes, scores))
    rows = order[scores[order] <= threshold]
    found = []
    for i in rows[:count]:
        image, box = matches.object_images[i], matches.object_boxes[i]
        caption = _short(name) + (f", scored {scores[i]:.2f}" if np.isfinite(scores[i]) else "")
        found.append(_Mistake(image, box, caption, (-scores[i], sizes[i])))
    return len(rows), found


def _worst(result: Evaluation, find: Callable[..., _Found], count: int) -> _Found:
    by_class = [find(name, m, result.thresholds[name], count) for name, m in result.matches.items()]
    ranked = [pair for _, found in by_class for pair in enumerate(found)]
    ranked.sort(key=lambda pair: (-pair[0], pair[1].severity), reverse=True)
    return sum(total for total, _ in by_class), [mistake for _, mistake in ranked[:count]]


def _crops(
    sheet: SubFigure, chosen: list[_Mistake], sources: Sequence[ImageLike], colour: str
) -> None:
    rows = -(-len(chosen) // _CROP_COLUMNS)
    for i, mistake in enumerate(chosen):
        axes = sheet.add_subplot(rows, _CROP_COLUMNS, i + 1, xticks=[], yticks=[], facecolor="0.9")
        source = sources[mistake.image]
        _crop(axes, as_image(source), mistake.box)
        if mistake.near is not None:
            _outline(axes, mistake.near, _OBJECT, width=1)
        _outline(axes, mistake.box, colour, width=2)
        name = Path(source).name if is_path(source) else f"image {mistake.image}"
        axes.set_title(f"{mistake.caption}\n{_short(name, 26)}", size=8, parse_math=False)


def _crop(axes: Axes, pixels: Array, box: Array) -> None:
    """A square around the box, moved into the image as far as the box allows."""
    size = np.array(pixels.shape[1::-1])
    length = (box[2:] - box[:2]).max()
    side = min(max(_CONTEXT * length, 32), max(size.max(), length))
    spare = size - side
    start = np.where(spare > 0, ((box[:2] + box[2:] - side) / 2).clip(0, spare), spare / 2)
    left, top = np.floor(start).astype(int).clip(0)
    right, bottom = np.minimum(np.ceil(start + side).astype(int), size)
    step = int(side // _CROP_PIXELS) + 1
    axes.imshow(pixels[top:bottom:step, left:right:step], extent=(left, right, bottom, top))
    axes.set(xlim=(start[0], start[0] + side), ylim=(start[1] + side, start[1]))


def _outline(axes: Axes, box: Array, colour: str, width: float) -> None:
    x1, y1, x2, y2 = box
    axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=width))


def _short(name: str, limit: int = 16) -> str:
    text = printable(name)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}"
