"""Trains all classes together on a backbone's maps."""

import hashlib
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._typing import Array, PathLike
from ...detection.detector import Detector
from ...detection.grammar import Grammar
from ...detection.results import Detections
from ...features.networks.backbone import Backbone
from ...features.networks.graph import Graph
from ...progress import bar
from ...runtime import thread_map
from ...text import printable
from ..blanks import blank_backgrounds
from ..checkpoints import Checkpoints, Trained
from ..data import TrainingData
from ..validation import (
    HeldOut,
    Sizes,
    calibrated,
    detect_held_out,
    labelled_sizes,
    usual_sizes,
    with_weights_of,
)
from .cache import Cache
from .examples import ExampleMaker
from .export import SCORES, SUPPRESSION, to_grammars
from .fitting import Fitter
from .head import Head
from .mirroring import mirror_twins
from .schedule import Schedule, choose_schedule, choose_zoom
from .targets import SIZES

_BLANK_CELLS = 12
_LEARNT = 99.0  # a held-out precision that longer training has no room to improve
_FEW_IMAGES = 300  # more are slow to check for that, and are seldom learnt so soon


class NetworkTrainer:
    """Work starts with `preview` or `train`. Close it afterwards, to delete the cached maps."""

    def __init__(self, data: TrainingData, backbone: Backbone, rotations: int = 1) -> None:
        self.data, self.backbone, self._turned = data, backbone, rotations > 1
        self._names = list(data.classes)
        self._zoom = choose_zoom(data, backbone)
        self._cache = Cache()
        self._unmirrored: frozenset[int] = frozenset()

    @property
    def remedy(self) -> str:
        """What else to try for a poor class."""
        if self.backbone.name == "dinov2":
            return ""
        return 'The slower features "dinov2" (--features dinov2) are usually more accurate.'

    def preview(self) -> float:
        """The classes' mean held-out precision after a short fit. `train` goes on from there."""
        return float(np.mean(self._pilot_precisions))

    def train(self, checkpoints: PathLike | None, verbose: bool) -> list[Trained]:
        """One detector of all classes. With `verbose`, says what was chosen for it."""
        graph = Graph()
        network = hashlib.sha256(graph.serialised(self.backbone.add_to(graph))).hexdigest()
        saved = Checkpoints(checkpoints, self.data, ("network", network, self._turned))
        if (trained := saved.load(repr(self._names))) is None:
            trained = self._train()
            saved.save(repr(self._names), trained)
        if verbose:
            least = SIZES[0] * self.backbone.stride / self._zoom
            for grammar in trained.detector.grammars:
                sizes = Sizes(max(grammar.min_size, least), grammar.max_size)
                print(printable(f"{grammar.name}: {self.backbone.name}, {sizes}"), file=sys.stderr)
        return [trained]

    def close(self) -> None:
        self._cache.close()

    @cached_property
    def _examples(self) -> ExampleMaker:
        return ExampleMaker(self.data, self.backbone, self._zoom, self._turned)

    @cached_property
    def _schedule(self) -> Schedule:
        return choose_schedule(self.data, self.backbone, self._examples.cells)

    @cached_property
    def _pilots(self) -> list[Head]:
        """For each fold that is held out."""
        schedule, side = self._schedule, _BLANK_CELLS * self.backbone.stride
        self._examples.add_views(self._cache, schedule.pilot.cached)
        for blank in blank_backgrounds(self.data, side, 1 / self._zoom):
            self._examples.add_blank(self._cache, blank)
        widths = (len(self._examples.whitening.gains), *schedule.widths)
        starts = [Head.random(widths, len(self._names), self.data.rng("head"))] * schedule.folds
        heads = self._fit_folds(starts, schedule.pilot.steps, "First fit")
        self._unmirrored = mirror_twins(heads, self._cache, self._examples.whitening.gains)
        return heads

    @cached_property
    def _pilot_precisions(self) -> list[float]:
        held_out = self._held_out([self._grammars(head) for head in self._pilots])
        return [own.precision() for own in held_out.values()]

    def _train(self) -> Trained:
        schedule, heads = self._schedule, self._pilots
        if len(self.data.images) <= _FEW_IMAGES and min(self._pilot_precisions) >= _LEARNT:
            steps = schedule.pilot.steps
        else:
            steps = schedule.final_steps
            self._examples.add_views(self._cache, schedule.held_out.cached, self._unmirrored)
            heads = self._fit_folds(heads, schedule.held_out.steps, "Fitting without each fold")
        with bar("Fitting to all images", steps) as advance:
            final = self._fitter().fit(heads[0], steps, None, self.data.rng("final fit"), advance)

        without = [self._grammars(head) for head in heads]
        held_out = self._held_out(without)
        blanks = blank_backgrounds(self.data, _BLANK_CELLS * self.backbone.stride // 2)
        grammars = []
        for grammar in self._grammars(final):
            own = held_out[grammar.name].with_best_sizes(
                labelled_sizes(self.data.boxes(grammar.name))
            )
            grammars.append(calibrated(own.limited(grammar), own.matches(), SCORES, blanks))
        return Trained(
            Detector(grammars),
            [Detector(list(map(with_weights_of, grammars, own))) for own in without],
        )

    def _fitter(self) -> Fitter:
        entries = [entry for entry in self._cache.entries if not entry.mirrored & self._unmirrored]
        return Fitter(self._cache, entries, self._examples.whitening.gains, self._schedule)

    def _fit_folds(self, starts: Sequence[Head], steps: int, title: str) -> list[Head]:
        fitter, stopped = self._fitter(), threading.Event()
        with bar(title, steps * len(starts)) as advance:

            def step() -> None:
                if stopped.is_set():  # Ctrl-C reaches only the main thread
                    raise CancelledError
                advance()

            def fit(fold: int) -> Head:
                return fitter.fit(starts[fold], steps, fold, self.data.rng(f"{title} {fold}"), step)

            return list(thread_map(fit, range(len(starts)), stopped=stopped))

    def _grammars(self, head: Head) -> list[Grammar]:
        grammars = to_grammars(
            head, self._names, self.backbone, self._examples.whitening, self._zoom
        )
        return [replace(g, min_size=usual_sizes(self.data.boxes(g.name)).least) for g in grammars]

    def _held_out(self, without: Sequence[Sequence[Grammar]]) -> dict[str, HeldOut]:
        detectors = list(map(Detector, without))

        def detect(fold: int, _: int, pixels: Array) -> Detections:
            return detectors[fold].detect(pixels, SCORES.low)

        found = detect_held_out(self.data, len(detectors), detect)
        return {
            name: replace(
                HeldOut.of_class(self.data, name, found, len(detectors)), suppression=SUPPRESSION
            )
            for name in self._names
        }
