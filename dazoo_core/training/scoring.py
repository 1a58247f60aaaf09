"""Scoring outputs against labels. Nothing computed here reaches a method."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from dazoo_core.data.samples import NO_LABEL
from dazoo_core.data.store import Array
from dazoo_core.data.tasks import TaskData
from dazoo_core.interfaces.dataset import Dataset
from dazoo_core.interfaces.metric import Metric, Outputs
from dazoo_core.plugins.registry import registry
from dazoo_core.records import Scores
from dazoo_core.settings import Setting

_HEADLINES: dict[Setting, str] = {"open-set": "hos", "universal": "hos", "clustering": "cluster-accuracy"}


def labelled_metrics(dataset: Dataset, setting: Setting) -> dict[str, Metric]:
    """The metrics to report, the headline one first."""
    offered = [spec for spec, _ in registry().offers("metrics") if spec.needs_labels]
    names = [spec.name for spec in offered if setting in spec.settings]
    names.sort(key=lambda name: name != _HEADLINES.get(setting, "accuracy"))
    if dataset.new_classes:
        names = list(dataset.metrics)
    elif setting not in _HEADLINES:
        names = [*dataset.metrics, *names]
    return {name: registry().find("metrics", name)[0].load()() for name in names}


def some_rows(outputs: Outputs, rows: Array) -> Outputs:
    """The outputs for the rows that a mask picks."""
    if rows.all():
        return outputs
    at = torch.from_numpy(rows)
    return Outputs(outputs.probabilities[at], outputs.predictions[at], outputs.features[at], outputs.classes)


def scored_parts(task: TaskData, outputs: Outputs) -> Iterator[tuple[str, Outputs]]:
    """Each target domain that has labels to score against, with its outputs and those labels."""
    target = task.target
    scored = task.target_parts()[1] & (target.labels != NO_LABEL)
    for number, domain in enumerate(target.origins):
        if (rows := scored & (target.domains == number)).any():
            columns = {
                name: torch.from_numpy(np.asarray(values)[target.rows[rows]]) for name, values in domain.columns.items()
            }
            labels = torch.from_numpy(target.labels[rows])
            yield domain.name, replace(some_rows(outputs, rows), labels=labels, columns=columns)


def finite_scores(metrics: dict[str, Metric], outputs: Outputs) -> dict[str, float]:
    """Each metric's value, leaving out one that is undefined here."""
    values = {name: float(metric(outputs)) for name, metric in metrics.items()}
    return {name: value for name, value in values.items() if math.isfinite(value)}


def score(task: TaskData, outputs: Outputs, metrics: dict[str, Metric]) -> Scores:
    """Every metric on every target domain that has labels."""
    return {name: finite_scores(metrics, part) for name, part in scored_parts(task, outputs)}
