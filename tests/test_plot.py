import io

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets.learn.coarse_to_fine import Curves
from sparselets.scenes.evaluation import evaluate

MARKUP = r"$\nonsense$"


def pixels(figure):
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return np.asarray(Image.open(out).convert("L"))


def test_boxes_are_drawn_where_they_were_found(detector, pictures):
    found = detector.detect(pictures[0])[:1]
    (axes,) = sl.plot.detections(pictures[0], found).axes
    drawn = [patch.get_bbox().extents for patch in axes.patches]
    np.testing.assert_allclose(drawn, [*found.parts[0], found.boxes[0]])


def test_a_glyph_runs_along_the_edge():
    image = np.zeros((24, 24), np.uint8)
    image[:, 12:] = 255
    glyph = sl.plot.filters(sl.hog(image)[None]).axes[0].images[0].get_array()
    assert glyph[:, 7].sum() > 5 * glyph[7].sum()


def test_a_response_map_peaks_on_its_patch(pictures):
    features = sl.hog(pictures[0])
    bank = sl.FilterBank(features[None, 3:7, 5:11] - features.mean(axis=(0, 1)))
    shown = sl.plot.response(pictures[0], bank, 0).axes[0].images[1]
    y, x = np.unravel_index(shown.get_array().argmax(), shown.get_array().shape)
    left, _, _, top = shown.get_extent()
    assert (left + 8 * x + 4, top + 8 * y + 4) == (8 * (1 + 5 + 3), 8 * (1 + 3 + 2))


@pytest.mark.parametrize(
    "draw",
    [
        lambda: sl.plot.activations(
            makers.sparselet_bank(np.random.default_rng(0), 20, 9, (1, 1, 1))
        ),
        lambda: sl.plot.training({MARKUP: Curves([3, 2, 1], {2: 0.5})}),
        lambda: sl.plot.tradeoff({MARKUP: [(1, 30), (2, 29)]}),
        lambda: sl.plot.confusion(evaluate([MARKUP, "b"], ["b", "b"])),
    ],
)
def test_charts_draw_any_names(draw):
    assert pixels(draw()).std() > 5
