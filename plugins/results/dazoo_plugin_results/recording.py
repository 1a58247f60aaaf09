"""From a finished grid to rows of the table. Only each run's result and the grid's `study.json` are read."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dazoo_plugin_report.means import SeedMean, seed_mean

from dazoo_core import Cell, DazooError, choose, read_cells
from dazoo_core.config import size_text
from dazoo_core.files import read_json, write_csv
from dazoo_core.records import mean_score
from dazoo_plugin_results.table import MEAN, TABLE, Row, grouped, read_rows

_SERIES_COLUMNS = ("dataset", "setting", "backbone", "tune", "method", "variant")


def grid_rows(grid: Path, study: str, hardware: str, rule: str | None = None) -> list[Row]:
    """Make a row for each method and task of a grid, and one for a method's mean if it has run every task.

    Args:
        grid: The `--out` of `dazoo bench`.
        study: The name to file the rows under.
        hardware: What the grid ran on.
        rule: A rule that chooses each run's checkpoint again, where the run stored its scores.

    Returns:
        Rows for the headline metric, and for every other metric that the grid's study has a published value of.

    Example:
        >>> rows = grid_rows(Path("runs/digits"), "digits", "one NVIDIA H100")
    """
    cells = read_cells(grid)
    if unfinished := [cell for cell in cells if cell.status in ("started", "failed")]:
        raise DazooError(f"{len(unfinished)} cells of {grid} have no result, such as {unfinished[0].folder.name}.")
    scored = [_chosen_again(cell, rule) for cell in cells if cell.headline is not None]
    if not scored:
        raise DazooError(f"There are no scored runs in {grid}. Give the folder that was the --out of dazoo bench.")
    if any(cell.result.selection.oracle for cell in scored):
        raise DazooError(f"Target labels chose checkpoints in {grid}. Name a rule that needs none with --select.")
    published = read_json(grid / "study.json")["published"] if (grid / "study.json").exists() else []
    return [row for cells in grouped(scored, _work).values() for row in _work_rows(cells, published, study, hardware)]


def record(rows: Sequence[Row], path: Path = TABLE) -> None:
    """Add rows to a table. They replace what it had for the same method on the same work.

    Args:
        rows: The new rows.
        path: By default, the table that ships with this plugin.

    Example:
        >>> record(grid_rows(Path("runs/digits"), "digits", "one NVIDIA H100"))
    """
    series = grouped(read_rows(path) if path.exists() else [], _series) | grouped(rows, _series)
    header = [field.name for field in dataclasses.fields(Row)]
    write_csv(path, header, (dataclasses.astuple(row) for tasks in series.values() for row in tasks))


def _series(row: Row) -> tuple[object, ...]:
    return *row.work, row.label


def _chosen_again(cell: Cell, rule: str | None) -> Cell:
    again = choose([cell], rule, "checkpoint")[0] if rule and len(cell.result.history) > 1 else cell
    return cell if again.headline is None else again


def _work(cell: Cell) -> tuple[object, ...]:
    """Tasks with one source are not averaged with tasks with several."""
    return *(getattr(cell.key, key) for key in _SERIES_COLUMNS[:4]), len(cell.result.run_config.source)


def _task(columns: dict[str, Any]) -> str:
    return f"{columns['sources']} → {columns['target']}".strip()


def _work_rows(cells: Sequence[Cell], published: Sequence[dict[str, Any]], study: str, hardware: str) -> Iterator[Row]:
    """The rows of all methods that share a data set, setting, backbone, tune mode and number of sources."""
    task_count = len({cell.key.task for cell in cells})
    for method_cells in grouped(cells, lambda cell: cell.key.method).values():
        variants = grouped(method_cells, lambda cell: cell.key.variant)
        for variant, runs in variants.items():
            # A published value that names no variant goes with the default one, or with the only one.
            unnamed = variant if len(variants) == 1 else "default"
            entries = [
                entry
                for entry in published
                if all(str(({"variant": unnamed} | entry)[key]) == getattr(runs[0].key, key) for key in _SERIES_COLUMNS)
            ]
            by_task = grouped(runs, lambda cell: cell.key.task)
            parts = [*by_task.values(), *([runs] if len(by_task) == task_count > 1 else [])]
            for metric in dict.fromkeys([runs[0].result.headline, *(entry["metric"] for entry in entries)]):
                cited = [entry for entry in entries if entry["metric"] == metric]
                yield from (row for part in parts if (row := _row(part, metric, cited, study, hardware)))


def _row(runs: Sequence[Cell], metric: str, cited: Sequence[dict[str, Any]], study: str, hardware: str) -> Row | None:
    """The mean over the tasks of these runs, and then over the seeds that have every task."""
    tasks = sorted({run.key.task for run in runs})
    seeds = sorted({run.key.seed for run in runs})

    def averaged(score: Callable[[Cell], float | None]) -> SeedMean | None:
        scores = {(run.key.task, run.key.seed): score(run) for run in runs}
        return seed_mean([[scores.get((task, seed)) for seed in seeds] for task in tasks])  # type: ignore[arg-type]

    mean = averaged(lambda run: mean_score(run.result.scores, metric))
    if not (mean and mean.seeds):
        return None
    oracle = averaged(lambda run: _oracle_score(run, metric))
    entry = _published_entry(cited, tasks)
    return Row(
        study=study,
        **{key: getattr(runs[0].key, key) for key in _SERIES_COLUMNS} | {"setting": _setting(runs[0])},
        sources=len(runs[0].result.run_config.source),
        task=tasks[0] if len(tasks) == 1 else f"{MEAN} {len(tasks)} tasks",
        size=_distinct([size_text(size) for run in runs if (size := run.result.run_config.size)]),
        steps=_distinct([run.result.run_config.steps for run in runs]),
        metric=metric,
        seeds=mean.seeds,
        value=round(mean.value, 2),
        spread=None if mean.spread is None else round(mean.spread, 2),
        rule=_distinct([run.result.selection.rule for run in runs]),
        oracle=round(oracle.value, 2) if oracle and oracle.seeds == mean.seeds else None,
        published=entry.get("value"),
        published_in=entry.get("paper", ""),
        published_oracle=entry.get("oracle"),
        published_note=entry.get("note", ""),
        hardware=hardware,
    )


def _setting(run: Cell) -> str:
    """A stream's order is named too, so that the figures of one order do not replace those of another."""
    return run.key.setting + f" ({run.result.run_config.stream or 'shuffled'})" * (run.key.setting == "online")


