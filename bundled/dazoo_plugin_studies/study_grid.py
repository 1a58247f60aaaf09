"""One grid of a study file: its options, its cells and its published values."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from dazoo_core import Dataset, DazooError, GridConfig, RunConfig
from dazoo_core.errors import unknown_name
from dazoo_core.grid import TaskNames, grid_tasks, listed_methods
from dazoo_core.interfaces import AUGMENTATIONS
from dazoo_core.run import (
    DEFAULT_VARIANT,
    Workspace,
    cell_key,
    choose_method,
    method_class,
    method_name,
)
from dazoo_core.training import labelled_metrics, resolve_rule
from dazoo_plugin_studies.options import EVERY_METHOD, option_key
from dazoo_plugin_studies.study_file import Published, Section, StudyFile, at_key
from dazoo_plugin_studies.study_paths import absolute
from dazoo_plugin_studies.sweeps import varied

_BY_METHOD = ("options", "variants", "sweep")
_NOT_A_GRIDS = frozenset({"title", "citation", "grid", "published", "data"})


class StudyGrid:
    """One `[[grid]]` with the file's shared options, which knows where each of its keys was written."""

    def __init__(self, path: Path, study: StudyFile, number: int, weights_folder: Path) -> None:
        self.path, self.study, self.number, self._weights_folder = path, study, number, weights_folder
        self.section = study.grid[number] if study.grid else Section()
        self.prefix: tuple[str | int, ...] = ("grid", number) if study.grid else ()
        self._given = _merged(study.given(), self.section.given())
        self._changed: set[str] = set()
        if not self._given.get("data"):
            with self.at("data"):
                raise DazooError('This key is required. Write data = "FOLDER", "NAME:FOLDER" or "NAME".')
        self.data: tuple[str, ...] = self._given["data"]
        self._written: tuple[str, ...] = self._given.get("backbones", self.section.backbones)
        self.backbones = tuple(self.located(backbone) for backbone in self._written)
        with self.at("methods"):
            self.methods = listed_methods(self._given.get("methods", self.section.methods))
            for method in self.methods:
                name, _, variant = method.partition(":")
                tables = {owner.lower(): table for owner, table in self._given.get("variants", {}).items()}
                known = {DEFAULT_VARIANT, *method_class(method)[0].variants, *tables.get(name, ())}
                if variant and not known & {variant, variant.replace("_", "-")}:
                    raise unknown_name(f"variant of {name}", variant, known)

    def at(self, key: str, *more: str | int) -> AbstractContextManager[None]:
        """Name a key in the errors of a block."""
        if key in self._changed:
            return at_key(self.path, f"--{key}")
        is_shared = key in self.study.model_fields_set - self.section.model_fields_set
        return at_key(self.path, *(() if is_shared else self.prefix), key, *more)

    def config(self, changes: dict[str, Any]) -> GridConfig:
        """Its options, with some changed."""
        self._changed = changes.keys() - {"data", "backbones"}
        given = {key: value for key, value in self._given.items() if key not in _NOT_A_GRIDS}
        if (head := given.get("head_init")) and head.partition(":")[0].lower() != "text":
            given["head_init"] = absolute(head, self._weights_folder)
        given["options"] = {
            owner: _not_overridden(owner, table, changes) for owner, table in given.get("options", {}).items()
        }
        return GridConfig(**_merged({"out": Path()} | given, changes))

    def cells(self, config: GridConfig, dataset: Dataset, methods: Sequence[Any], shapes: Workspace) -> list[RunConfig]:
        """Its cells, after each check that needs no images."""
        with self.at("tasks"):
            tasks = grid_tasks(config, dataset)
        with self.at("select"):
            resolve_rule(config.select, config.setting, True, True)
        with self.at("augment"):
            if config.augment and config.augment.lower() not in AUGMENTATIONS:
                raise unknown_name("augmentation", config.augment, AUGMENTATIONS)
        with at_key(self.path, *self.prefix):
            cells = varied(config, tasks, methods)
            for cell in {(id(cell.method), cell.variant): cell for cell in cells}.values():
                choose_method(cell)
        for cell in {id(cell.backbone): cell for cell in cells}.values():
            with self.at("backbones") if cell.backbone in self.backbones else at_key(self.path, "--backbones"):
                _check_placed(cell.backbone)
                shapes.backbone(cell)
        if config.known and cells:
            with self.at("known"):
                shapes.task(cells[0])
        return cells

    def published(
        self, folder: str, dataset: Dataset, backbones: Sequence[Any], shapes: Workspace
    ) -> list[dict[str, Any]]:
        """Its published values on the backbones that run, for the tasks and tune mode that the file names."""
        config, entries = self.config({"data": folder}), []
        tables: Sequence[Published] = self._given.get("published", ())
        for number, table in enumerate(tables):
            with self.at("tasks"):
                tasks = grid_tasks(config, dataset)
            where = ("published", number) if len(tables) > 1 else ("published",)
            with self.at(*where, "metric"):
                metrics = list(labelled_metrics(dataset, config.setting))
                if table.metric and table.metric.lower() not in metrics:
                    raise unknown_name("metric", table.metric, metrics)
            about = table.model_dump(exclude={"values"}) | {"metric": (table.metric or metrics[0]).lower()}
            for method, rows in table.values.items():
                for written, values in rows.items():
                    with self.at(*where, "values", method, written):
                        self._check_row(method, written, values, tasks)
                    if (backbone := self.located(written)) in backbones:
                        row = list(_row(config, method, backbone, tasks, shapes))
                        row = row if len(values) == len(tasks) else [_mean_columns(row)]
                        pairs = zip(row, values, strict=True)
                        entries += [place | about | {"value": value} for place, value in pairs if not math.isnan(value)]
        return entries

    def _check_row(self, method: str, backbone: str, values: Sequence[float], tasks: Sequence[TaskNames]) -> None:
        names = {name for listed in self.methods for name in (listed, method_name(listed))}
        if method.lower() not in names:
            raise unknown_name("method of this grid", method, names)
        if backbone not in self._written:
            raise unknown_name("backbone of this grid", backbone, self._written)
        if len(self.data) > 1 or len(values) not in (1, len(tasks)):
            cause = f"{len(self.data)} data sets" if len(self.data) > 1 else f"{len(tasks)} tasks"
            raise DazooError(
                f"There are {len(values)} values for {cause}. Give one for each task of one data set, or their mean."
            )
        if any(abs(value) > 100 for value in values):
            raise DazooError("Scores are percentages. Correct the one above 100.")

    def located(self, backbone: str) -> str:
        """A backbone with the full path of its weights file."""
        name, at, weights = backbone.partition("@")
        return f"{name}@{absolute(weights, self._weights_folder)}" if at and weights != "random" else backbone


