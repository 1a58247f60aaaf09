"""Each class's recall, and what it is taken for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dazoo_core import Cell
from dazoo_core.records import Confusion, RunFolder
from dazoo_plugin_report.blocks import NOTHING, Block, Entry, Row, Table
from dazoo_plugin_report.group import Group, Key, Values

_MOST_MATRIX_CLASSES = 16
_WORST_CONFUSIONS = 5


@dataclass(frozen=True)
class MeanConfusion:
    """The mean over runs of the percent of each class's images that got each answer."""

    names: Sequence[str]
    percent: Values
    """`(names, names)`. A class with no images has NaN."""
    oracle: bool
    partial: bool

    def entry(self, label: int, answer: int, shade: bool = True) -> Entry:
        if np.isnan(value := float(self.percent[label, answer])):
            return Entry(NOTHING)
        text = f"({value:.1f})" if self.partial else f"{value:.1f}"
        return Entry(text, value, partial=self.partial, oracle=self.oracle, shade=shade * value / 100)


def by_class(group: Group) -> Iterator[Block]:
    """Recalls, and each matrix or, with many classes, its worst entries. Clusters have no names to go by."""
    if group.setting == "clustering":
        return
    kept = {run.folder: run.result.selection for run in group.done}
    found: dict[Key, MeanConfusion] = {}
    for key in group.keys:
        cells = group.counted(series := group.series[key])
        names, percent, read = _mean_confusion(cells)
        if read:
            oracle = series.oracle or any(kept[cell.folder].oracle for cell in cells)
            found[key] = MeanConfusion(names, percent, oracle, series.entry.partial or read < len(cells))
    if not found:
        return
    about = "Percent of a class's images, averaged over runs."
    if group.config.select and (rules := {selection.rule for selection in kept.values()}) != {group.config.select}:
        about += f" These are the checkpoints that the runs kept, by {', '.join(sorted(rules))}, whatever --select is."
    names = list(dict.fromkeys(name for confusions in found.values() for name in confusions.names))
    recalls = {
        key: {n: confusions.entry(at, at) for at, n in enumerate(confusions.names)} for key, confusions in found.items()
    }
    names = [
        name
        for name in names
        if any(name in class_recalls and class_recalls[name].value is not None for class_recalls in recalls.values())
    ]
    rows: list[Row] = [
        (key, [class_recalls.get(name, Entry(NOTHING)) for name in names]) for key, class_recalls in recalls.items()
    ]
    yield Table("Recall by class", ["backbone", "method"], names, rows, about, detail=True)
    if len(names) > _MOST_MATRIX_CLASSES:
        if rows := [row for key, confusions in found.items() for row in _worst(key, confusions)]:
            keys = ["backbone", "method", "class", "taken for"]
            yield Table("Worst confusions", keys, ["percent"], rows, about, detail=True)
        return
    for (backbone, method), confusions in found.items():
        labels = [at for at in range(len(confusions.names)) if not np.isnan(confusions.percent[at, at])]
        answers = [at for at in range(len(confusions.names)) if at in labels or np.nansum(confusions.percent[:, at])]
        rows = [
            ([confusions.names[label]], [confusions.entry(label, answer) for answer in answers]) for label in labels
        ]
        columns = [confusions.names[at] for at in answers]
        yield Table(
            f"Confusion: {method} on {backbone}", ["class / answer"], columns, rows, about, detail=True, matrix=True
        )


def _worst(key: Key, confusion: MeanConfusion) -> Iterator[Row]:
    errors = np.nan_to_num(confusion.percent)
    np.fill_diagonal(errors, 0)
    labels, answers = errors.nonzero()
    for at in np.argsort(-errors[labels, answers], kind="stable")[:_WORST_CONFUSIONS]:
        pair = confusion.names[labels[at]], confusion.names[answers[at]]
        yield [*key, *pair], [confusion.entry(labels[at], answers[at], shade=False)]


def _mean_confusion(cells: Sequence[Cell]) -> tuple[list[str], Values, int]:
    """The classes, the percentages, and how many cells' counts could be read. Runs may differ in their classes."""
    counts: dict[tuple[str, ...], list[Confusion.Pairs]] = defaultdict(list)
    read = 0
    for cell in cells:
        try:
            stored = Confusion.model_validate_json(RunFolder(cell.folder).confusion.read_bytes())
        except (OSError, ValueError):  # a running grid may have moved it
            continue
        counts[tuple(stored.classes)] += stored.counts.values()
        read += 1
    names = list(dict.fromkeys(name for class_list in counts for name in class_list))
    numbers, total = {name: at for at, name in enumerate(names)}, np.zeros((len(names), len(names)))
    for class_list, domains in counts.items():
        places = np.array([numbers[name] for name in class_list])
        for domain in domains:
            labels, answers, images = np.array([domain.label, domain.prediction, domain.images])
            total[places[labels], places[answers]] += images / np.bincount(labels, images)[labels]
    with np.errstate(invalid="ignore"):
        return names, 100 * total / total.sum(1, keepdims=True), read