def _oracle_score(run: Cell, metric: str) -> float | None:
    """The score of the checkpoint with the best headline score. There is none unless several were all scored."""
    checkpoints = [checkpoint.scores for checkpoint in run.result.history]
    if len(checkpoints) < 2 or not all(checkpoints):
        return None
    return mean_score(max(checkpoints, key=lambda scores: mean_score(scores, run.result.headline) or 0.0), metric)


def _published_entry(cited: Sequence[dict[str, Any]], tasks: list[str]) -> dict[str, Any]:
    """The value for just these tasks: as it was published, or the mean of one paper's values for each of them."""
    for entry in cited:
        if sorted(map(_task, entry.get("tasks") or [entry])) == tasks:
            return entry
    for entries in grouped((entry for entry in cited if "target" in entry), lambda entry: entry["paper"]).values():
        by_task = {_task(entry): entry for entry in entries}
        if by_task.keys() >= set(tasks):
            value = round(statistics.fmean(by_task[task]["value"] for task in tasks), 2)
            notes = dict.fromkeys(by_task[task]["note"] for task in tasks)
            return by_task[tasks[0]] | {"value": value, "note": " or ".join(filter(None, notes))}
    return {}


def _distinct(values: Sequence[Any]) -> str:
    return " or ".join(map(str, sorted(set(values))))
