"""The runs of one data set, setting and tune mode, as arrays of tasks by seeds."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from dazoo_plugin_studies.choice import CHOSEN, Among, choose
from numpy.typing import NDArray

from dazoo_core import Cell
from dazoo_core.interfaces import ORACLE, name_key
from dazoo_plugin_report.blocks import NOTHING, Entry, Row, Table, with_best
from dazoo_plugin_report.config import ReportConfig
from dazoo_plugin_report.means import seed_mean
from dazoo_plugin_report.reading import backbone_names, on_latest_data

Values = NDArray[np.float64]
"""`(tasks, seeds)`, with NaN where there is no result."""

Key = tuple[str, str]
"""A backbone and a method's label."""

_LEVELS: dict[Among, tuple[Among, ...]] = {"method": ("search", "method"), "backbone": ("search", "method", "backbone")}
_MOST_METHOD_COLUMNS = 8


def mean_entry(values: Values, oracle: bool = False) -> Entry:
    """The mean and spread over the seeds that have every task. With no such seed, a mean marked as partial."""
    if not (mean := seed_mean(values)):
        return Entry(NOTHING)
    value, spread, seeds, tasks = mean
    if not seeds:
        lack = "no whole seed" if tasks == len(values) else f"{tasks} of {len(values)} tasks"
        return Entry(f"({value:.1f})", value, tasks=tasks, partial=True, oracle=oracle, aside=lack)
    text = f"{value:.1f}" + ("" if spread is None else f" ± {spread:.1f}")
    fewer = f"n={seeds}" * (seeds != values.shape[1])
    return Entry(text, value, spread, seeds=seeds, tasks=tasks, oracle=oracle, aside=fewer)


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
        return any(cell.result.selection.oracle for cell in self.done)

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
        self.dataset, self.setting, self.tune = runs[0].key.dataset, runs[0].key.setting, runs[0].key.tune
        self.runs, self.config = on_latest_data(runs), config
        self.outdated, runs = len(runs) - len(self.runs), self.runs
        self.done = [run for run in runs if run.status == "done"]
        self.metric = next((run.result.headline for run in self.done if run.result.scores), "")
        self.unlabelled = {run.key.task for run in self.done if not run.result.scores}
        self.unlabelled -= {run.key.task for run in self.done if run.result.scores}
        live = [run for run in runs if run.status != "not-applicable" and run.key.task not in self.unlabelled]
        self.tasks = sorted({run.key.task for run in live})
        self.seeds = sorted({run.key.seed for run in live})
        self._places = {task: at for at, task in enumerate(self.tasks)}, {s: at for at, s in enumerate(self.seeds)}

        # A chosen method or backbone stands beside the others; a chosen variant replaces them.
        self.levels = _LEVELS.get(config.choose, (config.choose,))
        self.series = self.by_series(cell for among in self.levels for cell in choose(runs, config.select, among))
        self.backbones = _ordered({backbone for backbone, _ in self.series}, config.backbones, backbone_names)
        methods = {method for _, method in self.series}
        self.methods = _ordered(methods, (*config.methods, config.baseline), _method_aliases)
        self.keys = [(b, m) for b in self.backbones for m in self.methods if (b, m) in self.series]
        self.rules = Counter(cell.result.selection.rule for series in self.series.values() for cell in series.done)
        self.usual_rule = max(sorted(self.rules), key=self.rules.__getitem__, default="")
        self.overlaps: dict[str, tuple[int, int]] = {}
        """For a task that has any: how many of its scored images are source images too, and how many are scored."""
        for run in self.done:
            domains = run.result.counts.target.values()
            if copies := sum(domain.also_in_source for domain in domains):
                self.overlaps[run.key.task] = copies, sum(domain.scored for domain in domains)

    def qualified(self, entry: Entry, series: Series, tasks: Sequence[str]) -> Entry:
        """A score over some tasks, with their overlap and with its rule if that is not the usual one."""
        if entry.value is None:
            return entry
        shares = [100 * copies / scored for copies, scored in (self.overlaps.get(task, (0, 1)) for task in tasks)]
        rules = {cell.result.selection.rule for cell in series.done if cell.key.task in tasks}
        by = f"by {' or '.join(sorted(rules))}" * (not rules <= {self.usual_rule, ORACLE})  # an oracle has its mark
        return replace(entry, overlap=sum(shares) / len(shares), aside=f"{entry.aside} {by}".strip())

    def by_series(self, cells: Iterable[Cell]) -> dict[Key, Series]:
        """Cells by backbone and method."""
        found: dict[Key, list[Cell]] = defaultdict(list)
        for cell in cells:
            found[cell.key.backbone, cell.key.method_label].append(cell)
        return {
            key: Series(members, self.values(members, lambda cell: cell.headline)) for key, members in found.items()
        }

    def values(self, cells: Iterable[Cell], value: Callable[[Cell], float | None]) -> Values:
        """One number from each finished cell of a series."""
        values, (tasks, seeds) = np.full((len(self.tasks), len(self.seeds)), np.nan), self._places
        for cell in cells:
            if cell.status == "done" and (task := cell.key.task) in tasks and (score := value(cell)) is not None:
                values[tasks[task], seeds[cell.key.seed]] = score
        return values

    def counted(self, series: Series) -> list[Cell]:
        """The cells that a series' mean is made of."""
        whole = {self.seeds[at] for at in np.flatnonzero(~np.isnan(series.values).any(0))}
        scored = [cell for cell in series.done if cell.headline is not None]
        return [cell for cell in scored if cell.key.seed in whole] or scored

    def entry(self, backbone: str, method: str) -> Entry:
        """A series' mean."""
        series = self.series.get((backbone, method))
        return self.qualified(series.entry, series, self.tasks) if series else Entry(NOTHING)

    def cross_table(
        self, title: str, entry: Callable[[str, str], Entry], about: str, best: int = 0, without: Sequence[str] = ()
    ) -> Table:
        """Backbones by methods, turned if that makes it narrower. `best` marks each backbone's highest or lowest."""
        methods = [method for method in self.methods if method not in without]
        grid = [[entry(backbone, method) for method in methods] for backbone in self.backbones]
        grid = [with_best(row_entries, best) for row_entries in grid] if best else grid
        rows: list[Row] = [
            ([backbone], row_entries) for backbone, row_entries in zip(self.backbones, grid, strict=True)
        ]
        table = Table(title, ["backbone"], methods, rows, about)
        if len(self.backbones) > 1 and len(methods) <= max(_MOST_METHOD_COLUMNS, len(self.backbones)):
            return table
        turned: list[Row] = [([method], [row_entries[at] for row_entries in grid]) for at, method in enumerate(methods)]
        return replace(table, keys=["method"], columns=self.backbones, rows=turned)


def groups(cells: Iterable[Cell], config: ReportConfig) -> list[Group]:
    """One for each data set, setting and tune mode."""
    found: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        found[cell.key.dataset, cell.key.setting, cell.key.tune].append(cell)
    return [Group(found[key], config) for key in sorted(found)]


def _method_aliases(label: str) -> tuple[str, ...]:
    return label, f"{label}:default", label.partition(":")[0]


def _ordered(names: set[str], first: Sequence[str], aliases: Callable[[str], Iterable[str]]) -> list[str]:
    """Those asked for in their order, then the rest with numbers in numeric order, and a choice last."""
    wanted = [name_key(name) for name in first]

    def place(name: str) -> tuple[bool, int, list[str | float], str]:
        asked = [wanted.index(key) for alias in aliases(name) if (key := name_key(alias)) in wanted]
        pieces = [float(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]
        return name == CHOSEN, min(asked, default=len(wanted)), pieces, name

    return sorted(names, key=place)
