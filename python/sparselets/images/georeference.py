"""Where on Earth a map's pixels lie."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._typing import Array, PathLike
from .raster import check_unturned, open_dataset


@dataclass(frozen=True)
class Georeference:
    """Points are (..., 2) arrays of x and y, in the coordinates of boxes."""

    crs: Any
    """The map's coordinate reference system."""
    placement: Any
    """An affine transform from pixels to that system, or ground control points."""

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """From the file's tags, or from the world file and `.aux.xml` beside it."""
        with open_dataset(path) as dataset:
            points, points_crs = dataset.gcps
            if not dataset.transform.is_identity and dataset.crs:
                own = cls(dataset.crs, dataset.transform)
            elif len(points) >= 3 and points_crs:
                own = cls(points_crs, points)
            else:
                lacks = "a position" if dataset.transform.is_identity else "a coordinate system"
                raise ValueError(
                    f"has no georeference: it lacks {lacks}; GeoJSON needs a map such as a "
                    "GeoTIFF, so give one, or write a .csv or .jsonl file"
                )
            check_unturned(path)
            own.degrees(np.array([dataset.width, dataset.height]) / 2)  # fails now, if at all
            return own

    def degrees(self, points: Array) -> Array:
        """Longitude and latitude in WGS 84. Longitudes may lie outside -180..180."""
        from rasterio.warp import transform

        try:
            x, y = self._projected(points).reshape(-1, 2).T
            degrees = np.transpose(transform(self.crs, "OGC:CRS84", x, y))
        except Exception as error:  # GDAL's errors have no public class
            raise ValueError("its georeference gives no longitude and latitude") from error
        if not np.isfinite(degrees).all() or np.abs(degrees[:, 1]).max() > 90:
            raise ValueError("its georeference leads off the Earth")
        return degrees.reshape(points.shape)

    def map_angle(self, point: Array, angle: float) -> float:
        """An angle in the picture, as degrees anticlockwise from the east of the map's grid."""
        here, *steps = self._projected(point + np.array([[0, 0], [1, 0], [0, -1]]))
        right, up = ((step - here) / np.hypot(*(step - here)) for step in steps)
        east, north = math.cos(math.radians(angle)) * right + math.sin(math.radians(angle)) * up
        return angle + math.remainder(math.degrees(math.atan2(north, east)) - angle, 360)

    def _projected(self, points: Array) -> Array:
        from rasterio.transform import xy

        cols, rows = points.reshape(-1, 2).T
        return np.transpose(xy(self.placement, rows, cols, offset="ul")).reshape(points.shape)
