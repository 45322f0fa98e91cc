"""Trains the classes one by one on HOG features."""

import sys
from collections.abc import Generator, Sequence
from contextlib import closing

from ..._typing import PathLike
from ...detection.grammar import Grammar
from ...progress import track
from ...text import printable
from ..checkpoints import Checkpoints, Trained
from ..data import TrainingData, UntrainableError
from ..report import Finished
from ..sharing import on_cluster
from ..validation import Sizes
from .finishing import finish
from .mixture import CELL, COLOUR
from .stages import ClassTrainer
from .typical import TypicalWindows

_MOST_PAUSED = 4  # classes whose examples stay in memory after a preview


class HogTrainer:
    def __init__(self, data: TrainingData, rotations: int = 1) -> None:
        self.data, self.rotations = data, rotations
        self._typical = TypicalWindows(data.images)
        self._paused: dict[str, ClassTrainer] = {}

    @property
    def remedy(self) -> str:
        """What else to try for a poor class."""
        return "If the objects lie at any angle, train with 16 rotations." * (self.rotations == 1)

    def preview(self, name: str) -> float:
        """The held-out precision of a class's roots after they have seen part of the data.

        `train` goes on from there, and gives what it would have given without a preview.
        """
        try:
            trainer = self._started(name)
            precision = trainer.preview()
        except UntrainableError:
            return 0.0
        if len(self._paused) < _MOST_PAUSED:
            self._paused[name] = trainer
        return precision

    def train(self, checkpoints: PathLike | None, verbose: bool) -> Finished:
        """Each class that can be trained. With `verbose`, says what was chosen for it."""
        saved = Checkpoints(checkpoints, self.data, ("hog", self.rotations))
        names, results = self.data.classes, []
        known = {name: saved.load(name) for name in names}
        new = self._trained([name for name in names if known[name] is None])
        with closing(new):
            for number, name in enumerate(names, 1):
                if (trained := known[name]) is None:
                    if isinstance(outcome := next(new), str):
                        self.data.give_up(name, outcome)
                        continue
                    saved.save(name, trained := outcome)
                results.append(trained)
                if verbose:
                    choices = _choices(*trained.detector.grammars)
                    print(f"{number}/{len(names)} {choices}", file=sys.stderr)
        return finish(Finished.of(self.data, results), self._typical)

    def _trained(self, names: Sequence[str]) -> Generator[Trained | str, None, None]:
        """A cluster takes a class for each worker. One class is quicker on all threads here."""
        if not self.data.scheduler or len(names) < 2:
            yield from map(self._train_class, names)
            return
        self._paused.clear()
        name = "the class {!r}".format
        outcomes = on_cluster(self.data.scheduler, self._train_class, names, name)
        yield from track(outcomes, "Training the classes", len(names))

    def _train_class(self, name: str) -> Trained | str:
        """A text says why it cannot be trained."""
        try:
            return self._started(name).train()
        except UntrainableError as error:
            return str(error)

    def _started(self, name: str) -> ClassTrainer:
        paused = self._paused.pop(name, None)
        return paused or ClassTrainer(name, self.data, self.rotations, self._typical)


def _choices(grammar: Grammar) -> str:
    rules = grammar.components
    parts = len(rules[0].edges) - 1
    colour = any(item.weights[..., COLOUR].any() for item in grammar.filters)
    cells = min(rule.window.rows * rule.window.cols for rule in rules)
    least = max(grammar.min_size, cells**0.5 * CELL / 2 / grammar.pyramid.zoom)
    sizes = Sizes(least, grammar.max_size)
    return (
        f"{printable(grammar.name)}: {len(rules)} window{'s' * (len(rules) > 1)}, "
        f"{parts or 'no'} parts, {'with' if colour else 'no'} colour, {sizes}"
    )
