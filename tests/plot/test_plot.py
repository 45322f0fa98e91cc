import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import makers
import sparselets as sl
from sparselets import drawing
from sparselets.boxes import overlaps
from sparselets.detection.filters import Filter, Role
from sparselets.drawing import captions, colours
from sparselets.features import FeatureKind, PyramidSpec
from sparselets.learn.coarse_to_fine import Curves
from sparselets.scenes.evaluation import evaluate

MARKUP = r"$\nonsense$"


def pixels(figure):
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return np.asarray(Image.open(out).convert("L"))


BLACK = np.zeros((600, 800, 3), np.uint8)


def painted(picture):
    return np.asarray(picture).any(axis=2)


def test_boxes_are_drawn_where_they_were_found_and_parts_on_request():
    parts = [np.array([[200, 300, 250, 350]])]
    found = sl.Detections([[100, 200, 400, 500]], [1], ["car"], parts=parts)
    plain = pixels(sl.plot.detections(BLACK, found)) > 0
    assert plain.shape == BLACK.shape[:2]
    assert np.flatnonzero(plain[320]).tolist() == [100, 101, 102, 397, 398, 399]
    assert np.flatnonzero(plain[:, 300]).tolist() == [200, 201, 202, 497, 498, 499]
    assert pixels(sl.plot.detections(BLACK, found, parts=True))[320, [200, 249]].all()


@pytest.mark.parametrize("box", [(0, 0, 499, 374), (480, 0, 499, 20), (200, 150, 260, 220)])
def test_fifty_labels_for_one_place_stay_apart_and_in_the_frame(box):
    taken = np.empty((0, 4))
    for _ in range(50):
        taken = np.vstack([taken, captions.place_label(np.array(box), (70, 14), (500, 375), taken)])
    assert (taken >= 0).all()
    assert (taken[:, 2:] <= (500, 375)).all()
    np.testing.assert_allclose(overlaps(taken, taken), np.eye(50))


def test_a_long_label_is_shortened_to_fit():
    mark = drawing.Mark(np.array([700, 300, 800, 400]), "long " * 90, (255, 0, 0))
    row = painted(drawing.render(BLACK, [mark]))[295]
    assert 700 < row.sum() < 800


@pytest.mark.parametrize(("angle", "row", "col"), [(0, 300, 480), (90, 220, 400), (225, 360, 340)])
def test_angles_point_anticlockwise(angle, row, col):
    mark = drawing.Mark(np.array([300, 200, 501, 401]), "", (255, 0, 0), angle=angle)
    drawn = painted(drawing.render(BLACK, [mark]))
    assert drawn[row, col]
    assert not drawn[600 - row, 800 - col]


def test_labels_give_the_probability_where_there_is_one(monkeypatch):
    monkeypatch.setattr(drawing, "render", lambda pixels, marks, *_: [m.label for m in marks])
    found = sl.Detections([[0, 0, 9, 9]] * 2, [1, 2], ["a", "b"], probabilities=[0.87, np.nan])
    assert drawing.detections(BLACK, found) == ["b 2.00", "a 87%"]


def test_a_class_has_one_colour_and_readable_ink():
    assert drawing.class_colour("Car") == drawing.class_colour("car") != drawing.class_colour("bus")
    assert drawing.class_colour("face") == (245, 58, 48)  # pinned: no process may differ
    assert colours.ink_on((255, 214, 0)) == (0, 0, 0)
    assert colours.ink_on((20, 86, 224)) == (255, 255, 255)


def test_a_glyph_runs_along_the_edge():
    image = np.zeros((24, 24), np.uint8)
    image[:, 12:] = 255
    glyph = sl.plot.filters(sl.hog(image)[None]).axes[0].images[0].get_array()
    assert glyph[:, 7].sum() > 5 * glyph[7].sum()


