"""The files that a run leaves, beside its model."""

import functools
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict

from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.tasks import UNKNOWN, class_names
from dazoo_core.errors import DazooError
from dazoo_core.files import read_json, write_csv, write_json
from dazoo_core.interfaces.metric import Outputs
from dazoo_core.run.formats import CONFUSION_FILE, FORMAT
from dazoo_core.run.formats import PREDICTIONS_FILE as PREDICTIONS_FILE
from dazoo_core.run.formats import RESULT_FILE as RESULT_FILE
from dazoo_core.run.formats import RUN_FILE as RUN_FILE
from dazoo_core.run.model import answers
from dazoo_core.run.plan import Plan
from dazoo_core.training.scoring import Scores, scored_parts
from dazoo_core.training.selection import ORACLE, Selector
from dazoo_core.training.trainer import Trainer

PREDICTION_COLUMNS = ("path", "domain", "prediction", "confidence")


class Result(BaseModel):
    """`result.json`. It is written last, so a folder that has one is finished."""

    model_config = ConfigDict(frozen=True, extra="allow")

    format: int
    scores: Scores
    """Percent, by target domain and metric. Empty for a target without labels."""
    headline: str
    """The metric that tables show."""
    selection: dict[str, Any]
    """The `rule`, the `step` that it chose, and whether it is an `oracle`."""
    resumed_from: int
    counts: dict[str, Any]
    history: list[dict[str, Any]]
    """For each judged checkpoint: its `step`, the label-free `rules`' values and `traces`, and its `scores`."""
    cell: dict[str, Any]
    config: dict[str, Any]
    """`RunConfig(**config)` repeats the run."""
    fingerprint: str
    environment: dict[str, Any]
    versions: dict[str, str]
    times: dict[str, float]


def read_result(folder: str | Path) -> Result:
    """A finished run's result."""
    path = Path(folder) / RESULT_FILE
    if not path.is_file():
        raise DazooError(f"There is no {path}. Give the folder of a finished run.")
    stored = read_json(path)
    if stored.get("format", 0) > FORMAT:
        raise DazooError(f"{path} has format {stored['format']}, which is newer than this dazoo. Upgrade dazoo.")
    return Result(**stored)


def write_predictions(path: Path, samples: Samples, answered: list[tuple[str, float]]) -> None:
    """One row for each image, in order of path."""
    domains = [samples.origins[number].name for number in samples.domains.tolist()]
    rows = zip(samples.paths(), domains, answered, strict=True)
    write_csv(path, PREDICTION_COLUMNS, sorted((image, domain, *answer) for image, domain, answer in rows))


def write_outcome(plan: Plan, selector: Selector, outputs: Outputs, trainer: Trainer, seconds: float) -> Result:
    """Write the predictions, the confusion counts and, last, the result."""
    folder, task, encoder = plan.config.out, plan.task, trainer.method.backbone
    write_predictions(
        folder / PREDICTIONS_FILE, task.target, answers(outputs.probabilities, task.classes, plan.threshold)
    )
    if confusion := {name: _confusion(part) for name, part in scored_parts(task, outputs)}:
        given = classes = [*task.classes, UNKNOWN]
        if plan.config.setting == "clustering":
            classes = list(class_names([*task.source.origins, *task.target.origins]).values())
        write_json(folder / CONFUSION_FILE, {"classes": classes, "answers": given, "counts": confusion})
    result = Result(
        format=FORMAT,
        scores=selector.chosen["scores"],
        headline=next(iter(selector.metrics), ""),
        selection={"rule": plan.rule, "step": selector.step, "oracle": plan.rule == ORACLE},
        resumed_from=trainer.resumed_from,
        counts=_counts(plan) | {"parameters": _parameters(selector.images().pipeline.trunk, encoder)},
        history=selector.history,
        **plan.identity,
        environment={
            "device": str(trainer.device),
            "threads": torch.get_num_threads(),
            "training_precision": str(encoder.training_dtype or "full").removeprefix("torch."),
        },
        versions=_versions() | ({plan.method.distribution: plan.method.version} if plan.method.version else {}),
        times={"training": round(seconds, 3)},
    )
    write_json(folder / RESULT_FILE, result.model_dump())
    return result


def _confusion(outputs: Outputs) -> dict[str, list[int]]:
    """Only the pairs that occur: with hundreds of classes, most do not."""
    width = len(outputs.classes) + 1
    pairs, counts = (outputs.truth * width + outputs.predictions).unique(return_counts=True)
    return {"label": (pairs // width).tolist(), "prediction": (pairs % width).tolist(), "images": counts.tolist()}


def _counts(plan: Plan) -> dict[str, Any]:
    target = plan.task.target
    adapted, scored = plan.task.target_parts()
    scored = scored & (target.labels != NO_LABEL)
    domains = {}
    for number, domain in enumerate(target.origins):
        own = target.domains == number
        domains[domain.name] = {
            "images": int(own.sum()),
            "scored": int((own & scored).sum()),
            "scored_split": "all" if np.all(adapted[own]) else "test",
            "scored_images_seen_unlabelled": bool(plan.needs.target and (own & scored & adapted).any()),
        }
    return {"source": len(plan.training), "validation": len(plan.validation), "target": domains}


def _parameters(*parts: torch.nn.Module | None) -> int:
    """The size of the whole backbone, frozen or not."""
    return sum(parameter.numel() for part in parts if part is not None for parameter in part.parameters())


@functools.cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in ("dazoo", "torch", "timm")}
