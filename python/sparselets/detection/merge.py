"""Joins detectors into one, whose classes share banks wherever they can."""

from collections.abc import Sequence
from dataclasses import replace

from .annotation import base_class
from .detector import Detector
from .grammar import Grammar


def merge(models: Sequence[Detector]) -> Detector:
    """Namesakes are numbered. A class's rivals stay those of its own model."""
    if len(models) == 1:
        return models[0]
    named: dict[str, Grammar] = {}
    for model in models:
        renamed = {}
        for grammar in model.grammars:
            name, number = grammar.name, 1
            while name in named:
                number += 1
                name = f"{base_class(grammar.name)}#{number}"
            named[name] = grammar
            renamed[grammar.name] = name
        for name in renamed.values():
            rivals = tuple(renamed[rival] for rival in named[name].rivals)
            named[name] = replace(named[name], name=name, rivals=rivals)
    return Detector(list(named.values()))
