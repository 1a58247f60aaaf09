"""From a folder to the cells that a report is about."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from dazoo_plugin_identity.labels import short_labels, without_folders
from dazoo_plugin_studies.choice import changed

from dazoo_core import Cell, DazooError, read_cells
from dazoo_core.errors import unknown_name
from dazoo_core.files import read_json
from dazoo_core.interfaces import name_key
from dazoo_core.records import CellKey, RunFolder
from dazoo_plugin_report.config import ReportConfig

_STUDY_FILE = "study.json"


def read_grid(config: ReportConfig) -> list[Cell]:
    """The cells that pass the filters, each with the metric asked for as its headline."""
    cells = read_cells(config.grid) or [run for run in [RunFolder(config.grid).read()] if run]
    if not cells:
        raise DazooError(f"There are no runs in {config.grid}. Give the folder that was the --out of dazoo bench.")
    filters: list[tuple[str, Sequence[str], Callable[[Cell], Iterable[str]]]] = [
        ("method", config.methods, method_names),
        ("backbone", config.backbones, lambda cell: backbone_names(cell.key.backbone)),
        ("source", config.sources, lambda cell: [cell.key.sources]),
        ("target", config.targets, lambda cell: [cell.key.target]),
    ]
    kept = cells
    for kind, wanted, names in filters:
        if wanted:
            known = {name for cell in cells for name in names(cell)}
            spellings = {name: _spellings(kind, name, known) for name in wanted}
            kept = [cell for cell in kept if any(spelled.intersection(names(cell)) for spelled in spellings.values())]
    if not kept:
        raise DazooError("No run has these methods, backbones, sources and targets together. Leave out a filter.")
    return _with_metric(kept, config.metric) if config.metric else kept


def without_paths(cells: Sequence[Cell], published: Sequence[dict[str, Any]]) -> tuple[list[Cell], list[Any]]:
    """A report is made to be shared, so its names and reasons leave out the folders of the user's machine."""
    labels = [label for cell in cells for label in (cell.key.backbone, cell.key.variant)]
    short = short_labels([*labels, *(entry["backbone"] for entry in published)])

    def shortened(cell: Cell) -> Cell:
        key = cell.key
        if not (cell.reason or short[key.backbone] != key.backbone or short[key.variant] != key.variant):
            return cell
        folders = cell.folder.absolute().parent.parent, Path(str(cell.stored.run_config.data)).parent
        key = key.replace(backbone=short[key.backbone], variant=short[key.variant])
        return changed(cell, cell=key, reason=without_folders(cell.reason, folders))

    return list(map(shortened, cells)), [entry | {"backbone": short[entry["backbone"]]} for entry in published]


def read_study(grid: Path) -> dict[str, Any]:
    """The `title`, `citation` and `published` values that a study left, if the grid is one."""
    return read_json(grid / _STUDY_FILE) if (grid / _STUDY_FILE).is_file() else {}


def on_latest_data(cells: Sequence[Cell]) -> list[Cell]:
    """Without the seeds that read another version of a task's data than its newest seed did.

    `bench` sets such runs aside, but release 0.1 did not, and runs may have been trained one by one.
    """
    seeds: dict[CellKey, list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.status == "done" and cell.key.setting != "semi-supervised":  # there each seed draws other shots
            seeds[cell.key.replace(seed=0)].append(cell)
    outdated = set()
    for runs in seeds.values():
        if len({run.result.identity.data for run in runs}) > 1:
            newest = max(runs, key=lambda run: RunFolder(run.folder).result.stat().st_mtime).result.identity
            outdated |= {run.folder for run in runs if run.result.identity.data != newest.data}
    return [cell for cell in cells if cell.folder not in outdated]


def method_names(cell: Cell) -> tuple[str, ...]:
    """What a user may call a cell's method: with its variant, with its search's base, or bare."""
    label = cell.key.method_label
    method = cell.key.method
    return label, f"{method}:{cell.key.variant.partition('/')[0]}", method


def backbone_names(backbone: str) -> tuple[str, ...]:
    """A backbone's name with its weight tag, and without."""
    return backbone, backbone.partition(".")[0]


def stored_rules(cells: Iterable[Cell]) -> set[str]:
    """The label-free rules whose scores these cells hold."""
    histories = (cell.result.history for cell in cells if cell.status == "done")
    return {rule for history in histories for checkpoint in history for rule in checkpoint.rules}


def _spellings(kind: str, name: str, known: set[str]) -> set[str]:
    def parts(text: str) -> list[str]:
        return sorted(map(name_key, text.split("+")))

    if found := {name} & known or {candidate for candidate in known if parts(candidate) == parts(name)}:
        return found
    raise unknown_name(f"{kind} in this grid", name, known)


def _with_metric(cells: Sequence[Cell], metric: str) -> list[Cell]:
    """Only the data sets and settings that have the metric."""
    having: dict[str, set[tuple[str, str]]] = {}
    for cell in cells:
        for scores in cell.result.scores.values() if cell.status == "done" else ():
            for name in scores:
                having.setdefault(name, set()).add((cell.key.dataset, cell.key.setting))
    if metric not in having:
        raise unknown_name("metric in this grid", metric, having)
    kept = [cell for cell in cells if (cell.key.dataset, cell.key.setting) in having[metric]]
    return [changed(cell, headline=metric) if cell.status == "done" else cell for cell in kept]
