"""`dazoo bench study.toml`: several grids in one folder, with the published values beside them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dazoo_core import Cell, DazooError, GridConfig, RunConfig
from dazoo_core.errors import listing
from dazoo_core.files import check_outputs, claimed_outputs, read_json, write_json
from dazoo_core.grid import check_cell_count, grid_dataset, listed_methods, run_cells
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.records import GridFolder
from dazoo_core.run import Workspace, method_name
from dazoo_plugin_studies.options import option_key
from dazoo_plugin_studies.search import implied_options
from dazoo_plugin_studies.shapes import DryWorkspace
from dazoo_plugin_studies.study_file import COMMAND_OPTIONS, StudyFile, at_key, read_study
from dazoo_plugin_studies.study_grid import StudyGrid
from dazoo_plugin_studies.study_paths import data_folders
from dazoo_plugin_studies.sweeps import check_options

STUDY_FILE = "study.json"


@dataclass(frozen=True)
class Study:
    """A study file with the command's options applied: checked, and ready to run."""

    title: str
    citation: str
    cells: list[RunConfig]
    published: list[dict[str, Any]]
    """One entry for each published value, keyed like a cell."""
    command: dict[str, Any]
    """Those of `out`, `jobs`, `launcher` and `launcher_options` that were given."""

    def run(self, workspace: Workspace | None = None) -> list[Cell]:
        """Leave the title and published values in the study's folder, for the report, and run its cells."""
        if "out" not in self.command:
            raise DazooError("A study needs an output folder. Give --out DIR.")
        path = self.command["out"] / STUDY_FILE
        GridFolder(path.parent).check_owned()
        check_outputs([path], _is_study_record)
        earlier = read_json(path) if path.exists() and path.stat().st_size else {"published": []}
        # The folder may hold other data sets and backbones of the study, from an earlier command.
        renewed = set(map(_subject, self.published))
        kept = [entry for entry in earlier["published"] if _subject(entry) not in renewed]
        with claimed_outputs(_is_study_record):
            write_json(path, {"title": self.title, "citation": self.citation, "published": kept + self.published})
        return run_cells(self.cells, workspace=workspace, **self.command)


def bench_study(file: str | Path, /, **options: Any) -> list[Cell]:
    """Run a study file, or go on with it.

    Args:
        file: The study's TOML file.
        **options: What `load_study` takes. `out` is required, unless the file has it.

    Returns:
        Its cells, with their results.

    Example:
        >>> cells = bench_study("studies/ddaig.toml", data="pacs:PACS", out="runs/ddaig")
    """
    workspace = Workspace()
    return load_study(file, workspace=workspace, **options).run(workspace)


def load_study(
    file: str | Path,
    /,
    *,
    data: str | Sequence[str] = (),
    weights_folder: str | Path | None = None,
    workspace: Workspace | None = None,
    **options: Any,
) -> Study:
    """Read and check a study file. Nothing is downloaded or trained.

    Args:
        file: The study's TOML file.
        data: Where its data sets are, each as `NAME:FOLDER`.
        weights_folder: Where its weight files are. By default, beside it.
        workspace: Data sets that are already read.
        **options: Options of `bench`, which override the file's. A method or backbone that the file names keeps to
            its own grids. Any other joins every grid.

    Returns:
        The study, with a config for each of its cells.

    Example:
        >>> len(load_study("studies/ddaig.toml", data="pacs:PACS", seeds=[0, 1, 2]).cells)
        24
    """
    path = Path(file).expanduser()
    study, changes = read_study(path), GridConfig(**{"out": Path(), **options}).given()
    changes = {key: value for key, value in changes.items() if key in options}
    grids = [
        StudyGrid(path, study, number, Path(weights_folder or path.parent)) for number in range(len(study.grid) or 1)
    ]
    _check_launcher_options(path, study, changes)
    _check_methods(grids, changes)
    folders = data_folders([text for grid in grids for text in grid.data], data, path)
    if missing := [text for text, folder in folders.items() if folder is None]:
        remedy = " ".join(f"--data {text}:FOLDER" for text in missing)
        if len(missing) == len(folders):
            raise DazooError(f"{path} does not say where its data is. Give at least one of: {remedy}")
        note(f"Left out {listing(missing)}. To include {'it' if len(missing) == 1 else 'them'}, give {remedy}")

    workspace = workspace or Workspace()
    shapes = DryWorkspace(workspace)
    cells: list[RunConfig] = []
    published: list[dict[str, Any]] = []
    first_grid: dict[object, int] = {}
    search_rules: dict[object, str] = {}
    for grid in grids:
        methods, backbones = (_narrowed(key, grid, grids, changes) for key in ("methods", "backbones"))
        for folder in filter(None, (folders[text] for text in grid.data)):
            config = grid.config(changes | {"data": folder, "backbones": backbones or grid.backbones})
            with grid.at("data"):
                dataset = grid_dataset(config, workspace)
            for cell in grid.cells(config, dataset, methods, shapes) if backbones else []:
                # What the command adds to every grid must not run twice, with two recipes under one name.
                added = changes.keys() & {"methods", "backbones", "tasks"}
                if not added or first_grid.setdefault(_place(cell), grid.number) == grid.number:
                    cells.append(cell)
            check_cell_count(len(cells))
            if "select" in implied_options(config).keys() - config.model_fields_set:
                search_rules[_table(config)] = implied_options(config)["select"]
            published += grid.published(folder, dataset, backbones, shapes)
    if not cells:
        raise DazooError(f"No grid of {path} has these methods, backbones and data together. Give more of them.")
    cells = [_with_rule(cell, search_rules.get(_table(cell))) for cell in cells]
    order = {key: at for at, key in enumerate(dict.fromkeys(_identified(cell.backbone) for cell in cells))}
    cells.sort(key=lambda cell: order[_identified(cell.backbone)])  # so that each is built once
    command = {key: value for key, value in (study.given() | changes).items() if key in COMMAND_OPTIONS}
    if "out" in command and "out" not in changes:
        command["out"] = path.parent / command["out"]
    return Study(study.title or path.stem, study.citation, cells, published, command)


