"""Joins detectors into one, whose classes share banks wherever they can."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .detector import Detector
from .grammar import Grammar


def base_class(name: str) -> str:
    """The name that a model had before `merge` told it apart from a namesake."""
    return re.sub(r"#\d+$", "", name)


def merge(models: Sequence[Detector | Grammar]) -> Detector:
    if len(models) == 1 and isinstance(models[0], Detector):
        return models[0]
    named: dict[str, Grammar] = {}
    for model in models:
        for grammar in model.grammars if isinstance(model, Detector) else [model]:
            name, number = grammar.name, 1
            while name in named:
                number += 1
                name = f"{base_class(grammar.name)}#{number}"
            named[name] = replace(grammar, name=name)
    return Detector(list(named.values()))
