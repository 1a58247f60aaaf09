"""A study's published values beside ours."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dazoo_plugin_report.blocks import NOTHING, Block, Entry, Row, Table, count, signed
from dazoo_plugin_report.group import Group, mean_entry
from dazoo_plugin_report.sections.scores import score_of

_KEYS = ("backbone", "method", "task", "metric")


def beside(group: Group, published: Sequence[dict[str, Any]]) -> Iterator[Block]:
    """One table for the values that we have run, and a folded one for the rest."""
    place = {"dataset": group.dataset, "setting": group.setting, "tune": group.tune}
    matching = [
        entry for entry in published if all(str(entry.get(key, value)) == value for key, value in place.items())
    ]
    notes = list(dict.fromkeys(entry["note"] for entry in matching if entry.get("note")))
    paired: list[Row] = []
    alone: list[Row] = []
    for entry in matching:
        method = f"{entry['method']}:{entry.get('variant', 'default')}".removesuffix(":default")
        tasks = [_task_name(task) for task in ([entry] if "target" in entry else entry.get("tasks", ()))] or group.tasks
        task = tasks[0] if len(tasks) == 1 else f"mean of {count(len(tasks), 'task')}"
        labels = [entry["backbone"], method, task, entry["metric"]]
        aside = f"note {notes.index(entry['note']) + 1}" if entry.get("note") else ""
        theirs = Entry(f"{entry['value']:.1f}", entry["value"], oracle=entry.get("oracle", False), aside=aside)
        if (ours := _ours(group, entry, method, tasks)).value is None:
            alone.append((labels, [theirs]))
            continue
        gap = ours.value - entry["value"]
        difference = Entry(NOTHING) if ours.partial else Entry(signed(gap), gap, oracle=ours.oracle or theirs.oracle)
        paired.append((labels, [theirs, ours, difference]))
    papers = "; ".join(dict.fromkeys(entry["paper"] for entry in matching if entry.get("paper"))) or "the study"
    about = " ".join([f"Percent. Published in: {papers}.", *(f"Note {at}: {n}" for at, n in enumerate(notes, 1))])
    if paired:
        yield Table("Beside the published values", _KEYS, ["published", "ours", "difference"], paired, about)
    if alone:
        yield Table("Published values with no run here", _KEYS, ["published"], alone, about, detail=True)


def _task_name(entry: dict[str, Any]) -> str:
    return f"{entry['sources']} → {entry['target']}".strip()


def _ours(group: Group, entry: dict[str, Any], method: str, tasks: Sequence[str]) -> Entry:
    """Our mean over just those tasks. A value that names no variant goes with the default one, or the only one."""
    backbone = entry["backbone"]
    if "variant" not in entry and (backbone, method) not in group.series:
        variants = [label for other, label in group.keys if other == backbone and label.partition(":")[0] == method]
        method = variants[0] if len(variants) == 1 else method
    if not (series := group.series.get((backbone, method))) or not tasks:
        return Entry(NOTHING)
    values = group.values(series.cells, lambda cell: score_of(cell, entry["metric"]))
    by_task, missing = dict(zip(group.tasks, values, strict=True)), np.full(len(group.seeds), np.nan)
    return mean_entry(np.array([by_task.get(task, missing) for task in tasks]), series.oracle)
