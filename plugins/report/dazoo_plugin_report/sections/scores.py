"""The backbone by method table, and the same by task and by metric."""

import functools
from collections.abc import Iterator, Sequence

from dazoo_core import Cell
from dazoo_core.records import mean_score
from dazoo_plugin_report.blocks import Block, Chart, Curve, Entry, Row, Table, count, with_best
from dazoo_plugin_report.group import Group, mean_entry

_DODGE = 0.5


def main_table(group: Group) -> Table:
    """Each method's mean on each backbone."""
    about = f"Percent: the mean of {count(len(group.tasks), 'task')} and {count(len(group.seeds), 'seed')}"
    if len(group.seeds) > 1:
        about += " (n where fewer), ± the standard deviation over seeds of the mean over tasks"
    return group.cross_table("Backbones and methods", group.entry, f"{about}.", best=1)


def means(group: Group) -> Iterator[Block]:
    """The headline table and its chart."""
    yield main_table(group)
    entries = {key: entry for key in group.keys if (entry := group.entry(*key)).comparable is not None}
    if len(entries) > 1:
        about = "Bars are the standard deviation over seeds." * (len(group.seeds) > 1)
        yield dot_chart(group, entries, "Methods on each backbone", f"{group.metric} (%)", about, _DODGE)


def dot_chart(
    group: Group, entries: dict[tuple[str, str], Entry], title: str, x_label: str, about: str, dodge: float = 0
) -> Chart:
    """A row for each backbone, and on it a dot for each method."""
    backbones = [
        backbone for backbone in group.backbones if any(key_backbone == backbone for key_backbone, _ in entries)
    ]
    curves, legend = [], []
    for number, method in enumerate(group.methods):
        by_position = {
            at: entries[backbone, method] for at, backbone in enumerate(backbones) if (backbone, method) in entries
        }
        if by_position:
            shift = dodge * ((number + 0.5) / len(group.methods) - 0.5)
            x, spreads = (
                [entry.value or 0 for entry in by_position.values()],
                [entry.spread or 0 for entry in by_position.values()],
            )
            curves.append(Curve(x, [at + shift for at in by_position], number, number, x_spread=spreads))
            legend.append(
                (Entry(method, oracle=any(entry.oracle for entry in by_position.values())).shown, number, number)
            )
    oracle = any(entry.oracle for entry in entries.values())
    return Chart(title, x_label, "", curves, legend, about, backbones, oracle=oracle)


def by_task(group: Group) -> Table:
    """Every task's mean, and last the mean over tasks."""
    rows = []
    for key in group.keys:
        series = group.series[key]
        tasks = zip(group.tasks, series.values, strict=True)
        entries = [group.qualified(mean_entry(seeds[None], series.oracle), series, [task]) for task, seeds in tasks]
        rows.append([*entries, group.entry(*key)])
    return _by_series(group, "By task", [*group.tasks, "mean"], rows, detail=True)


def details(group: Group) -> Iterator[Block]:
    """Every task's mean, and every metric's."""
    if len(group.tasks) > 1:
        yield by_task(group)
    metrics = list(
        dict.fromkeys(name for run in group.done for by_metric in run.result.scores.values() for name in by_metric)
    )
    if len(metrics) > 1:
        rows = [
            [mean_entry(group.values(s.cells, functools.partial(score_of, metric=m)), s.oracle) for m in metrics]
            for s in map(group.series.__getitem__, group.keys)
        ]
        yield _by_series(group, "By metric", metrics, rows, detail=group.setting != "open-set")


def score_of(cell: Cell, metric: str) -> float | None:
    """Any metric of a cell, averaged over its targets."""
    return mean_score(cell.result.scores, metric)


def _by_series(
    group: Group, title: str, columns: Sequence[str], entries: Sequence[Sequence[Entry]], detail: bool
) -> Table:
    rows: list[Row] = []
    for backbone in group.backbones:
        backbone_rows = {key: row for key, row in zip(group.keys, entries, strict=True) if key[0] == backbone}
        marked = [with_best(column) for column in zip(*backbone_rows.values(), strict=True)]
        rows += zip(backbone_rows, zip(*marked, strict=True), strict=True)
    about = "Percent, ± the standard deviation over seeds." if len(group.seeds) > 1 else "Percent, from 1 seed."
    return Table(title, ["backbone", "method"], columns, rows, about, detail)
