"""`dazoo predict` and `dazoo eval`: a saved model on new images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.given import read_images, read_unlabelled
from dazoo_plugin_readers.survey import say_ignored

from dazoo_core import DazooError, RunConfig, load_dataset
from dazoo_core.data import CUT_OFF, NO_LABEL, Samples, absolute, readable, resolve_task, verified_keys
from dazoo_core.errors import listing
from dazoo_core.files import check_outputs, claimed_outputs, write_csv
from dazoo_core.interfaces import strided
from dazoo_core.plugins import extension, has_extension
from dazoo_core.progress import note
from dazoo_core.records import Scores
from dazoo_core.training import labelled_metrics, score
from dazoo_plugin_predict.model import Model, Prediction, load
from dazoo_plugin_predict.outputs import model_outputs

_DRIFT_IMAGES = 4096  # the features of more would take memory, and say no more about drift


def predict(
    run: str | Path | Model,
    images: Any,
    out: str | Path | None = None,
    device: str = "auto",
    precision: str | None = None,
    skip_unreadable: bool = False,
) -> list[Prediction]:
    """Predict with a saved model, and return a row for each image.

    Args:
        run: A run's folder, or a loaded model.
        images: Image files, folders of them at any depth, lists or manifests, or images in memory.
        out: A CSV file to write too.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        precision: `auto`, `fp32`, `bf16` or `fp16`. By default, the run's.
        skip_unreadable: Leave out the images that cannot be read, and name them, instead of stopping.

    Example:
        >>> [(row.path, row.prediction) for row in predict("runs/first", "images/sketch")]
    """
    if out:
        check_outputs([absolute(out)])
    domains = [readable(domain) if skip_unreadable else domain for domain in read_unlabelled(images)]
    say_ignored(domains)
    model = run if isinstance(run, Model) else load(run)
    samples = Samples.unlabelled(domains, list(map(verified_keys, domains)))
    _note_cut_files(samples)
    listed = np.lexsort((samples.rows, samples.domains))
    outputs = model_outputs(model, samples, device, len(samples) <= _DRIFT_IMAGES, precision)
    if model.summary and has_extension("note_drift"):
        some = samples[strided(len(samples), _DRIFT_IMAGES).numpy()]
        seen = outputs if len(some) == len(samples) else model_outputs(model, some, device, precision=precision)
        extension("note_drift")(model.summary, [domain.name for domain in domains], some.domains, seen)
    answered = model.answers(outputs.probabilities[listed])
    samples = samples[listed]
    rows = [
        Prediction(path, domains[number].name, *answer)
        for path, number, answer in zip(samples.paths(), samples.domains.tolist(), answered, strict=True)
    ]
    if out:
        with claimed_outputs():
            write_csv(Path(out).expanduser(), Prediction._fields, rows)
    return rows


def evaluate(
    run: str | Path | Model,
    labelled: Any,
    device: str = "auto",
    *,
    target: str | Sequence[str] = (),
    known: str | Sequence[str] = (),
    precision: str | None = None,
    skip_unreadable: bool = False,
) -> Scores:
    """Score a saved model with the metrics of its setting. A domain with a test split is scored on that.

    Args:
        run: A run's folder, or a loaded model.
        labelled: One domain's folder or list, a manifest or `NAME:FOLDER`. With `target`, any `DATA`.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        target: The domains of `labelled` to score.
        known: An open-set or partial split, as for `train`.
        precision: `auto`, `fp32`, `bf16` or `fp16`. By default, the run's.
        skip_unreadable: Leave out the images that cannot be read, instead of stopping.

    Example:
        >>> evaluate("runs/first", "images/sketch")["sketch"]["accuracy"]
    """
    model = run if isinstance(run, Model) else load(run)
    dataset = load_dataset(labelled) if target else read_images(labelled)
    setting = model.method.task.setting
    clusters = len(model.classes) if setting == "clustering" else None
    names = target or [domain.name for domain in dataset.domains]
    options: dict[str, Any] = {"target": names, "known": known, "skip_unreadable": skip_unreadable}
    config = RunConfig(out=Path(), setting=setting, clusters=clusters, **options)
    task = resolve_task(dataset, config, verified_keys, model.classes)
    say_ignored(task.target.origins)
    task = replace(task, target=task.target[task.target_parts()[1] & (task.target.labels != NO_LABEL)])
    if not len(task.target):
        raise DazooError(f"{dataset.name} has no labels to score against. For unlabelled images, use predict.")
    _note_cut_files(task.target)
    outputs = model_outputs(model, task.target, device, precision=precision)
    return score(task, outputs, labelled_metrics(task.dataset, setting))


def _note_cut_files(samples: Samples) -> None:
    if cut := samples[np.char.startswith(samples.keys, CUT_OFF)].paths():
        note(f"{len(cut)} of the JPEGs lack their end, which is read as grey: {listing(cut, 3)}")
