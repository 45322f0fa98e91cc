"""Chooses between HOG and a network on held-out images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import PathLike
from ..evaluation.evaluate import Evaluation
from ..images import spread
from ..text import printable
from .hog.trainer import HogTrainer
from .network.trainer import NetworkTrainer
from .report import Finished
from .validation import area

_PREVIEWED = 3  # classes
# In points of held-out precision. HOG is the faster, so a network must be better to be chosen.
_GOOD, _UNBEATABLE, _GAIN = 60.0, 93.0, 1.0
_LEAD = 15.0  # that a preview would not make up by training to the end


class Choice(NamedTuple):
    finished: Finished
    remedy: str
    """What else to try for a poor class."""
    verdict: str = ""
    """A sentence that says which features won."""


def choose(
    hog: HogTrainer, network: NetworkTrainer, checkpoints: PathLike | None, verbose: bool
) -> Choice:
    """The better of the two. One that is clearly behind is not trained to the end."""
    names, rival = list(hog.data.classes), network.backbone.name
    sample = spread(names, _PREVIEWED)

    def hog_wins(finished: Finished, why: str) -> Choice:
        return Choice(finished, f"{network.remedy} {hog.remedy}", f"Chose hog: {why}.")

    def network_wins(finished: Finished, why: str) -> Choice:
        return Choice(finished, network.remedy, f"Chose {rival}: {why}.")

    own = float(np.mean([hog.preview(name) for name in sample]))
    where = "on held-out images" + f" of {printable(', '.join(sample))}" * (sample != names)
    trial = f"in a short trial {where} it scored {own:.0f}"
    if own >= _UNBEATABLE:
        return hog_wins(hog.train(checkpoints, verbose), f"{trial}, which is hard to beat")
    # With many classes the network starts slowly, but costs little beside HOG's class after class.
    if own >= _GOOD and len(sample) == len(names) and own > (other := network.preview()) + _LEAD:
        return hog_wins(hog.train(checkpoints, verbose), f"{trial}, and {rival} {other:.0f}")

    on_network = Finished.of(hog.data, network.train(checkpoints, verbose))
    held_out = on_network.table()
    if (other := _precision(held_out, sample)) > own + _LEAD:
        why = f"{where} it scored {other:.0f}, and a short trial of hog {own:.0f}"
        return network_wins(on_network, why)

    on_hog = hog.train(checkpoints, verbose)
    same_folds = on_hog.table(folds=len(on_network.without))
    own, other = _precision(same_folds, names), _precision(held_out, names)
    if other > own + _GAIN:
        return network_wins(
            on_network, f"on held-out images it scored {other:.0f}, and hog {own:.0f}"
        )
    return hog_wins(on_hog, f"on held-out images it scored {own:.0f}, and {rival} {other:.0f}")


def _precision(held_out: Evaluation, names: Sequence[str]) -> float:
    """A class that could not be trained counts as 0."""
    curves = held_out.curves
    return sum(area(curves[name]) for name in names if name in curves) / len(names)
