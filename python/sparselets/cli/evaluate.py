"""evaluate: mean AP of a detector, or accuracy of a scene classifier."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..datasets.lists import read_class_folders, read_class_list
from ..datasets.read import Dataset
from ..detection.detector import Detections, Detector
from ..evaluation import evaluate as detection
from ..progress import track
from ..scenes import evaluation as scenes
from ..text import table
from . import batch
from .common import FILE, OUTPUT, json_option, load_kind, report, scheduler_option
from .labelled import datasets_argument, images_option, read_datasets
from .searching import SEARCH_OPTIONS, search_options, with_classes

_FOR_DETECTORS = ("images", "split", "curves", "mistakes", "classes", *SEARCH_OPTIONS)


@click.command()
@click.argument("model")
@datasets_argument
@images_option
@click.option("--split", help="Detectors: the split to test on; by default the test split.")
@click.option("--curves", type=OUTPUT, help="Detectors: save a plot of precision against recall.")
@click.option("--mistakes", type=OUTPUT, help="Detectors: save a picture of the worst mistakes.")
@search_options
@click.option(
    "--folds", type=click.IntRange(2), help="Scenes: cross-validate, training anew in each fold."
)
@click.option("--contiguous", is_flag=True, help="Scenes: keep neighbouring files in one fold.")
@click.option("--train-list", type=FILE, help="Scenes: train anew on these class/image lines.")
@click.option("--test-list", type=FILE, help="Scenes: test on these class/image lines only.")
@click.option("--confusion", type=OUTPUT, help="Scenes: save the confusion matrix as a picture.")
@scheduler_option
@json_option
def evaluate(
    model: str, datasets: Sequence[Path], scheduler: str | None, as_json: bool, **options: Any
) -> None:
    """Measure a model on labelled images.

    A detector takes one or more data sets of boxes, as `train` does, and the options of `detect`.
    A scene classifier takes one folder, with a folder for each class.

    With --folds or --train-list, MODEL gives only the settings, and may be the word `scenes` for
    the default ones.
    """
    if (
        model == "scenes"
        and (options["folds"] or options["train_list"])
        and not Path(model).is_file()
    ):
        from ..scenes.classifier import SceneClassifier

        loaded = SceneClassifier()
    else:
        loaded = load_kind(model, "detector", "scene classifier")
    for_detectors = {name: options.pop(name) for name in _FOR_DETECTORS}
    if isinstance(loaded, Detector):
        _refuse(options, f"scene classifiers, and {model} is a detector")
        report(as_json, *_detector(loaded, datasets, scheduler, **for_detectors))
    else:
        _refuse(for_detectors, f"detectors, and {model} is a scene classifier")
        if len(datasets) > 1:
            raise ValueError("a scene classifier is measured on one folder of classes")
        report(as_json, *_scenes(loaded, datasets[0], scheduler, **options))


def _refuse(options: dict[str, Any], reason: str) -> None:
    source = click.get_current_context().get_parameter_source
    if given := [name for name in options if source(name) is not ParameterSource.DEFAULT]:
        raise ValueError(f"--{given[0].replace('_', '-')} is for {reason}")


def _results(
    job: Callable[[Any], Any], paths: Sequence[Path], scheduler: str | None
) -> Iterator[Any]:
    # A figure over some of the images would mislead, so one failure ends the run.
    for _, result in track(batch.run(job, paths, scheduler), "Evaluating", len(paths)):
        if isinstance(result, Exception):
            raise result
        yield result


def save_pictures(result: detection.Evaluation, curves: Path | None, mistakes: Path | None) -> None:
    if curves or mistakes:
        from .. import plot

        if curves:
            plot.precision_recall(result).savefig(curves)
        if mistakes:
            plot.mistakes(result).savefig(mistakes)


def _detector(
    detector: Detector,
    datasets: Sequence[Path],
    scheduler: str | None,
    images: Sequence[Path],
    split: str | None,
    curves: Path | None,
    mistakes: Path | None,
    classes: Sequence[str],
    **options: Any,
) -> tuple[dict[str, Any], str]:
    def run(job: detection.Job, paths: list[Path], zoom: float) -> Iterator[Detections | Exception]:
        return (result for _, result in batch.run(job, paths, scheduler, zoom))

    detector = with_classes(detector, classes)
    paths, truths, readings = read_datasets(datasets, images, split, Dataset.read_for_testing)
    result = detection.run_and_score(detector, paths, truths, run, **options)
    save_pictures(result, curves, mistakes)
    splits = ", ".join(dict.fromkeys(reading.split for reading in readings if reading.split))
    return result.to_dict() | {"split": splits or None}, str(result)


def _scenes(
    model: Any,
    dataset: Path,
    scheduler: str | None,
    folds: int | None,
    contiguous: bool,
    train_list: Path | None,
    test_list: Path | None,
    confusion: Path | None,
) -> tuple[dict[str, Any], str]:
    if train_list and (folds or not test_list):
        raise ValueError("--train-list goes with --test-list, and not with --folds")
    if contiguous and not folds:
        raise ValueError("--contiguous goes with --folds")
    paths, labels = (
        read_class_list(dataset, test_list) if test_list else read_class_folders(dataset)
    )
    predicted = [""] * len(paths)

    def predict(classifier: Any, rows: Sequence[int]) -> None:
        if unknown := {labels[i] for i in rows} - set(map(str, classifier.classes_)):
            raise ValueError(f"{dataset}: the classifier has no class {min(unknown)!r}")
        scores = _results(classifier.class_scores, [paths[i] for i in rows], scheduler)
        for i, row in zip(rows, scores, strict=True):
            predicted[i] = classifier.classes_[row.argmax()]

    if folds:
        for train, test in scenes.folds(labels, folds, contiguous):
            predict(
                _retrain(model, [paths[i] for i in train], [labels[i] for i in train]),
                test.tolist(),
            )
    elif train_list:
        training = read_class_list(dataset, train_list)
        if shared := set(training[0]) & set(paths):
            raise ValueError(f"{min(shared)} is in both lists")
        predict(_retrain(model, *training), range(len(paths)))
    else:
        predict(model, range(len(paths)))

    result = scenes.evaluate(labels, predicted)
    if confusion:
        from .. import plot

        plot.confusion(result).savefig(confusion)
    rows = [
        ("class", "accuracy"),
        *((name, f"{value:.1f}") for name, value in result.per_class.items()),
    ]
    return asdict(result), table([*rows, (f"mean, {len(paths)} images", f"{result.accuracy:.2f}")])


def _retrain(model: Any, images: list[Path], labels: list[str]) -> Any:
    """A classifier with the model's settings, compressed to the same size if the model is."""
    from sklearn.base import clone

    from ..banks import SparseletBank
    from ..compression.compress import compress

    fresh = clone(model).fit(images, labels)
    bank = getattr(model, "bank_", None)
    if isinstance(bank, SparseletBank) and model.bank is None:
        return compress(fresh, images, labels, n_atoms=bank.n_atoms, sparsity=bank.sparsity)
    return fresh