def _check_placed(backbone: Any) -> None:
    file = backbone.partition("@")[2] if isinstance(backbone, str) else ""
    if file not in ("", "random") and not any(Path(path).expanduser().exists() for path in (file, file.split("#")[0])):
        raise DazooError(f"There is no file {file}. Give its folder as --weights-folder, or name other --backbones.")


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The second's options win. Tables by method are joined key by key."""

    def joined(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
        both = (key for key in other if isinstance(one.get(key), dict) and isinstance(other[key], dict))
        return one | other | {key: joined(one[key], other[key]) for key in both}

    return (
        first | second | {key: joined(first[key], second[key]) for key in _BY_METHOD if key in first and key in second}
    )


def _not_overridden(owner: str, options: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """What the command sets for all methods wins also over what the file sets for one."""
    fields = () if owner.lower() == EVERY_METHOD else method_class(owner)[0].config_class().model_fields
    overridden = {key for key in changes if key not in fields}
    overridden |= set(map(option_key, changes.get("options", {}).get(EVERY_METHOD, ())))
    return {key: value for key, value in options.items() if option_key(key) not in overridden}


def _row(
    config: GridConfig, method: str, backbone: str, tasks: Sequence[TaskNames], shapes: Workspace
) -> Iterator[dict[str, Any]]:
    """The columns of one method's cell in each task, without the seed and, unless one is named, the variant."""
    shared = {key: getattr(config, key) for key in ("data", "out", "setting", "tune", "size")}
    for source, target in tasks:
        cell = RunConfig(**shared, source=source, target=target, method=method, backbone=backbone)
        columns = dict(cell_key(cell, shapes))
        yield {key: value for key, value in columns.items() if key != "seed" and (key != "variant" or ":" in method)}


def _mean_columns(row: Sequence[dict[str, Any]]) -> dict[str, Any]:
    tasks = [{key: columns[key] for key in ("sources", "target")} for columns in row]
    return {key: value for key, value in row[0].items() if key not in tasks[0]} | {"tasks": tasks}
