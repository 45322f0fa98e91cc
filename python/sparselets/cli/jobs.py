"""What detect and classify do with one image. Jobs run on worker threads and on clusters."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from PIL import Image

from .. import drawing
from .._typing import Array
from ..detection.windows import on_data
from ..images.drawings import encode_drawing
from . import results

SIDE = 480  # pixels, at least, of a saved picture


@dataclass(frozen=True)
class Outcome:
    fields: results.Record
    picture: Any = None
    """A PNG file's bytes, or a video frame's pixels."""


@dataclass(frozen=True)
class Job:
    model: Any
    options: dict[str, Any] = field(default_factory=dict)
    parts: bool = False
    picture: Literal["png", "frame"] | None = None

    def __call__(self, pixels: Array, valid: Array | None = None) -> Outcome:
        """`valid` says which pixels of a map hold data."""
        result = self.analyse(pixels)
        if valid is not None and hasattr(result, "boxes"):
            result = result[on_data(result.boxes, valid)]
        fields = self.fields(result)
        if self.picture is None:
            return Outcome(fields)
        if self.picture == "frame":
            return Outcome(fields, np.asarray(self.draw(pixels, result, None)))
        return Outcome(fields, encode_drawing(np.asarray(self.draw(pixels, result, SIDE))))

    @property
    def classes(self) -> list[str]:
        """The labels that its detections can have."""
        return list(self.model.classes)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.options, self.parts)).encode())
        for array in self.model.to_arrays().values():
            digest.update(array.tobytes())
        return digest.hexdigest()

    def analyse(self, pixels: Array) -> Any:
        raise NotImplementedError

    def fields(self, result: Any) -> results.Record:
        raise NotImplementedError

    def draw(self, pixels: Array, result: Any, side: int | None) -> Image.Image:
        return drawing.detections(pixels, result, self.parts, side)


class Detect(Job):
    def analyse(self, pixels: Array) -> Any:
        return self.model.detect(pixels, **self.options)

    def fields(self, result: Any) -> results.Record:
        columns = {
            "label": result.labels,
            "score": result.scores.round(6),
            "box": result.boxes.round(3),
        }
        optional = {"probability": result.probabilities, "angle": result.angles}
        columns |= {name: own.round(6) for name, own in optional.items() if own is not None}
        return results.detections_record(columns)


class Classify(Job):
    def analyse(self, pixels: Array) -> Any:
        return self.model.class_scores(pixels)

    def fields(self, result: Any) -> results.Record:
        label = self.model.classes_.tolist()[result.argmax()]
        return {"label": label, "score": round(float(result.max()), 6)}

    def draw(self, pixels: Array, result: Any, side: int | None) -> Image.Image:
        return drawing.scene_parts(pixels, self.model, side=side)
