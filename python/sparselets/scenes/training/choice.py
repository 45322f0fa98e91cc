"""Chooses between HOG parts and a network on held-out pictures, before either is finished."""

import math
from typing import NamedTuple

from ...features.networks.named import HOG
from .network import NetworkTrainer
from .parts import PartTrainer
from .task import HeldOut

# In the short trial, HOG's few parts make up to this many times the errors that all of them would.
_PILOT_HANDICAP = 1.5


class Choice(NamedTuple):
    winner: PartTrainer | NetworkTrainer
    verdict: str
    """A sentence that says which won."""


def choose(parts: PartTrainer, network: NetworkTrainer) -> Choice:
    """A tie goes to the network, which is the faster to train and to run."""
    name = network.describer.features
    if not network.validation.errors:
        count = len(network.validation.labels)
        return Choice(network, f"Chose {name}: it was right on all {count} held-out pictures.")

    own, other = network.pilot, parts.pilot
    noise = math.sqrt(own.errors + other.errors)
    if other.errors > _PILOT_HANDICAP * own.errors + noise:
        return Choice(network, f"Chose {name}: in a short trial {_result(own, HOG, other)}")

    own, other = network.validation, parts.validation
    if other.errors < own.errors:
        return Choice(parts, f"Chose {HOG}: {_result(other, name, own)}")
    return Choice(network, f"Chose {name}: {_result(own, HOG, other)}")


def _result(won: HeldOut, loser: str, lost: HeldOut) -> str:
    return (
        f"it was right on {won.accuracy:.1%} of {len(won.labels)} held-out pictures, against "
        f"{lost.accuracy:.1%} for {loser}."
    )
