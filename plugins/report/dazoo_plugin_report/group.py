"""The runs of one data set, setting and tune mode, as arrays of tasks by seeds."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dazoo_core import Cell
from dazoo_core.grid import method_label
from dazoo_core.interfaces import name_key
from dazoo_plugin_report.blocks import NOTHING, Entry, Row, Table, with_best
from dazoo_plugin_report.choice import CHOSEN, Among, choose
from dazoo_plugin_report.config import ReportConfig
from dazoo_plugin_report.reading import backbone_names

Values = NDArray[np.float64]
"""`(tasks, seeds)`, with NaN where there is no result."""

Key = tuple[str, str]
"""A backbone and a method's label."""

_LEVELS: dict[Among, tuple[Among, ...]] = {"method": ("search", "method"), "backbone": ("search", "method", "backbone")}
_MOST_METHOD_COLUMNS = 8


def task_name(columns: dict[str, Any]) -> str:
    """Such as `photo → sketch`."""
    return f"{columns['sources']} → {columns['target']}".strip()


def mean_entry(values: Values, oracle: bool = False) -> Entry:
    """The mean and spread over the seeds that have every task. With no such seed, a mean marked as partial."""
    present = ~np.isnan(values)
    if not present.any():
        return Entry(NOTHING)
    whole = values[:, present.all(0)].mean(0)
    if not len(whole):
        tasks = present.any(1)
        value = float(np.nanmean(values[tasks], 1).mean())
        lack = "no whole seed" if tasks.all() else f"{tasks.sum()} of {len(values)} tasks"
        return Entry(f"({value:.1f})", value, tasks=int(tasks.sum()), partial=True, oracle=oracle, aside=lack)
    value, spread = float(whole.mean()), float(whole.std(ddof=1)) if len(whole) > 1 else None
    text = f"{value:.1f}" + ("" if spread is None else f" ± {spread:.1f}")
    fewer = f"n={len(whole)}" * (len(whole) != values.shape[1])
    return Entry(text, value, spread, seeds=len(whole), tasks=len(values), oracle=oracle, aside=fewer)


@dataclass
class Series:
    """One method on one backbone."""

    cells: list[Cell]
    values: Values

    @functools.cached_property
    def done(self) -> list[Cell]:
        """Its finished cells."""
        return [cell for cell in self.cells if cell.status == "done"]

    @functools.cached_property
    def oracle(self) -> bool:
        """Whether target labels chose in any of its cells."""
        return any(cell.record["selection"]["oracle"] for cell in self.done)

    @functools.cached_property
    def entry(self) -> Entry:
        """Its mean, or why it has none."""
        if (entry := mean_entry(self.values, self.oracle)).value is not None:
            return entry
        statuses = {cell.status for cell in self.cells}
        words = {"started": "to run", "failed": "failed", "done": "no score", "not-applicable": "n/a"}
        return Entry(next(word for status, word in words.items() if status in statuses))


