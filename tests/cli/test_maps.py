"""GeoJSON, no-data, and rasters that are read in windows."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

import sparselets as sl
from sparselets import _core
from sparselets.boxes import overlaps
from sparselets.detection import windows
from sparselets.images import raster
from sparselets.images.drawings import is_drawing

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore::PendingDeprecationWarning"
)

Affine = rasterio.Affine
DETECT = ("--threads", 1, "detect", "model.npz")
NAME = '<b>"tank"</b>'
FEW = np.array([[30, 40, 78, 88], [150, 100, 198, 148]])


def ground(rows, cols, boxes):
    picture = Image.new("RGB", (cols, rows), (90, 110, 70))
    for x1, y1, x2, y2 in boxes:
        inset = (x2 - x1) / 12
        ring = x1 + inset, y1 + inset, x2 - 1 - inset, y2 - 1 - inset
        ImageDraw.Draw(picture).ellipse(ring, outline=(250, 250, 240), width=round(2 * inset))
    return np.array(picture)


def save(name, samples, crs="EPSG:4326", transform=Affine(1e-5, 0, 8, 0, -1e-5, 47), **options):  # noqa: B008
    bands = np.moveaxis(np.atleast_3d(samples), 2, 0)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(
        name, "w", "GTiff", **shape, dtype=bands.dtype, crs=crs, transform=transform, **options
    ) as file:
        file.write(bands)
    return name


@pytest.fixture(autouse=True)
def rings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = sl.hog(ground(64, 64, [(8, 8, 56, 56)]))
    weights = cells - cells.mean()
    detector = sl.Detector.from_filters(weights / (weights * cells).sum(), [-0.52], NAME)
    detector.save("model.npz")
    return detector


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(_core, "MAX_PIXELS", 600_000)
    monkeypatch.setattr(windows, "_CORE", 300)
    monkeypatch.setattr(windows, "_LONGEST_OBJECT", 0)
    monkeypatch.setattr(raster, "_STRIP_PIXELS", 50_000)


def features(run, name):
    run(*DETECT, name, "-o", "found.geojson")
    return json.loads(Path("found.geojson").read_text())["features"]


def boxes_in(text):
    return np.reshape([item["box"] for item in json.loads(text)["detections"]], (-1, 4))


def assert_each_once(found, boxes):
    assert len(found) == len(boxes)
    assert (overlaps(np.array(boxes, float), found).max(axis=1) > 0.5).all()


def area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2


@pytest.mark.parametrize(
    "transform",
    [
        Affine(2, 0, 9e5, 0, -2, 6e6),
        Affine(2, 0, 9e5, 0, 2, -4e6),
        Affine(1.6, 1.2, 5, 1.2, -1.6, 7),
    ],
)
@pytest.mark.parametrize("by_points", [False, True])
def test_polygons_lie_on_their_objects_and_run_anticlockwise(run, transform, by_points):
    placement = {"transform": transform}
    if by_points:
        corners = [(0, 0), (240, 0), (0, 200), (240, 200)]
        points = [
            rasterio.control.GroundControlPoint(y, x, *transform * (x, y)) for x, y in corners
        ]
        placement = {"transform": None, "gcps": points}
    found = features(run, save("a.tif", ground(200, 240, FEW), "EPSG:3857", **placement))
    boxes = []
    for feature in found:
        (ring,) = feature["geometry"]["coordinates"]
        assert (len(ring), ring[0], area(ring) > 0) == (5, ring[-1], True)
        assert feature["properties"]["label"] == NAME
        # Web Mercator, by its definition.
        east, north = np.radians(ring).T
        pixels = np.array(~transform * (6378137 * east, 6378137 * np.arcsinh(np.tan(north))))
        boxes.append([*pixels.min(axis=1), *pixels.max(axis=1)])
        assert boxes[-1] == pytest.approx(feature["properties"]["box"], abs=0.01)
    assert_each_once(np.array(boxes), FEW)


def test_a_box_is_cut_at_the_antimeridian(run):
    path = save("a.tif", ground(200, 240, FEW), transform=Affine(0.01, 0, 179.5, 0, -0.01, -16))
    shapes = {f["geometry"]["type"]: f["geometry"]["coordinates"] for f in features(run, path)}
    ((west,), (east,)), (beyond,) = shapes["MultiPolygon"], shapes["Polygon"]
    assert (np.max(west, axis=0)[0], np.min(east, axis=0)[0]) == (180, -180)
    assert area(west) + area(east) == pytest.approx(0.48**2, rel=0.2)
    assert np.mean(beyond[:4], axis=0) == pytest.approx([-178.76, -17.24], abs=0.05)


@pytest.mark.parametrize(
    ("transform", "angle"), [((1, 0, 0, 0, -1), 30), ((0, 1, 0, 1, 0), 120), ((1, 0, 5, 0, 1), -30)]
)
def test_angles_count_from_the_east(run, rings, transform, angle):
    (grammar,) = rings.grammars
    grammar.components[0].angle = 30
    sl.Detector([grammar]).save("model.npz")
    path = save("a.tif", ground(200, 240, FEW), "EPSG:32632", Affine(*transform, 5e6))
    assert [f["properties"]["angle"] for f in features(run, path)] == [angle] * 2


def test_an_image_without_a_georeference_is_an_error_and_loses_nothing(run):
    pixels, out = ground(200, 240, FEW), Path("found.geojson")
    Image.fromarray(pixels).save("photo.jpg")
    save("local.tif", pixels, crs=None)
    save("wrong.tif", pixels, transform=Affine(1, 0, 5e5, 0, -1, 5e6))
    out.write_text("precious")
    errors = run(*DETECT, "photo.jpg", "local.tif", "wrong.tif", "-o", out, status=1).stderr
    for cause in ("photo.jpg: has no georeference", "a coordinate system", "wrong.tif: its geo"):
        assert cause in errors
    assert out.read_text() == "precious"
    run(*DETECT, "photo.jpg", save("a.tif", pixels), save("b.tif", 0 * pixels), "-o", out, status=1)
    assert len(json.loads(out.read_text())["features"]) == 2
    assert features(run, "b.tif") == []


@pytest.mark.parametrize("kind", ["value", "alpha", "mask"])
def test_no_data_holds_no_objects(run, kind):
    pixels = ground(200, 240, FEW)
    valid = np.broadcast_to(np.arange(240) > 110, (200, 240)) * np.uint8(255)
    if kind == "value":
        pixels[:, :110] *= pixels[:, :110, :1] > 200  # a ring of data alone
        save("a.tif", pixels, nodata=0)
    elif kind == "alpha":
        save("a.tif", np.dstack([pixels, valid]), photometric="RGB", alpha="YES")
    else:
        with rasterio.open(save("a.tif", pixels), "r+") as file:
            file.write_mask(valid)
    assert_each_once(boxes_in(run(*DETECT, "a.tif", "--json").stdout), FEW[1:])


# The seams lie at x = 333 and 666, and at y = 450. The last object is larger than the overlap.
SEAMS = [[x, y, x + 48, y + 48] for x, y in [(309, 20), (290, 120), (330, 220), (309, 426)]]
SEAMS += [[100, 428, 148, 476], [0, 852, 48, 900], [610, 60, 720, 170], [450, 300, 950, 800]]


def test_no_object_is_lost_or_doubled_at_a_seam(run, small_windows):
    path = save("a.tif", ground(900, 1000, SEAMS).astype(np.uint16) << 4, tiled=True)
    result = run(*DETECT, path, "--json", "--counts", "counts.csv", "--draw", "drawn")
    assert_each_once(boxes_in(result.stdout), SEAMS)
    assert Path("counts.csv").read_text().split()[1] == f"a.tif,{len(SEAMS)}"
    assert is_drawing("drawn/a.tif.result.png")
    assert Image.open("drawn/a.tif.result.png").size == (1000, 900)
    assert_each_once(boxes_in(run(*DETECT, path, "--json", "--min-size", 300).stdout), SEAMS[-1:])


def test_a_killed_run_resumes_at_its_next_window(run, small_windows, monkeypatch):
    path, out = save("a.tif", ground(900, 1000, SEAMS)), Path("found.geojson")
    seen, detect = [], windows.WindowedScan.detect

    def interrupted(self, window):
        seen.append(window)
        if len(seen) == 4:
            raise KeyboardInterrupt
        return detect(self, window)

    whole = run(*DETECT, path, "--format", "geojson").stdout
    monkeypatch.setattr(windows.WindowedScan, "detect", interrupted)
    out.write_text("precious")
    run(*DETECT, path, "-o", out, status=1)
    assert out.read_text() == "precious"
    run(*DETECT, path, "-o", out)
    assert (out.read_text(), len(seen)) == (whole, len(set(seen)) + 1)
    assert sorted(os.listdir()) == ["a.tif", "found.geojson", "model.npz"]


def test_a_raster_that_is_cut_short_is_named(run, small_windows):
    path, out = Path(save("a.tif", ground(900, 1000, SEAMS))), Path("found.jsonl")
    path.write_bytes(path.read_bytes()[:-99_999])
    out.write_text("precious")
    assert "a.tif: damaged, cut short" in run(*DETECT, path, "-o", out, status=1).stderr
    assert out.read_text() == "precious"
    assert sorted(os.listdir()) == ["a.tif", "found.jsonl", "model.npz"]


@pytest.mark.parametrize(
    ("convert", "options"),
    [
        (lambda a: a, {"planarconfig": "contig"}),
        (lambda a: a[..., 0], {"photometric": "miniswhite"}),
        (
            lambda a: a[..., 0],
            {"colormap": np.uint16(257 * np.arange(768).reshape(3, 256) % 65792)},
        ),
        (lambda a: a.astype(np.uint16) << 3, {}),
        (lambda a: a[..., 0].astype(np.uint16) << 3, {"photometric": "miniswhite"}),
        (lambda a: np.where(a < 8, np.nan, a / 255), {"extratags": [(42113, "s", 0, "nan")]}),
        (
            lambda a: np.where(a < 8, -9999, a * np.int16(9)),
            {"extratags": [(42113, "s", 0, "-9999")]},
        ),
    ],
)
def test_windows_share_the_whole_pictures_brightness(monkeypatch, convert, options):
    monkeypatch.setattr(raster, "_STRIP_PIXELS", 50_000)
    monkeypatch.setattr(raster, "_SAMPLE_PIXELS", 300)
    pixels = np.random.default_rng(0).integers(0, 30, (400, 500, 3), np.uint8)
    pixels[213:229, 315:331] += 220  # a ship on a dark sea, between the even samples
    samples = convert(pixels)
    tifffile.imwrite(
        "a.tif", samples, **({"photometric": "rgb"} if samples.ndim == 3 else {}) | options
    )
    whole = sl.read_image("a.tif")
    with raster.open_dataset("a.tif") as dataset:
        for left, top, right, bottom in [(0, 0, 99, 70), (201, 105, 500, 400)]:
            part, _ = raster.Raster(dataset).read(raster.Area(left, top, right, bottom))
            np.testing.assert_array_equal(part, whole[top:bottom, left:right])
