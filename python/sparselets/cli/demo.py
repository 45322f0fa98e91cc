"""demo: trains on a few boxes, compresses, and finds the objects in new pictures."""

import time
from pathlib import Path

import click

from ..evaluation.evaluate import evaluate
from ..text import printable
from .common import OUTPUT, json_option, report

_TRAINING_PICTURES, _SAMPLE_PICTURES, _NEW_PICTURES = 3, 24, 4
_ROTATIONS = 16


@click.command("demo")
@click.option("-o", "--output", default="sparselets-demo.png", type=OUTPUT, show_default=True)
@json_option
def demonstrate(output: Path, as_json: bool) -> None:
    """Train a detector on a few boxes, find objects at any angle, and make it faster."""
    from .. import plot
    from ..compression.comparison import compare
    from ..compression.compress import compress
    from ..training.trainer import train
    from .workbench import workbench

    images, annotations = zip(*map(workbench, range(_TRAINING_PICTURES)), strict=True)
    boxes = sum(map(len, annotations))
    click.echo(f"Training on {boxes} boxes in {len(images)} pictures...", err=True)
    start = time.perf_counter()
    exact = train(images, annotations, rotations=_ROTATIONS, report=None)
    seconds = time.perf_counter() - start

    fast = compress(exact, [workbench(100 + i)[0] for i in range(_SAMPLE_PICTURES)])
    new, truths = zip(*(workbench(1000 + i, 4, 6) for i in range(_NEW_PICTURES)), strict=True)
    accuracy, comparison = evaluate(fast, new, truths), compare(exact, fast, new)
    plot.detections(new[0], fast.detect(new[0])).savefig(output)
    text = (
        f"Trained in {seconds:.0f} s. In new pictures:\n{accuracy}\n\n"
        f"With sparselets:\n{comparison}\n\nPicture: {printable(output)}"
    )
    facts = {"training_seconds": seconds, "mean_ap": accuracy.mean_ap, "picture": str(output)}
    report(as_json, comparison.to_dict() | facts, text)
