"""Results as GeoJSON (RFC 7946): a polygon in longitude and latitude for each box."""

import json
from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ..images.georeference import Georeference
from ..images.raster import import_rasterio
from ..io.errors import naming
from .common import describe
from .results import Format, Record
from .sources import Source

_DECIMALS = 8  # of a degree: a millimetre
_BOX_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


class GeoJson(Format):
    header = '{"type": "FeatureCollection", "features": [\n'
    separator = ",\n"
    footer = "\n]}\n"

    def __init__(self, sources: Sequence[Source]) -> None:
        import_rasterio()
        self._videos = {source.name for source in sources if source.is_video}

    def refusal(self, image: str) -> str | None:
        if image in self._videos:
            return f"{image}: a video has no georeference"
        try:
            with naming(image):
                Georeference.read(image)
        except (OSError, ValueError) as error:
            return describe(error)
        return None

    def text(self, record: Record) -> str:
        image, items = record["image"], record["detections"]
        if not items:
            return ""
        corners = np.array(
            [item.get("corners") or np.take(item["box"], _BOX_CORNERS) for item in items], float
        )
        with naming(image):
            place = Georeference.read(image)
            rings = place.degrees(corners)
        features = []
        for item, pixels, ring in zip(items, corners, rings, strict=True):
            angle = item.get("angle")
            if angle is not None:
                angle = round(place.map_angle(pixels.mean(axis=0), angle), 3)
            properties = {"image": image, **item, "angle": angle}
            features.append(
                {"type": "Feature", "geometry": _geometry(ring), "properties": properties}
            )
        return self.separator.join(map(json.dumps, features))


def _geometry(ring: Array) -> Record:
    """Anticlockwise, and in two parts if it crosses the antimeridian, as the standard asks."""
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    ring[:, 0] -= (ring[:, 0].min() + 180) // 360 * 360
    x, y = (ring - ring[0]).T
    if x @ np.roll(y, -1) < y @ np.roll(x, -1):
        ring = ring[::-1]
    if ring[:, 0].max() <= 180:
        return {"type": "Polygon", "coordinates": _polygon(ring)}
    parts = _beside_antimeridian(ring, -1), _beside_antimeridian(ring, 1) - [360, 0]
    return {"type": "MultiPolygon", "coordinates": [_polygon(part) for part in parts]}


def _beside_antimeridian(ring: Array, side: int) -> Array:
    """The part of a convex ring that lies west (-1) or east (1) of longitude 180."""
    points = []
    for start, end in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        before, after = side * (start[0] - 180), side * (end[0] - 180)
        if before >= 0:
            points.append(start)
        if before * after < 0:
            points.append(start + (end - start) * before / (before - after))
    return np.array(points)


def _polygon(ring: Array) -> list[list[list[float]]]:
    return [np.vstack([ring, ring[0]]).round(_DECIMALS).tolist()]
