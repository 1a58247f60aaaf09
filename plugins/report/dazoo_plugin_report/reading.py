"""From a folder to the cells that a report is about."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dazoo_core import Cell, DazooError, read_cells
from dazoo_core.errors import unknown_name
from dazoo_core.files import read_json
from dazoo_core.grid import method_label
from dazoo_core.interfaces import name_key
from dazoo_core.run import RESULT_FILE
from dazoo_plugin_report.config import ReportConfig

_STUDY_FILE = "study.json"


def read_grid(config: ReportConfig) -> list[Cell]:
    """The cells that pass the filters, each with the metric asked for as its headline."""
    cells = read_cells(config.grid)
    if not cells and (config.grid / RESULT_FILE).is_file():
        record = read_json(config.grid / RESULT_FILE)
        cells = [Cell(config.grid, record["cell"], "done", record=record)]
    if not cells:
        raise DazooError(f"There are no runs in {config.grid}. Give the folder that was the --out of dazoo bench.")
    filters: list[tuple[str, Sequence[str], Callable[[Cell], Iterable[str]]]] = [
        ("method", config.methods, method_names),
        ("backbone", config.backbones, lambda cell: backbone_names(cell.columns["backbone"])),
        ("source", config.sources, lambda cell: [cell.columns["sources"]]),
        ("target", config.targets, lambda cell: [cell.columns["target"]]),
    ]
    kept = cells
    for kind, wanted, names in filters:
        if wanted:
            known = {name for cell in cells for name in names(cell)}
            spellings = {name: _spellings(kind, name, known) for name in wanted}
            kept = [cell for cell in kept if any(own.intersection(names(cell)) for own in spellings.values())]
    if not kept:
        raise DazooError("No run has these methods, backbones, sources and targets together. Leave out a filter.")
    return _with_metric(kept, config.metric) if config.metric else kept


def read_study(grid: Path) -> dict[str, Any]:
    """The `title`, `citation` and `published` values that a study left, if the grid is one."""
    return read_json(grid / _STUDY_FILE) if (grid / _STUDY_FILE).is_file() else {}


def method_names(cell: Cell) -> tuple[str, ...]:
    """What a user may call a cell's method: with its variant, with its search's base, or bare."""
    label = method_label(cell)
    method = cell.columns["method"]
    return label, f"{method}:{cell.columns['variant'].partition('/')[0]}", method


def backbone_names(backbone: str) -> tuple[str, ...]:
    """A backbone's name with its weight tag, and without."""
    return backbone, backbone.partition(".")[0]


def stored_rules(cells: Iterable[Cell]) -> set[str]:
    """The label-free rules whose scores these cells hold."""
    return {rule for cell in cells for record in cell.record.get("history", ()) for rule in record["rules"]}


def _spellings(kind: str, name: str, known: set[str]) -> set[str]:
    def parts(text: str) -> list[str]:
        return sorted(map(name_key, text.split("+")))

    if found := {name} & known or {own for own in known if parts(own) == parts(name)}:
        return found
    raise unknown_name(f"{kind} in this grid", name, known)


def _with_metric(cells: Sequence[Cell], metric: str) -> list[Cell]:
    """Only the data sets and settings that have the metric."""
    having: dict[str, set[tuple[str, str]]] = {}
    for cell in cells:
        for scores in cell.record.get("scores", {}).values():
            for name in scores:
                having.setdefault(name, set()).add((cell.columns["dataset"], cell.columns["setting"]))
    if metric not in having:
        raise unknown_name("metric in this grid", metric, having)
    kept = [cell for cell in cells if (cell.columns["dataset"], cell.columns["setting"]) in having[metric]]
    return [replace(cell, record=cell.record | {"headline": metric}) for cell in kept]
