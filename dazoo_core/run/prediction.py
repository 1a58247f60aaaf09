"""`dazoo predict` and `dazoo eval`: a saved model on new images."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from dazoo_core.config import RunConfig
from dazoo_core.data.feed import Images
from dazoo_core.data.index import verified_keys
from dazoo_core.data.inputs import Pipeline
from dazoo_core.data.layouts import load_dataset, load_images
from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.scanning import absolute
from dazoo_core.data.tasks import resolve_task
from dazoo_core.errors import DazooError
from dazoo_core.files import check_outputs, claimed_outputs, write_csv
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.metric import Outputs, strided
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.records import Scores
from dazoo_core.run.model import Model, load
from dazoo_core.run.results import PREDICTION_COLUMNS
from dazoo_core.training.devices import choose_device, choose_precision, place, tuned_for
from dazoo_core.training.evaluation import decide, sweep
from dazoo_core.training.scoring import labelled_metrics, score

_DRIFT_IMAGES = 4096  # the features of more would take memory, and say no more about drift


class Prediction(NamedTuple):
    """One row of a predictions file."""

    path: str
    domain: str
    prediction: str
    confidence: float


def predict(
    run: str | Path | Model,
    images: Any,
    out: str | Path | None = None,
    device: str = "auto",
    precision: str | None = None,
) -> list[Prediction]:
    """Predict for image files, folders of them at any depth, lists or manifests. With `out`, also write a CSV file."""
    is_several = isinstance(images, list | tuple) and all(isinstance(i, str | Path | Dataset | Domain) for i in images)
    inputs = images if is_several else [images]
    if not inputs:
        raise DazooError("No images given. Give image files, or a folder of them.")
    if out:
        check_outputs([absolute(out)])
    domains = [domain for given in inputs for domain in load_images(given, labelled=False).domains]
    model = run if isinstance(run, Model) else load(run)
    samples = Samples.unlabelled(domains, list(map(verified_keys, domains)))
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
            write_csv(Path(out).expanduser(), PREDICTION_COLUMNS, rows)
    return rows


def evaluate(
    run: str | Path | Model,
    labelled: Any,
    device: str = "auto",
    *,
    target: str | Sequence[str] = (),
    known: str | Sequence[str] = (),
    precision: str | None = None,
) -> Scores:
    """Score a saved model with the metrics of its setting. A domain with a test split is scored on that.

    `labelled` is one domain's folder or list, a manifest or `NAME:FOLDER`; with `target`, it is any `DATA`.
    """
    model = run if isinstance(run, Model) else load(run)
    dataset = load_dataset(labelled) if target else load_images(labelled)
    setting = model.method.task.setting
    clusters = len(model.classes) if setting == "clustering" else None
    names = target or [domain.name for domain in dataset.domains]
    config = RunConfig(out=Path(), target=names, setting=setting, clusters=clusters, known=known)  # type: ignore[arg-type]
    task = resolve_task(dataset, config, verified_keys, model.classes)
    task = replace(task, target=task.target[task.target_parts()[1] & (task.target.labels != NO_LABEL)])
    if not len(task.target):
        raise DazooError(f"{dataset.name} has no labels to score against. For unlabelled images, use predict.")
    outputs = model_outputs(model, task.target, device, precision=precision)
    return score(task, outputs, labelled_metrics(task.dataset, setting))


def model_outputs(
    model: Model, samples: Samples, device: str = "auto", keep_features: bool = True, precision: str | None = None
) -> Outputs:
    """A model's outputs on some samples, by the path and the cache that runs use, and by default as precisely."""
    where, method, steps = choose_device(device), copy.deepcopy(model.method).eval(), model.preprocessing
    name = precision or steps.precision
    if (trunk := model.backbone.trunk) is None and name == "auto":
        name = "fp32"  # as its run evaluated it
    arithmetic = choose_precision(name, where)
    place(method, where, arithmetic.dtype)
    pipeline = Pipeline(steps, trunk or _Embedding(method), where, arithmetic, once=True)

    def features_and_probabilities(inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = method.embed(inputs) if trunk else inputs
        return features if keep_features else features[:, :0], method.classify(features).softmax(dim=1)

    with tuned_for(where):
        images = Images(pipeline, pipeline.table(samples), np.arange(len(samples)))
        features, probabilities = sweep(method, images, features_and_probabilities)
    predictions, _ = decide(probabilities, len(model.classes), model.threshold)
    return Outputs(probabilities, predictions, features, model.classes)


class _Embedding(nn.Module):
    """Once it is saved, a backbone that was tuned whole is a frozen trunk too."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, images: Tensor) -> Tensor:
        return self.method.embed(images)
