"""Memory and cost per pixel of `detect` on a 20,000 x 20,000 GeoTIFF, against 4,000 x 3,000.

Both show rings on noisy ground, and a detector of one filter looks for them, so that reading counts
for as much as it can. The GeoJSON is then taken back to pixels by rasterio, and checked.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from rasterio.warp import transform

import sparselets as sl
from sparselets.text import table

TILE = 1000  # pixels; the ground repeats, with rings across the seams of any windows
RING = 64
CENTRES = [(x, y) for x in range(66, TILE, 200) for y in range(67, TILE, 300)]


class Run(NamedTuple):
    pixels: int
    seconds: np.ndarray
    """By the clock, and of the processor."""
    peak_mb: float
    found: str


def ground(side: int, centres: list[tuple[int, int]]) -> np.ndarray:
    picture = Image.fromarray(np.random.default_rng(0).integers(90, 110, (side, side, 3), np.uint8))
    for centre in centres:
        ImageDraw.Draw(picture).circle(centre, 0.42 * RING, outline="white", width=RING // 6)
    return np.asarray(picture)


def write_map(path: Path, cols: int, rows: int) -> None:
    strip = np.tile(ground(TILE, CENTRES), (1, cols // TILE, 1)).transpose(2, 0, 1)
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.3, 0, 5e5, 0, -0.3, 52e5)}
    with (
        rasterio.Env(GDAL_CACHEMAX=128 << 20),
        rasterio.open(path, "w", "GTiff", cols, rows, 3, dtype="uint8", tiled=True, **place) as out,
    ):
        for top in range(0, rows, TILE):
            out.write(strip, window=((top, top + TILE), (0, cols)))


def measure(model: Path, cols: int, rows: int) -> Run:
    path, output = model.with_name("map.tif"), model.with_name("found.geojson")
    write_map(path, cols, rows)
    start = time.perf_counter()
    run = subprocess.Popen(
        [sys.executable, "-m", "sparselets", "detect", model, path, "-o", output]
    )
    _, status, used = os.wait4(run.pid, 0)
    seconds = time.perf_counter() - start, used.ru_utime + used.ru_stime
    assert status == 0
    features = json.loads(output.read_text())["features"]
    centres = np.mean([feature["geometry"]["coordinates"][0][:4] for feature in features], axis=1)
    with rasterio.open(path) as file:
        y, x = rasterio.transform.rowcol(
            file.transform, *transform("EPSG:4326", file.crs, *centres.T)
        )
    points = np.transpose([x, y])
    distances = np.abs((points % TILE)[:, None] - CENTRES).max(axis=2)
    objects = np.column_stack([points // TILE, distances.argmin(axis=1)])
    hit = len(np.unique(objects[distances.min(axis=1) < RING / 4], axis=0))
    total = cols * rows // TILE**2 * len(CENTRES)
    found = f"{hit} of {total}, and {len(features) - hit} others"
    return Run(cols * rows, np.array(seconds), used.ru_maxrss / 1024, found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=20_000, help="a multiple of 1,000")
    side = parser.parse_args().side
    cells = sl.hog(ground(RING + 16, [(RING // 2 + 8,) * 2]))
    weights = cells - cells.mean()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "rings.npz")
        sl.Detector.from_filters(weights / (weights * cells).sum(), [-0.6], "ring").save(model)
        least, *runs = (
            measure(model, *size) for size in ((TILE, TILE), (4000, 3000), (side, side))
        )
    rows = [["pixels", "ns a pixel", "of the processor", "peak MB", "objects found"]]
    for run in runs:
        # Without the program's start, which would flatter the larger raster.
        costs = 1e9 * (run.seconds - least.seconds) / (run.pixels - least.pixels)
        rows.append([f"{run.pixels:,}", *(f"{n:.0f}" for n in (*costs, run.peak_mb)), run.found])
    print(table(rows))