def _is_study_record(path: Path) -> bool:
    """Release 0.1 left no receipt for the file, so it is known by its keys and by the runs beside it."""
    with suppress(DazooError, OSError):
        stored = read_json(path)
        has_keys = isinstance(stored, dict) and list(stored) == ["title", "citation", "published"]
        return has_keys and bool(GridFolder(path.parent).cells())
    return False


def _table(config: GridConfig | RunConfig) -> object:
    """What the cells of one table of results have in common."""
    return config.data, config.setting, config.tune


def _with_rule(cell: RunConfig, rule: str | None) -> RunConfig:
    """A rule that a search brought unasked also chooses for the rest of its table, so that the rows compare."""
    return cell.model_copy(update={"select": rule}) if rule and "select" not in cell.model_fields_set else cell


def _check_launcher_options(path: Path, study: StudyFile, changes: dict[str, Any]) -> None:
    """A file may come from anyone, so it sets only the options that the launcher declares to be harmless."""
    if not study.launcher_options or "launcher_options" in changes:
        return
    with at_key(path, "launcher_options"):
        name = changes.get("launcher", study.launcher)
        launcher = registry().find("launchers", name)[0].load()
        for key, value in study.launcher_options.items():
            is_number = option_key(key) in launcher.model_fields and isinstance(value, int | float)
            if not is_number and option_key(key) not in launcher.file_options:
                raise DazooError(
                    f"A file may not set {key!r} (here to {value!r}) for the launcher {name}, because such an option "
                    "could run a command or reach another machine. If you trust it, give it in --launcher-options."
                )


def _check_methods(grids: Sequence[StudyGrid], changes: dict[str, Any]) -> None:
    """Each table of options must speak of a method in its reach."""
    everywhere = [method for grid in grids for method in grid.methods]
    with at_key(grids[0].path):
        check_options(grids[0].study, everywhere)
    for grid in grids:
        with at_key(grid.path, *grid.prefix):
            check_options(grid.section, grid.methods)
    check_options(GridConfig(**{"out": Path(), **changes}), [*everywhere, *listed_methods(changes.get("methods", ()))])


def _narrowed(key: str, grid: StudyGrid, grids: Sequence[StudyGrid], changes: dict[str, Any]) -> list[Any]:
    """A grid's `methods` or `backbones`, once the command has named some."""
    if key not in changes:
        return list(getattr(grid, key))

    def means(given: Any, named: str) -> bool:
        if key == "methods":
            return given in (named, method_name(named))
        return given == named or (isinstance(given, str) and grid.located(given) == named)

    chosen = []
    for given in listed_methods(changes[key]) if key == "methods" else changes[key]:
        is_named = any(means(given, named) for other in grids for named in getattr(other, key))
        chosen += [named for named in getattr(grid, key) if means(given, named)] if is_named else [given]
    return list({_identified(given): given for given in chosen}.values())


def _identified(given: Any) -> str | int:
    return given if isinstance(given, str) else id(given)


def _place(cell: RunConfig) -> object:
    backbone = _identified(cell.backbone)
    return cell.data, cell.setting, cell.source, cell.target, backbone, cell.tune, cell.seed, method_name(cell.method)


def _subject(entry: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(entry.get(key) for key in ("paper", "dataset", "setting", "backbone"))
