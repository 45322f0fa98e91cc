"""Detectors and their results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..banks import Bank
from ..images import as_image, list_images, map_images
from ..storage import Model, decode_text, under_prefix, with_prefix

# Arrays with a row per class, rule and edge; docs/formats.md gives their columns.
CLASS_TABLES = ("classes", "models", "thresholds", "low_thresholds", "margins")
RULE_TABLES = ("rules", "rule_bias", "rule_regression")
EDGE_TABLES = ("edges", "edge_costs", "edge_bias", "edge_regression")
TABLES = (*CLASS_TABLES, *RULE_TABLES, *EDGE_TABLES, "filters")

Threshold = float | Sequence[float] | Array | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found in one image, best first."""

    boxes: Array
    """(n, 4): x1 y1 x2 y2, 0-based, half-open, inside the image."""
    scores: Array
    labels: Array
    """Class names."""
    parts: list[Array]
    """For each detection, the (p, 4) boxes of its parts. They may reach outside the image."""
    proposals: Array
    """The sparselets' scores in a detector that rescores; in any other, the same as `scores`."""
    placements: list[Array]
    """For each detection, (p, 4): each part's filter number, pyramid level, row and column."""
    profile: dict[str, float] = field(default_factory=dict)
    """Seconds by stage (on one thread) and counts of the work done."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> "Detections":
        """Some of the detections: `found[:5]`, `found[found.labels == "car"]`."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Detections(
            self.boxes[rows],
            self.scores[rows],
            self.labels[rows],
            [self.parts[i] for i in rows],
            self.proposals[rows],
            [self.placements[i] for i in rows],
        )

    def __repr__(self) -> str:
        best = [f"{a} {s:.2f}" for a, s in zip(self.labels[:5], self.scores[:5], strict=True)]
        more = ", ..." if len(self) > 5 else ""
        return f"Detections({len(self)}{': ' if best else ''}{', '.join(best)}{more})"


@dataclass(frozen=True)
class Stage:
    """A bank to scan with and, if it only proposes, the filters to rescore with."""

    bank: Bank
    original: Bank | None = None
    error: Array | None = None
    """Standard deviation of each filter's error against the original."""


class Detector(Model):
    """Deformable part models that share a pyramid and banks. Get one from `load`."""

    kind = "detector"

    def __init__(self, tables: Arrays, stages: Sequence[Stage]) -> None:
        """`stages` holds the roots, then the parts of each size."""
        self.tables = {name: np.require(tables[name], requirements=["C", "A"]) for name in TABLES}
        self.stages = tuple(stages)
        self._native = _core.Detector(self.to_arrays())
        low = self.low_thresholds
        if low.shape != self.thresholds.shape or low.dtype != float or not np.isfinite(low).all():
            raise ValueError("the model's array 'low_thresholds' has the wrong type or shape")
        for table in self.tables.values():
            table.flags.writeable = False

    def to_arrays(self) -> Arrays:
        arrays = dict(self.tables)
        for i, stage in enumerate(self.stages):
            arrays |= with_prefix(f"bank{i}.", stage.bank.to_arrays())
            if stage.original is not None and stage.error is not None:
                arrays |= with_prefix(f"original{i}.", stage.original.to_arrays())
                arrays[f"error{i}"] = stage.error
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        stages: list[Stage] = []
        while bank := under_prefix(f"bank{len(stages)}.", arrays):
            original = under_prefix(f"original{len(stages)}.", arrays)
            stages.append(
                Stage(
                    Bank.from_arrays(bank),
                    Bank.from_arrays(original) if original else None,
                    arrays[f"error{len(stages)}"] if original else None,
                )
            )
        return cls(arrays, stages)

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector.from_arrays, (self.to_arrays(),)

    @property
    def classes(self) -> list[str]:
        return decode_text(self.tables["classes"])

    @property
    def thresholds(self) -> Array:
        """Each model's own threshold, the default of `detect`."""
        return self.tables["thresholds"]

    @property
    def low_thresholds(self) -> Array:
        """The thresholds of the published evaluation."""
        return self.tables["low_thresholds"]

    @property
    def part_banks(self) -> list[Bank]:
        """The part filters, mirror images included, in one bank per size."""
        return [stage.bank for stage in self.stages[1:]]

    @property
    def part_bank(self) -> Bank:
        if len(self.part_banks) != 1:
            raise ValueError(f"this detector has {len(self.part_banks)} part banks; use part_banks")
        return self.part_banks[0]

    @property
    def rescores(self) -> bool:
        """Whether sparselets only propose, and the original filters give the scores."""
        return any(stage.original is not None for stage in self.stages)

    def detect(
        self,
        image: ImageLike,
        threshold: Threshold = None,
        regress: bool = True,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> Detections:
        """Find objects that score above `threshold`, after non-maximum suppression by class.

        `threshold` is one number, one per class, or a mapping from some class names; by default
        each model has its own. `regress` refines boxes where the model can. `min_size` and
        `max_size` bound the square root of the detection window's area, in pixels, and skip the
        pyramid levels outside that range.
        """
        rows, numbers, boxes, places, profile = self._native.detect(
            as_image(image),
            self._thresholds(threshold),
            regress,
            0 if min_size is None else min_size,
            np.inf if max_size is None else max_size,
            _core.PYRAMID_BYTES,
        )
        ends = np.cumsum(numbers[:, 1]).tolist()
        spans = [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)]
        return Detections(
            boxes=rows[:, :4].copy(),
            scores=rows[:, 4].copy(),
            labels=np.array(self.classes)[numbers[:, 0]],
            parts=[boxes[span] for span in spans],
            proposals=rows[:, 5].copy(),
            placements=[places[span] for span in spans],
            profile=profile,
        )

    def detect_many(self, images: Iterable[ImageLike], **options: Any) -> Iterator[Detections]:
        """`detect` for each image or a folder, in order and lazily, an image to a thread."""
        items = images if isinstance(images, Iterator) else list_images(images)
        return map_images(lambda image: self.detect(image, **options), items)

    def _thresholds(self, threshold: Threshold) -> list[float]:
        if threshold is None:
            return self.thresholds.tolist()
        if isinstance(threshold, Mapping):
            own = dict(zip(self.classes, self.thresholds, strict=True))
            if unknown := threshold.keys() - own.keys():
                raise ValueError(f"no class {sorted(unknown)[0]!r}; there are {self.classes}")
            return list((own | dict(threshold)).values())
        values = np.asarray(threshold, float)
        return values.tolist() if values.ndim else [float(values)] * len(self.thresholds)

    def __repr__(self) -> str:
        classes = self.classes
        names = ", ".join(classes[:3]) + (", ..." if len(classes) > 3 else "")
        parts = ", ".join(map(repr, self.part_banks)) or "none"
        count = f"{len(classes)} class{'es' * (len(classes) != 1)}"
        return f"Detector({count}: {names}; parts: {parts}{'; rescored' * self.rescores})"
