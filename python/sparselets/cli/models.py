"""Commands that make, measure and describe models."""

from pathlib import Path
from typing import Any

import click

from ..banks import Bank, SparseletBank
from ..datasets.lists import read_class_folders, read_class_list
from ..datasets.read import HELD_OUT, TRAINING, Dataset, sample_images
from ..detection.annotation import unify_labels
from ..detection.detector import Detector
from ..io.models import load
from ..learn import METHODS
from ..matching.matcher import Matcher
from ..runtime import config
from ..text import printable, table
from .common import FILE, FOLDER, OUTPUT, json_option, report
from .labelled import read_datasets

output_option = click.option(
    "-o", "--output", required=True, type=OUTPUT, help="The .npz to write."
)
images_option = click.option(
    "--images",
    required=True,
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A folder of typical images, or a data set of boxes.",
)
train_list_option = click.option(
    "--train-list", type=FILE, help="Use only these class/image lines."
)
seed_option = click.option("--seed", default=0, type=click.IntRange(0), show_default=True)


@click.command()
@click.argument("model")
@images_option
@output_option
@click.option("--method", type=click.Choice(METHODS), default="response", show_default=True)
@click.option("--atoms", "n_atoms", type=int, help="Dictionary size K; chosen by default.")
@click.option("--sparsity", type=float, help="Share of zero activations; chosen by default.")
@click.option("--tolerance", type=float, help="Share of the original's results that may be lost.")
@click.option("--rescore/--no-rescore", default=True, help="Keep the originals, to score with.")
@click.option("--dictionary", metavar="MODEL", help="Reuse the atoms of this compressed model.")
@click.option(
    "--labelled", is_flag=True, help="Use the class folders' names, or the data set's boxes."
)
@click.option("--split", help="The split of a data set of boxes; by default its training split.")
@train_list_option
@seed_option
@json_option
def compress(
    model: str,
    images: tuple[Path, ...],
    output: Path,
    dictionary: str | None,
    labelled: bool,
    split: str | None,
    train_list: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a model faster, by replacing its filters with sparselets."""
    from ..compression.compress import compress

    original = load(model)
    if (labelled or train_list) and len(images) > 1:
        raise ValueError("labels are read from a single --images folder")
    data: tuple[Any, Any]
    if train_list:
        data = read_class_list(images[0], train_list)
    elif labelled and isinstance(original, Detector):
        paths, annotations, _ = read_datasets(images, (), split, Dataset.read_for_training)
        data = paths, unify_labels(annotations, original.classes)
    elif labelled:
        data = read_class_folders(images[0])
    else:
        data = _photographs(images, split, TRAINING), None
    small = compress(
        original, *data, dictionary=load(dictionary) if dictionary else None, **options
    )
    small.save(output)
    report(as_json, _describe(small)[0], printable(f"Saved {output}: {small!r}"))


@click.command()
@click.argument("model")
@click.argument("compressed")
@images_option
@click.option(
    "--limit",
    default=100,
    type=click.IntRange(1),
    show_default=True,
    help="Images to use, spread evenly.",
)
@json_option
def compare(
    model: str, compressed: str, images: tuple[Path, ...], limit: int, as_json: bool
) -> None:
    """Measure the speed and agreement of a compressed model."""
    from ..compression.comparison import compare
    from ..images import list_images, spread

    sample = spread(list_images(_photographs(images, None, HELD_OUT)), limit)
    result = compare(load(model), load(compressed), sample)
    report(as_json, result.to_dict(), str(result))


@click.command("train-scenes")
@click.argument("folder", metavar="DIR", type=FOLDER)
@output_option
@click.option(
    "--features",
    metavar="NAME",
    help="hog, mobilenet, dinov2 or an ONNX file; by default the better of the first two.",
)
@click.option("--parts", "n_parts", type=click.IntRange(1), help="HOG: part detectors to mine.")
@click.option(
    "--views", type=click.Choice([1, 2, 8]), help="HOG: 2 adds the mirror image, 8 every turn."
)
@click.option("--grid", type=int, help="HOG: also pool in each cell of a GRID x GRID layout.")
@click.option("--image-size", type=int, help="Resize pictures to the area of this square.")
@train_list_option
@seed_option
@json_option
def train_scenes(
    folder: Path, output: Path, train_list: Path | None, as_json: bool, **options: Any
) -> None:
    """Train a scene classifier on a folder of images for each class."""
    from ..scenes.classifier import SceneClassifier

    data = read_class_list(folder, train_list) if train_list else read_class_folders(folder)
    classifier = SceneClassifier(**options).fit(*data)
    classifier.save(output)
    report(as_json, *_describe(classifier))


@click.command()
@click.argument("model", required=False)
@json_option
def info(model: str | None, as_json: bool) -> None:
    """Describe a model or, without one, this installation."""
    report(as_json, *(_describe(load(model)) if model else (config(), table(config().items()))))


def _photographs(
    sources: tuple[Path, ...], split: str | None, roles: tuple[str, ...]
) -> list[Path]:
    return [path for source in sources for path in sample_images(source, split, roles)]


def _bank_facts(bank: Bank) -> dict[str, Any]:
    facts: dict[str, Any] = {"filters": len(bank), "filter_shape": bank.shape[1:]}
    if isinstance(bank, SparseletBank):
        facts |= {
            "atoms": bank.n_atoms,
            "sparsity": bank.sparsity,
            "theoretical_speedup": bank.theoretical_speedup,
        }
    return facts


def _describe(model: Any) -> tuple[dict[str, Any], str]:
    facts: dict[str, Any] = {"kind": model.kind}
    lines = [printable(repr(model))]
    if isinstance(model, Bank):
        facts["banks"] = [_bank_facts(model)]
    elif isinstance(model, Detector):
        facts |= {
            "classes": model.classes,
            "thresholds": model.thresholds.tolist(),
            "rescores": model.rescores,
        }
        facts["banks"] = [_bank_facts(bank) for bank in model.part_banks]
        rows = zip(model.classes, (f"{t:.3f}" for t in model.thresholds), strict=True)
        lines.append(table([("class", "threshold"), *rows]))
    elif isinstance(model, Matcher):
        facts |= {"templates": model.names, "angles": model.angles, "scales": model.scales}
    else:
        facts |= {"classes": model.classes_.tolist(), "features": model.features_}
        facts["banks"] = [_bank_facts(model.bank_)] if hasattr(model, "bank_") else []
        lines.append(printable(", ".join(map(str, model.classes_))))
    return facts, "\n".join(lines)