class Group:
    """Means never leave a group."""

    def __init__(self, runs: Sequence[Cell], config: ReportConfig) -> None:
        self.runs, self.config = runs, config
        self.dataset, self.setting, self.tune = (runs[0].columns[key] for key in ("dataset", "setting", "tune"))
        self.done = [run for run in runs if run.status == "done"]
        self.metric = next((run.record["headline"] for run in self.done if run.record["scores"]), "")
        self.unlabelled = {task_name(run.columns) for run in self.done if not run.record["scores"]}
        self.unlabelled -= {task_name(run.columns) for run in self.done if run.record["scores"]}
        live = [run for run in runs if run.status != "not-applicable" and task_name(run.columns) not in self.unlabelled]
        self.tasks = sorted({task_name(run.columns) for run in live})
        self.seeds = sorted({run.columns["seed"] for run in live})
        self._places = {task: at for at, task in enumerate(self.tasks)}, {s: at for at, s in enumerate(self.seeds)}

        # A chosen method or backbone stands beside the others; a chosen variant replaces them.
        self.levels = _LEVELS.get(config.choose, (config.choose,))
        self.series = self.by_series(cell for among in self.levels for cell in choose(runs, config.select, among))
        self.backbones = _ordered({backbone for backbone, _ in self.series}, config.backbones, backbone_names)
        methods = {method for _, method in self.series}
        self.methods = _ordered(methods, (*config.methods, config.baseline), _method_aliases)
        self.keys = [(b, m) for b in self.backbones for m in self.methods if (b, m) in self.series]

    def is_unlabelled(self, cell: Cell) -> bool:
        """Whether the cell's target has no labels to score against."""
        return task_name(cell.columns) in self.unlabelled

    def by_series(self, cells: Iterable[Cell]) -> dict[Key, Series]:
        """Cells by backbone and method."""
        found: dict[Key, list[Cell]] = defaultdict(list)
        for cell in cells:
            found[cell.columns["backbone"], method_label(cell)].append(cell)
        return {key: Series(own, self.values(own, lambda cell: cell.headline)) for key, own in found.items()}

    def values(self, cells: Iterable[Cell], value: Callable[[Cell], float | None]) -> Values:
        """One number from each finished cell of a series."""
        values, (tasks, seeds) = np.full((len(self.tasks), len(self.seeds)), np.nan), self._places
        for cell in cells:
            if (
                cell.status == "done"
                and (task := task_name(cell.columns)) in tasks
                and (own := value(cell)) is not None
            ):
                values[tasks[task], seeds[cell.columns["seed"]]] = own
        return values

    def counted(self, series: Series) -> list[Cell]:
        """The cells that a series' mean is made of."""
        whole = {self.seeds[at] for at in np.flatnonzero(~np.isnan(series.values).any(0))}
        scored = [cell for cell in series.done if cell.headline is not None]
        return [cell for cell in scored if cell.columns["seed"] in whole] or scored

    def entry(self, backbone: str, method: str) -> Entry:
        """A series' mean."""
        return self.series[backbone, method].entry if (backbone, method) in self.series else Entry(NOTHING)

    def cross_table(
        self, title: str, entry: Callable[[str, str], Entry], about: str, best: int = 0, without: Sequence[str] = ()
    ) -> Table:
        """Backbones by methods, turned if that makes it narrower. `best` marks each backbone's highest or lowest."""
        methods = [method for method in self.methods if method not in without]
        grid = [[entry(backbone, method) for method in methods] for backbone in self.backbones]
        grid = [with_best(own, best) for own in grid] if best else grid
        rows: list[Row] = [([backbone], own) for backbone, own in zip(self.backbones, grid, strict=True)]
        table = Table(title, ["backbone"], methods, rows, about)
        if len(self.backbones) > 1 and len(methods) <= max(_MOST_METHOD_COLUMNS, len(self.backbones)):
            return table
        turned: list[Row] = [([method], [own[at] for own in grid]) for at, method in enumerate(methods)]
        return replace(table, keys=["method"], columns=self.backbones, rows=turned)


def groups(cells: Iterable[Cell], config: ReportConfig) -> list[Group]:
    """One for each data set, setting and tune mode."""
    found: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        found[cell.columns["dataset"], cell.columns["setting"], cell.columns["tune"]].append(cell)
    return [Group(found[key], config) for key in sorted(found)]


def _method_aliases(label: str) -> tuple[str, ...]:
    return label, f"{label}:default", label.partition(":")[0]


def _ordered(names: set[str], first: Sequence[str], aliases: Callable[[str], Iterable[str]]) -> list[str]:
    """Those asked for in their order, then the rest with numbers in numeric order, and a choice last."""
    wanted = [name_key(name) for name in first]

    def place(name: str) -> tuple[bool, int, list[str | float], str]:
        asked = [wanted.index(key) for alias in aliases(name) if (key := name_key(alias)) in wanted]
        pieces = [float(own) if at % 2 else own for at, own in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]
        return name == CHOSEN, min(asked, default=len(wanted)), pieces, name

    return sorted(names, key=place)
