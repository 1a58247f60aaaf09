"""The table that `bench` prints."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text

from dazoo_core.grid.folder import Cell
from dazoo_core.plugins.extensions import extension

_MOST_TASK_COLUMNS = 4


def summary_tables(cells: Sequence[Cell]) -> Iterator[Table]:
    """Methods by backbones, for each data set, setting, tune mode and rule. With one backbone, also by task.

    A search shows as its winner.
    """
    groups: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    has_search = any("/" in cell.columns["variant"] for cell in cells)
    for cell in extension("choose")(cells) if has_search else cells:
        groups[cell.columns["dataset"], cell.columns["setting"], cell.columns["tune"]].append(cell)
    for (dataset, setting, tune), group in groups.items():
        done = [cell.record for cell in group if cell.status == "done"]
        metrics = ", ".join(sorted({record["headline"] for record in done})) or "no scores"
        rules = ", ".join(sorted({record["selection"]["rule"] for record in done}))
        backbones = list(dict.fromkeys(cell.columns["backbone"] for cell in group))
        tasks, seeds = list(dict.fromkeys(map(_task, group))), {cell.columns["seed"] for cell in group}
        shown_tasks = tasks if len(backbones) == 1 and 1 < len(tasks) <= _MOST_TASK_COLUMNS else []
        caption = f"Mean of {_count(len(tasks), 'task')} and {_count(len(seeds), 'seed')}"
        caption += ", ± the standard deviation over seeds." if len(seeds) > 1 else "."
        caption += f" Checkpoints chosen by: {rules.replace('oracle', 'ORACLE (target labels)')}." if rules else ""
        table = Table(title=Text(f"{dataset}, {setting}, tune {tune}: {metrics}"), caption=Text(caption), min_width=60)
        table.add_column("method", no_wrap=True)
        for heading in (*shown_tasks, *backbones):
            table.add_column(Text(heading), justify="right", overflow="fold")
        for method in dict.fromkeys(map(method_label, group)):
            own = [cell for cell in group if method_label(cell) == method]
            by_task = [_entry([cell for cell in own if _task(cell) == task]) for task in shown_tasks]
            by_backbone = [_entry([cell for cell in own if cell.columns["backbone"] == b]) for b in backbones]
            table.add_row(Text(method), *by_task, *by_backbone)
        yield table


def reasons(cells: Sequence[Cell]) -> list[str]:
    """One line for each distinct reason why cells have no result."""
    counts: dict[tuple[str, str, str], int] = defaultdict(int)
    for cell in cells:
        if cell.reason:
            counts[cell.status, method_label(cell), cell.reason] += 1
    return [
        f"{method}: {_count(count, 'cell')} {status}. {reason}" for (status, method, reason), count in counts.items()
    ]


def method_label(cell: Cell) -> str:
    """The method's name, with its variant if it has one."""
    return f"{cell.columns['method']}:{cell.columns['variant']}".removesuffix(":default")


def _task(cell: Cell) -> str:
    return f"{cell.columns['sources']} → {cell.columns['target']}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _entry(cells: Sequence[Cell]) -> str:
    by_seed: dict[int, list[float]] = defaultdict(list)
    for cell in cells:
        if (value := cell.headline) is not None:
            by_seed[cell.columns["seed"]].append(value)
    scored = sum(map(len, by_seed.values()))
    if not scored:
        statuses = {cell.status for cell in cells}
        return "failed" if "failed" in statuses else "no labels" if "done" in statuses else "n/a"
    means = [statistics.fmean(values) for values in by_seed.values()]
    spread = f" ± {statistics.stdev(means):.1f}" if len(means) > 1 else ""
    return f"{statistics.fmean(means):.1f}{spread}" + (
        f" (only {scored} of {len(cells)})" if scored < len(cells) else ""
    )
