"""Detectors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..banks import Bank
from ..features import FeatureKind
from ..images import as_image, list_images, map_images
from ..progress import track
from ..storage import Model, decode_text
from . import tables
from .annotation import Annotation, find_class
from .atoms import Survey
from .filters import DetectorBank, Role
from .grammar import Grammar
from .matching import check_images
from .results import Derivations, Detections, Placements
from .rigid import rigid_grammars
from .search import Proposer

__all__ = ["Detections", "Detector", "Threshold"]

Threshold = float | Sequence[float] | Array | Mapping[str, float] | Literal["recall"] | None


class Detector(Model):
    """Classes that share pyramids and banks. Get one from `load`, `train` or `from_filters`.

    It is immutable. To change one, edit its `grammars` and make a new one of them.
    """

    kind = "detector"

    def __init__(self, grammars: Sequence[Grammar]) -> None:
        names = [grammar.name for grammar in grammars]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two classes are called {repeated[0]!r}")
        self._adopt(*tables.to_tables(grammars))

    def _adopt(self, own: Arrays, banks: Sequence[DetectorBank]) -> Self:
        self._plan = _core.Plan(own, [bank.native for bank in banks])
        for table in own.values():
            table.flags.writeable = False
        self._tables = own
        self._labels = np.array(decode_text(own["classes.name"]))
        self.banks = tuple(banks)
        return self

    @classmethod
    def from_filters(
        cls, weights: Any, bias: Any, classes: str | Sequence[str], *, cell_size: int = 8
    ) -> Self:
        """Rigid windows from your own linear model over `hog`. They detect at scores above 0.

        `weights` is (N, rows, cols, 32), a list of filters of any sizes, or one filter. `bias` and
        `classes` have an entry for each; filters with one name are components of one class.
        """
        return cls(rigid_grammars(weights, bias, classes, cell_size))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return object.__new__(cls)._adopt(*tables.from_arrays(arrays))

    def to_arrays(self) -> Arrays:
        return tables.to_arrays(self._tables, self.banks)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.to_arrays(), [type(bank.features) for bank in self.banks])

    @property
    def grammars(self) -> list[Grammar]:
        """A new copy of each class's model. Filters that you leave alone keep their banks."""
        return tables.to_grammars(self._tables, self.banks)

    @property
    def classes(self) -> list[str]:
        return self._labels.tolist()

    @property
    def thresholds(self) -> Array:
        """The default of `detect`, which balances precision and recall."""
        return self._tables["classes.threshold"]

    @property
    def recall_thresholds(self) -> Array:
        """Lower ones, which find most objects among many false alarms."""
        return self._tables["classes.recall_threshold"]

    @property
    def low_thresholds(self) -> Array:
        """Those at which average precision is measured."""
        return self._tables["classes.low_threshold"]

    @property
    def part_banks(self) -> list[Bank]:
        """The part filters, mirror images included, in one bank per size."""
        return [self._seeing(g, g.scanned) for g in self.banks if g.role == Role.PART]

    @property
    def part_bank(self) -> Bank:
        if len(self.part_banks) != 1:
            raise ValueError(f"this detector has {len(self.part_banks)} part banks; use part_banks")
        return self.part_banks[0]

    @property
    def root_banks(self) -> list[Bank]:
        """The root filters, padded with zeros to one size."""
        return [self._seeing(g, g.bank) for g in self.banks if g.role == Role.ROOT]

    @property
    def rescores(self) -> bool:
        """Whether sparselets only propose, and the original filters give the scores."""
        return bool((self._plan.proposers() != Proposer.EXACT_SCAN).any())

    @property
    def calibrated(self) -> bool:
        """Whether detections have probabilities."""
        return bool(self._tables["classes.calibration.slope"].any())

    @property
    def rotates(self) -> bool:
        """Whether detections have angles."""
        return bool(self._tables["rules.angle"].any())

    def select(self, classes: str | Iterable[str]) -> "Detector":
        """A detector that does only these classes' work."""
        names = list(dict.fromkeys([classes] if isinstance(classes, str) else classes))
        if not names:
            raise ValueError(f"no classes were selected; there are {self.classes}")
        grammars = self.grammars
        return Detector([grammars[self._number(name)] for name in names])

    def with_thresholds(self, threshold: Threshold) -> "Detector":
        """The same detector with other default thresholds, given as to `detect`."""
        pairs = zip(self.grammars, self._thresholds(threshold), strict=True)
        return Detector([replace(grammar, threshold=value) for grammar, value in pairs])

    def calibrate(self, images: Any, annotations: Iterable[Annotation]) -> "Detector":
        """The same detector with probabilities, fitted on labelled images that it never learned.

        Its scores and thresholds stay as they are.
        """
        from .probabilities import with_probabilities  # SciPy's solvers are slow to import

        sources, truths = list_images(images), list(annotations)
        check_images(sources, truths)
        alone = Detector([replace(grammar, rivals=()) for grammar in self.grammars])
        found = alone.detect_many(sources, threshold=self.low_thresholds)
        found = track(found, "Calibrating", len(sources))
        return Detector(with_probabilities(self.grammars, found, truths))

    def with_banks(self, changed: Mapping[DetectorBank, DetectorBank]) -> "Detector":
        """The same grammars on other banks, which hold the same number of filters."""
        banks = [changed.get(bank, bank) for bank in self.banks]
        return object.__new__(Detector)._adopt(self._tables, banks)

    def detect(
        self,
        image: ImageLike,
        threshold: Threshold = None,
        regress: bool = True,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        zoom: float = 1,
    ) -> Detections:
        """Find objects that score above `threshold`, after non-maximum suppression.

        Args:
            image: a path, a PIL image or an array.
            threshold: one number, one per class, a mapping from some class names, or "recall"
                for `recall_thresholds`. By default, `thresholds`.
            regress: whether to refine boxes where the model can.
            min_size: with `max_size`, bounds the square root of the detection window's area, in
                pixels. Either replaces the range of sizes that a trained class has. The image is
                enlarged, up to four times, for a `min_size` above 0 that no window is as small as.
            zoom: enlarges the image first; 2 finds objects of half the size. Boxes and sizes
                refer to the image as given.
        """
        found = self.search(
            image,
            threshold,
            regress=regress,
            min_size=min_size,
            max_size=max_size,
            zoom=zoom,
            rivals=True,
        )
        ends = np.searchsorted(found.parts.detection, np.arange(len(found) + 1)).tolist()
        return Detections(
            found.boxes,
            found.scores,
            self._labels[found.classes],
            parts=[found.parts.boxes[ends[i] : ends[i + 1]] for i in range(len(found))],
            proposals=found.proposals,
            probabilities=found.probabilities if self.calibrated else None,
            angles=found.angles if self.rotates else None,
            profile=found.profile,
        )

    def detect_many(self, images: Iterable[ImageLike], **options: Any) -> Iterator[Detections]:
        """`detect` for each image or a folder, in order and lazily, an image to a thread."""
        items = images if isinstance(images, Iterator) else list_images(images)
        return map_images(partial(self.detect, **options), items, options.get("zoom", 1))

    def search(self, image: ImageLike, threshold: Threshold = None, **options: Any) -> Derivations:
        """`detect` for training, with the options of the C++ `DetectOptions`.

        Rival classes suppress each other only with `rivals=True`.
        """
        fields = self._plan.search(as_image(image), self._options(threshold, **options))
        for name in ("roots", "parts"):
            fields[name] = Placements(**fields[name])
        return Derivations(**fields)

    def survey(self, image: ImageLike, threshold: Threshold, limit: int, spacing: int) -> Survey:
        """For compression: estimates at the best detections and at every `spacing`-th position."""
        options = self._options(threshold, limit=limit, regress=False)
        return Survey(**self._plan.survey(as_image(image), options, spacing))

    def cost(self, threshold: Threshold = None) -> float:
        """The work of `detect` for each cell, without the pyramid, by the fixed cost model."""
        return self._plan.cost(self._thresholds(threshold))

    def _options(self, threshold: Threshold, **options: Any) -> _core.DetectOptions:
        made = _core.DetectOptions()
        usual = {"thresholds": self._thresholds(threshold), "pyramid_bytes": _core.PYRAMID_BYTES}
        for name, value in (usual | {"rivals": False} | options).items():
            setattr(made, name, value)
        return made

    def _seeing(self, group: DetectorBank, bank: Bank) -> Bank:
        """The bank, knowing the pyramid that its filters are for."""
        pyramids = tables.to_pyramids(self._tables, self.banks)
        return bank.with_pyramid(next(p for p in pyramids if p.features == group.features))

    def _number(self, name: str) -> int:
        if (own := find_class(name, self.classes)) is None:
            raise ValueError(f"no class {name!r}; there are {self.classes}")
        return self.classes.index(own)

    def _thresholds(self, threshold: Threshold) -> list[float]:
        if isinstance(threshold, str):
            if threshold != "recall":
                raise ValueError(f'a threshold is a number or "recall", got {threshold!r}')
            return self.recall_thresholds.tolist()
        if threshold is None or isinstance(threshold, Mapping):
            own = self.thresholds.tolist()
            for name, value in (threshold or {}).items():
                own[self._number(name)] = value
            return own
        values = np.asarray(threshold, float)
        if values.ndim and values.shape != self.thresholds.shape:
            count = len(self.thresholds)
            raise ValueError(f"expected {count} thresholds, one per class, got {values.size}")
        return np.broadcast_to(values, self.thresholds.shape).tolist()

    def __repr__(self) -> str:
        classes = self.classes
        names = ", ".join(classes[:3]) + (", ..." if len(classes) > 3 else "")
        count = f"{len(classes)} class{'es' * (len(classes) != 1)}"
        role, banks = ("parts", self.part_banks) if self.part_banks else ("roots", self.root_banks)
        filters = ", ".join(map(repr, banks))
        kinds = dict.fromkeys(group.features for group in self.banks)
        outside = "".join(f"; {kind!r}" for kind in kinds if isinstance(kind, FeatureKind))
        return (
            f"Detector({count}: {names}{outside}; {role}: {filters}{'; rescored' * self.rescores})"
        )


def _unpickled(arrays: Arrays, _kinds: Sequence[type]) -> Detector:
    """Unpickling the features' classes has imported their modules, and so registered them."""
    return Detector.from_arrays(arrays)
