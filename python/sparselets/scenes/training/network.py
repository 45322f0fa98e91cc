"""Trains a classifier on a pretrained network, which stays as it is."""

from dataclasses import replace
from typing import NamedTuple

from ..._typing import Array
from ...features.networks.backbone import Backbone
from ..calibration import TemperatureScaling
from ..network import NetworkDescriber, scene_kind
from .task import HeldOut, Task, Trained

# Networks are pretrained at 224 pixels. A little more is more accurate, if they can afford it.
_SIZE, _SIZE_IF_FAST = 224, 256


class _Candidate(NamedTuple):
    describer: NetworkDescriber
    descriptors: Array
    validation: HeldOut


def widest_describer(backbone: Backbone, size: int | None = None) -> NetworkDescriber:
    """With every view that training may choose."""
    size = size or (_SIZE_IF_FAST if backbone.fast else _SIZE)
    return NetworkDescriber(scene_kind(backbone), size, views=2)


class NetworkTrainer:
    """Chooses the views on held-out pictures. A quarter turn helps where there is no upright."""

    def __init__(self, task: Task, describer: NetworkDescriber, by_view: Array) -> None:
        """`by_view` is what the describer's `describe_views` gives for the task's pictures."""

        def candidate(views: int) -> _Candidate:
            descriptors = by_view[:, :views].mean(axis=1)
            validation = task.cross_validate(lambda _: descriptors)
            return _Candidate(replace(describer, views=views), descriptors, validation)

        self.task = task
        candidates = map(candidate, range(1, describer.views + 1))
        best = min(candidates, key=lambda own: own.validation.hinge_loss)
        self.describer, self._descriptors, self.validation = best

    @property
    def pilot(self) -> HeldOut:
        """The results of a short trial on few pictures."""
        return self.task.trial(self.task.pilot_split(), self._descriptors.__getitem__)

    def train(self) -> Trained:
        head = self.task.fit(self._descriptors.copy())
        return Trained(self.describer, head, TemperatureScaling.fit(*self.validation))
