"""Which methods to try, and running them as a grid."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from dazoo_plugin_frozen.method import GraphSelfTraining
from torch import Tensor

from dazoo_core import Cell, DazooError, Prediction, RunConfig, available
from dazoo_core.grid import run_cells
from dazoo_core.progress import note
from dazoo_core.records import RunFolder
from dazoo_core.run import method_class
from dazoo_plugin_adapt.job import Job

BASELINE, MAIN = "source-only", "graph-self-training"
TRIALS = "trials"

_FIRST = ("shot", "mcc")
"""Without a budget few methods train. These help most on frozen features; any others take the places left."""
_TRAINED = 2
_MADE_FOR = {"closed-set": {"closed-set", "partial", "source-free"}, "open-set": {"open-set"}}
_PLAIN_VIEWS = ("train", "plain", "weak")
_RESERVE = 0.15


class Answers(NamedTuple):
    """A run's class numbers and confidences, in the order in which methods see the target."""

    numbers: Tensor
    confidence: Tensor


def candidates(job: Job) -> tuple[list[str], list[str]]:
    """The methods that are always tried, and those that a budget adds.

    A count, not a clock, limits the first, so that a command gives the same model on a busy machine.
    """
    asked = [name.lower().removesuffix(":default") for name in job.config.methods]
    for name in set(asked) - {"all"}:
        method_class(name)
    names = sorted(own["name"] for own in available("methods") if _MADE_FOR[job.config.setting] & {*own["settings"]})
    fit = sorted((name for name in names if _applies(name, job)), key=lambda name: (*_FIRST, name).index(name))
    closed_form = [name for name in fit if issubclass(method_class(name)[0], GraphSelfTraining)]
    trained = [name for name in fit if name not in closed_form]
    usual = [BASELINE, MAIN, *closed_form, *(trained if "all" in asked else trained[:_TRAINED])]
    first = list(dict.fromkeys([*usual, *(name for name in asked if name != "all")]))
    return first, [name for name in trained if name not in first]


def _applies(name: str, job: Job) -> bool:
    """Whether it adapts frozen features, and needs no more than the one cached view of each image."""
    try:
        cls = method_class(name)[0]
    except DazooError as error:
        note(f"Left out: {error}")
        return False
    needs = cls.needs
    return (
        needs.target
        and needs.sources <= len(job.sources)
        and not (needs.pixels or needs.inner_layers or needs.batch_norm)
        and all(view in _PLAIN_VIEWS for view in (*needs.source_views, *needs.target_views))
    )


def trial(job: Job, backbone: Any, method: str) -> RunConfig:
    """A method's run. One that is fitted in closed form checks itself by leaving out, so it takes every label."""
    closed_form = issubclass(method_class(method)[0], GraphSelfTraining)
    return job.run(backbone=backbone, method=method, **{"holdout": 0} if closed_form else {})


def run_trials(job: Job, backbone: Any, methods: Sequence[str]) -> dict[str, Cell]:
    """Run those that are not yet done. Only the main method may not fail."""
    cells = run_cells([trial(job, backbone, name) for name in methods], job.config.out / TRIALS, 1, job.workspace)
    found = dict(zip(methods, cells, strict=True))
    if MAIN in found and found[MAIN].status != "done":
        raise DazooError(f"{MAIN} failed. {found[MAIN].reason}")
    return found


def run_while_time(job: Job, backbone: Any, methods: Sequence[str]) -> list[str]:
    """Run methods in turn while the budget lasts. Returns those that were run."""
    done, longest = [], 0.0
    for name in methods:
        if job.left <= 2 * longest + _RESERVE * (job.config.budget or 0):
            break
        before = job.spent
        run_trials(job, backbone, [name])
        done.append(name)
        longest = max(longest, job.spent - before)
    return done


def read_predictions(folder: Path, job: Job, outputs: Sequence[str]) -> list[Prediction]:
    """A run's predictions, in order of path, without the apostrophes that keep a spreadsheet from running text."""
    names = {f"'{name}": name for name in outputs} | {name: name for name in outputs}
    with RunFolder(folder).predictions.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        rows = zip(sorted(job.target.paths), csv.DictReader(file), strict=True)
        return [Prediction(at, job.target.name, names[row["prediction"]], float(row["confidence"])) for at, row in rows]


def answers(predictions: Sequence[Prediction], order: Sequence[str], outputs: Sequence[str]) -> Answers:
    """Predictions as tensors, for the paths of `order`."""
    by_path, numbers = {row.path: row for row in predictions}, {name: at for at, name in enumerate(outputs)}
    rows = [by_path[path] for path in order]
    return Answers(torch.tensor([numbers[row.prediction] for row in rows]), torch.tensor([r.confidence for r in rows]))
