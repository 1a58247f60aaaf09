"""The files that a run leaves, beside its model."""

import functools
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import numpy as np
import torch

from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.tasks import UNKNOWN, class_names
from dazoo_core.files import checksum, write_csv, write_json
from dazoo_core.interfaces.metric import Outputs
from dazoo_core.records import RunFolder
from dazoo_core.records.result import Confusion, Counts, Judged, Result, Selection, TargetCounts, Times
from dazoo_core.run.model import answers
from dazoo_core.run.plan import Plan
from dazoo_core.training.scoring import scored_parts
from dazoo_core.training.selection import ORACLE, Selector
from dazoo_core.training.trainer import Trainer

PREDICTION_COLUMNS = ("path", "domain", "prediction", "confidence")


def write_predictions(path: Path, samples: Samples, answered: list[tuple[str, float]]) -> None:
    """One row for each image, in order of path."""
    domains = [samples.origins[number].name for number in samples.domains.tolist()]
    rows = zip(samples.paths(), domains, answered, strict=True)
    write_csv(path, PREDICTION_COLUMNS, sorted((image, domain, *answer) for image, domain, answer in rows))


def write_outcome(
    plan: Plan, selector: Selector, outputs: Outputs, trainer: Trainer, seconds: float, pending: Mapping[Path, Path]
) -> None:
    """Write the predictions, the confusion counts and, last, the result. `pending` is from `written_together`."""
    folder, task, encoder = RunFolder(plan.config.out), plan.task, trainer.method.backbone
    write_predictions(folder.predictions, task.target, answers(outputs.probabilities, task.classes, plan.threshold))
    if confusion := {name: _confusion(part) for name, part in scored_parts(task, outputs)}:
        given = classes = [*task.classes, UNKNOWN]
        if plan.config.setting == "clustering":
            classes = class_names([*task.source.origins, *task.target.origins])
        write_json(folder.confusion, Confusion(classes=classes, answers=given, counts=confusion).model_dump())
    result = Result(
        **dict(plan.record.model_copy(update={"status": "done"})),
        scores=selector.chosen["scores"],
        headline=next(iter(selector.metrics), ""),
        selection=Selection(rule=plan.rule, step=selector.step, oracle=plan.rule == ORACLE),
        resumed_from=trainer.resumed_from,
        counts=_counts(plan, _parameters(selector.images().pipeline.trunk, encoder)),
        history=[Judged(**checkpoint) for checkpoint in selector.history],
        environment={
            "device": str(trainer.device),
            "threads": torch.get_num_threads(),
            "training_precision": str(encoder.training_dtype or "full").removeprefix("torch."),
        },
        versions=_versions() | ({plan.method.distribution: plan.method.version} if plan.method.version else {}),
        times=Times(training=round(seconds, 3)),
        checksums={path.name: checksum(scratch) for scratch, path in pending.items() if path.parent == folder.path},
    )
    folder.write(result)


def _confusion(outputs: Outputs) -> Confusion.Pairs:
    """Only the pairs that occur: with hundreds of classes, most do not."""
    width = len(outputs.classes) + 1
    pairs, counts = (outputs.truth * width + outputs.predictions).unique(return_counts=True)
    return Confusion.Pairs(label=(pairs // width).tolist(), prediction=(pairs % width).tolist(), images=counts.tolist())


def _counts(plan: Plan, parameters: int) -> Counts:
    target = plan.task.target
    adapted, scored = plan.task.target_parts()
    scored = scored & (target.labels != NO_LABEL)
    in_source, domains = np.isin(target.keys, plan.task.source.keys.astype(target.keys.dtype)), {}
    for number, domain in enumerate(target.origins):
        members = target.domains == number
        domains[domain.name] = TargetCounts(
            images=int(members.sum()),
            scored=int((members & scored).sum()),
            scored_split="all" if np.all(adapted[members]) else "test",
            scored_images_seen_unlabelled=bool(plan.needs.target and (members & scored & adapted).any()),
            also_in_source=int((members & scored & in_source).sum()),
        )
    return Counts(source=len(plan.training), validation=len(plan.validation), target=domains, parameters=parameters)


def _parameters(*parts: torch.nn.Module | None) -> int:
    """The size of the whole backbone, frozen or not."""
    return sum(parameter.numel() for part in parts if part is not None for parameter in part.parameters())


@functools.cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in ("dazoo", "torch", "timm")}
