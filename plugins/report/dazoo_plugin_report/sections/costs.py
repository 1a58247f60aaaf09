"""Accuracy against the time to train and the size of the backbone."""

import statistics
from collections.abc import Iterator

from dazoo_plugin_studies.choice import CHOSEN, contests

from dazoo_plugin_report.blocks import NOTHING, Block, Chart, Curve, Entry, Row, Table
from dazoo_plugin_report.group import Group, Key

_ABOUT_SECONDS = (
    "The median wall time of a run's training and judging, with all candidates where the report chose among them. "
    "It leaves out a frozen trunk's one pass over the images, and is comparable only on one idle machine."
)


def against_cost(group: Group) -> Iterator[Block]:
    """Two charts and their table."""
    keys = [key for key in group.keys if group.entry(*key).comparable is not None]
    spent = {
        contest.key: sum(run.result.times.training for run in contest.cells)
        for among in ("checkpoint", *group.levels)
        for contest in contests(group.done, among)
    }
    seconds, millions = {}, {}
    for key in keys:
        cells = group.counted(group.series[key])
        seconds[key] = statistics.median(spent[cell.key] for cell in cells)
        if key[0] != CHOSEN and (parameters := cells[0].result.counts.parameters):
            millions[key] = parameters / 1e6
    if len(keys) < 2:
        return
    yield _chart(group, seconds, "Score against training time", "seconds a run", _ABOUT_SECONDS)
    if len(set(millions.values())) > 1:
        yield _chart(group, millions, "Score against size", "millions of parameters in the backbone", "")

    def number(value: float | None) -> Entry:
        return Entry(NOTHING) if value is None else Entry(f"{value:.3g}" if value < 100 else f"{value:,.0f}", value)

    rows: list[Row] = [(key, [group.entry(*key), number(seconds[key]), number(millions.get(key))]) for key in keys]
    columns = [group.metric, "seconds a run", "million parameters"]
    yield Table("Cost", ["backbone", "method"], columns, rows, _ABOUT_SECONDS, detail=True)


def _chart(group: Group, costs: dict[Key, float], title: str, x_label: str, about: str) -> Chart:
    """Colour tells the method and shape the backbone, unless there is only one method."""
    curves = []
    legend: dict[tuple[int, int], tuple[str, int | None, int]] = {}
    several = len({method for _, method in costs}) > 1
    for (backbone, method), cost in costs.items():
        marker, entry = group.backbones.index(backbone), group.entry(backbone, method)
        colour = group.methods.index(method) if several else marker
        curves.append(Curve([cost], [entry.value or 0], colour, marker))
        if several:
            legend[0, colour] = method, colour, 0
        legend[1, marker] = backbone, None if several else colour, marker
    oracle, wide = any(group.series[key].oracle for key in costs), max(costs.values()) > 20 * min(costs.values()) > 0
    labels = [legend[key] for key in sorted(legend)]
    return Chart(title, x_label, f"{group.metric} (%)", curves, labels, about, log_x=wide, oracle=oracle)
