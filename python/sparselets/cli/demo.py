"""demo: trains on a few boxes, finds the objects in new pictures, and leaves its files to try."""

import shlex
import time
from itertools import count
from pathlib import Path

import click
from PIL import Image

from ..datasets.write import write_dataset
from ..detection.matching import FALSE_ALARM, HIT
from ..evaluation.evaluate import Evaluation, evaluate
from ..text import printable
from .common import OUTPUT, json_option, report

_TRAINING_PICTURES, _NEW_PICTURES = 3, 4
_ROTATIONS = 16
_NEXT_STEPS = (
    (
        "Count the objects in the unlabelled photos, and draw them",
        "detect {0}/model.npz {0}/photos --counts {0}/counts.csv --draw {0}/drawn",
    ),
    ("Let the detector label those photos", "label {0}/model.npz {0}/photos -o {0}/more"),
    (
        "Train again, on both folders",
        f"train {{0}}/labelled {{0}}/more --rotations {_ROTATIONS} -o {{0}}/better.npz",
    ),
    ("Measure the new detector", "evaluate {0}/better.npz {0}/test"),
)


@click.command("demo")
@click.option(
    "-o",
    "--output",
    default="sparselets-demo.png",
    type=OUTPUT,
    show_default=True,
    help="The picture to save. The other files go into a new folder of the same name.",
)
@json_option
def demonstrate(output: Path, as_json: bool) -> None:
    """Train a detector on three drawn pictures.

    The pictures, their labels and the model are kept, to try the other commands on.
    """
    from .. import plot
    from ..training.trainer import train
    from .workbench import workbench

    picture = output if output.suffix else output.with_suffix(".png")
    images, annotations = zip(*map(workbench, range(_TRAINING_PICTURES)), strict=True)
    boxes = sum(map(len, annotations))
    click.echo(f"Training on {boxes} keys, screws and nuts in {len(images)} pictures...", err=True)
    start = time.perf_counter()
    detector = train(images, annotations, features="hog", rotations=_ROTATIONS, report=None)
    seconds = time.perf_counter() - start

    new, truths = zip(*(workbench(1000 + i, 4, 6) for i in range(_NEW_PICTURES)), strict=True)
    accuracy = evaluate(detector, new, truths)
    plot.detections(new[0], detector.detect(new[0])).savefig(picture)

    folder = _new_folder(picture.with_suffix(""))
    write_dataset(folder / "labelled", images, annotations)
    write_dataset(folder / "test", new, truths)
    (folder / "photos").mkdir()
    for number in range(_NEW_PICTURES):
        Image.fromarray(workbench(2000 + number)[0]).save(
            folder / f"photos/{number}.jpg", quality=95
        )
    detector.save(folder / "model.npz")

    # A leading dash would make the folder an option.
    quoted = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
    steps = {what: f"sparselets {words.format(quoted)}" for what, words in _NEXT_STEPS}
    lines = [
        f"Trained in {seconds:.0f} s. {_in_words(accuracy)}",
        f"See what it found in {picture}. The pictures, labels and model are in {folder}.",
        *(line for what, command in steps.items() for line in ("", f"{what}:", f"  {command}")),
    ]
    facts = {
        "training_seconds": seconds,
        "mean_ap": accuracy.mean_ap,
        "picture": str(picture),
        "folder": str(folder),
        "commands": list(steps.values()),
    }
    report(as_json, facts, "\n".join(map(printable, lines)))


def _new_folder(wanted: Path) -> Path:
    """That of an earlier run may hold labels that were corrected since."""
    names = (wanted.name if n == 1 else f"{wanted.name}-{n}" for n in count(1))
    folder = next(path for path in map(wanted.with_name, names) if not path.exists())
    folder.mkdir()
    return folder


def _in_words(accuracy: Evaluation) -> str:
    outcomes = [
        outcome
        for name, matches in accuracy.matches.items()
        for outcome in matches.outcomes[matches.scores > accuracy.thresholds[name]].tolist()
    ]
    wrong = outcomes.count(FALSE_ALARM)
    return (
        f"In {accuracy.images} new pictures it finds {outcomes.count(HIT)} of the "
        f"{sum(accuracy.objects.values())} objects, with {wrong or 'no'} false "
        f"alarm{'s' * (wrong != 1)}."
    )
