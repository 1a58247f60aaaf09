"""`dazoo predict` and `dazoo eval`: a saved model on new images. Nothing is cached."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from dazoo_core.config import RunConfig
from dazoo_core.data.images import in_threads
from dazoo_core.data.inputs import Pipeline, block_size, blocks
from dazoo_core.data.layouts import load_dataset, load_images
from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.scanning import absolute
from dazoo_core.data.store import Array
from dazoo_core.data.tasks import resolve_task
from dazoo_core.errors import DazooError
from dazoo_core.files import write_csv
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.interfaces.metric import Outputs
from dazoo_core.progress import progress_bar
from dazoo_core.records import Scores
from dazoo_core.run.model import Model, load
from dazoo_core.run.results import PREDICTION_COLUMNS
from dazoo_core.training.devices import choose_device, place, tuned_for
from dazoo_core.training.evaluation import decide
from dazoo_core.training.scoring import labelled_metrics, score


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
) -> list[Prediction]:
    """Predict for image files, folders of them at any depth, lists or manifests. With `out`, also write a CSV file."""
    is_several = isinstance(images, list | tuple) and all(isinstance(i, str | Path | Dataset | Domain) for i in images)
    inputs = images if is_several else [images]
    if not inputs:
        raise DazooError("No images given. Give image files, or a folder of them.")
    if out:
        _check_out(absolute(out))
    domains = [domain for given in inputs for domain in load_images(given, labelled=False).domains]
    model = run if isinstance(run, Model) else load(run)
    samples = Samples.of(domains, [_in_order(d) for d in domains], [np.full(len(d), NO_LABEL) for d in domains])
    answered = model.answers(model_outputs(model, samples, device, keep_features=False).probabilities)
    rows = [
        Prediction(path, domains[number].name, *answer)
        for path, number, answer in zip(samples.paths(), samples.domains.tolist(), answered, strict=True)
    ]
    if out:
        write_csv(Path(out).expanduser(), PREDICTION_COLUMNS, rows)
    return rows


def evaluate(
    run: str | Path | Model,
    labelled: Any,
    device: str = "auto",
    *,
    target: str | Sequence[str] = (),
    known: str | Sequence[str] = (),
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
    task = resolve_task(dataset, config, _in_order, model.classes)
    task = replace(task, target=task.target[task.target_parts()[1] & (task.target.labels != NO_LABEL)])
    if not len(task.target):
        raise DazooError(f"{dataset.name} has no labels to score against. For unlabelled images, use predict.")
    return score(task, model_outputs(model, task.target, device), labelled_metrics(task.dataset, setting))


def model_outputs(model: Model, samples: Samples, device_name: str = "auto", keep_features: bool = True) -> Outputs:
    """A model's outputs on some samples. The model moves to the device."""
    device = choose_device(device_name)
    place(model.eval(), device, torch.float32)
    pipeline = Pipeline(model.side, model.size, model.backbone.trunk, "", device, torch.float32)
    parts = blocks(np.arange(len(samples)), block_size(model.size, device))
    features, logits = [], []
    with torch.no_grad(), tuned_for(device), progress_bar("Predicting", len(samples)) as advance:
        for pixels in in_threads(lambda block: samples.pixels(block, model.side), parts):
            images = pipeline.images(pixels)
            embedded = model.method.embed(pipeline.through_trunk(images) if pipeline.trunk else images)
            logits.append(model.method.classify(embedded).cpu())
            features.append(embedded.cpu() if keep_features else torch.empty(len(pixels), 0))
            advance(len(pixels))
    probabilities = torch.cat(logits).softmax(dim=1)
    predictions, _ = decide(probabilities, len(model.classes), model.threshold)
    return Outputs(probabilities, predictions, torch.cat(features), model.classes)


def _check_out(out: Path) -> None:
    """Only earlier predictions are replaced: a manifest or an image may be the user's only copy."""
    if out.is_dir():
        raise DazooError(f"{out} is a folder. Give a file for --out, such as {out / 'predictions.csv'}.")
    if out.is_file():
        with out.open("rb") as file:
            if file.readline(100).strip() not in (b"", ",".join(PREDICTION_COLUMNS).encode()):
                raise DazooError(f"{out} exists and does not hold predictions. Choose another --out.")


def _in_order(domain: Domain) -> Array:
    """Keys that keep the images as listed, without reading them."""
    return np.arange(len(domain))