@pytest.mark.parametrize("whole", [False, True])
def test_a_response_map_peaks_on_its_patch(pictures, whole):
    features = sl.hog(pictures[0])
    bank = sl.FilterBank(features[None, 3:7, 5:11] - features.mean(axis=(0, 1)))
    source = sl.Detector.from_filters(bank.weights, [0], "a") if whole else bank
    shown = sl.plot.response(pictures[0], source, 0).axes[0].images[1]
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


def test_draw_returns_a_copy_of_the_same_size():
    found = sl.Detections([[100, 200, 400, 500]], [1], ["car"])
    boxes, labelled = sl.draw(BLACK / 255, found, labels=False), sl.draw(BLACK, found)
    assert (boxes.shape, boxes.dtype, BLACK.any()) == (BLACK.shape, np.uint8, False)
    assert np.argwhere(painted(boxes))[[0, -1]].tolist() == [[200, 100], [499, 399]]
    assert tuple(boxes[200, 100]) == colours.class_colour("car")
    assert painted(labelled)[:200].any()
    np.testing.assert_array_equal(labelled[200:], boxes[200:])
    np.testing.assert_array_equal(sl.draw(BLACK, found, ["car 1.00"]), labelled)
    assert not sl.draw(BLACK, found[:0], []).any()
    with pytest.raises(ValueError, match="a text for each of 1 boxes"):
        sl.draw(BLACK, found, [7, 8])
    with pytest.raises(TypeError, match="got list"):
        sl.draw(BLACK, [found])


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (300, 5)])
def test_boxes_may_leave_a_tiny_picture(shape):
    found = sl.Detections([[-9, -9, 1e9, 1e9]] * 20, [1] * 20, ["a\n"] * 20, angles=[30] * 20)
    for some in (found, found[:1]):
        assert sl.draw(np.zeros(shape), some).any()


def test_an_outline_replaces_its_box():
    diamond = np.array([[400, 200], [500, 300], [400, 400], [300, 300]])
    mark = drawing.Mark(np.array([300, 200, 500, 400]), "", (255, 0, 0), outline=diamond)
    drawn = painted(drawing.render(BLACK, [mark]))
    assert drawn[[250, 250, 350, 350], [349, 449, 349, 449]].all()
    assert not drawn[200:210, 300:310].any()


def test_a_crowd_has_a_legend_and_its_objects_stay_visible():
    corners = np.mgrid[100:4000:130, 100:3000:130].reshape(2, -1).T
    count = len(corners)
    found = sl.Detections(np.hstack([corners, corners + 30]), [1] * count, ["tank"] * count)
    drawn = painted(drawing.detections(np.zeros((3000, 4000, 3), np.uint8), found, side=480))
    assert drawn.shape == (2400, 3200)  # at which a box is 24 pixels wide
    assert drawn[:4, :100].all()
    assert drawn.mean() < 0.02
    assert not drawn[187:205, 187:205].any()


class Pixels(FeatureKind):
    name, channels, stride = "every fourth pixel", 3, 4

    def map(self, pixels):
        return np.float32(pixels[::4, ::4] / 255)


def test_a_detector_is_plotted_on_its_own_features(detector):
    assert len(sl.plot.filters(detector).axes) == len(detector.grammars[0].filters)
    (grammar,) = sl.Detector.from_filters(np.zeros((1, 3, 3, 32)), [0], "spot").grammars
    spot = Filter(np.ones((3, 3, 3), np.float32), Role.ROOT)
    other = sl.Detector([replace(grammar, filters=[spot], pyramid=PyramidSpec(Pixels()))])
    image = np.zeros((64, 96), np.uint8)
    image[20:32, 40:52] = 255
    shown = sl.plot.response(image, other, 0, cell_size=4).axes[0].images[1]
    y, x = np.unravel_index(shown.get_array().argmax(), shown.get_array().shape)
    left, _, _, top = shown.get_extent()
    assert (left + 4 * x + 2, top + 4 * y + 2) == (46, 26)
    with pytest.raises(ValueError, match="only HOG filters have glyphs"):
        sl.plot.filters(other)
