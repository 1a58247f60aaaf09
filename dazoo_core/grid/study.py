"""`dazoo bench study.toml`: several grids in one folder, with the published values beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dazoo_core.config import GridConfig, RunConfig
from dazoo_core.errors import DazooError, listing
from dazoo_core.files import read_json, write_json
from dazoo_core.grid.bench import run_cells
from dazoo_core.grid.cells import grid_dataset, listed_methods
from dazoo_core.grid.folder import Cell
from dazoo_core.grid.study_file import COMMAND_OPTIONS, at_key, read_study
from dazoo_core.grid.study_grid import StudyGrid
from dazoo_core.grid.study_paths import data_folders
from dazoo_core.grid.variants import check_options
from dazoo_core.progress import note
from dazoo_core.run.methods import method_name
from dazoo_core.run.shapes import DryWorkspace
from dazoo_core.run.workspace import Workspace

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


def bench_study(file: str | Path, /, **options: Any) -> list[Cell]:
    """Run a study file and return its cells. Takes what `load_study` does."""
    workspace = Workspace()
    return run_study(load_study(file, workspace=workspace, **options), workspace)


def run_study(study: Study, workspace: Workspace) -> list[Cell]:
    """Leave the study's title and published values in its folder, for the report, and run its cells."""
    if "out" not in study.command:
        raise DazooError("A study needs an output folder. Give --out DIR.")
    path = study.command["out"] / STUDY_FILE
    earlier = read_json(path) if path.exists() else {"published": []}
    if not (isinstance(earlier, dict) and "published" in earlier):
        raise DazooError(f"{path} is not a grid's, and would be overwritten. Choose another --out.")
    # The folder may hold other data sets and backbones of the study, from an earlier command.
    renewed = set(map(_subject, study.published))
    kept = [entry for entry in earlier["published"] if _subject(entry) not in renewed]
    write_json(path, {"title": study.title, "citation": study.citation, "published": kept + study.published})
    return run_cells(study.cells, workspace=workspace, **study.command)


def load_study(
    file: str | Path,
    /,
    *,
    data: str | Sequence[str] = (),
    weights_folder: str | Path | None = None,
    workspace: Workspace | None = None,
    **options: Any,
) -> Study:
    """Read and check a study file. `data` gives folders as `NAME:FOLDER`; `options` override the file's.

    A method or backbone among `options` that the file names keeps to its own grids. Any other joins every grid.
    """
    path = Path(file).expanduser()
    study, changes = read_study(path), GridConfig(**{"out": Path(), **options}).given()
    changes = {key: value for key, value in changes.items() if key in options}
    grids = [
        StudyGrid(path, study, number, Path(weights_folder or path.parent)) for number in range(len(study.grid) or 1)
    ]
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
    for grid in grids:
        methods, backbones = (_narrowed(key, grid, grids, changes) for key in ("methods", "backbones"))
        for folder in filter(None, (folders[text] for text in grid.data)):
            config = grid.config(changes | {"data": folder, "backbones": backbones or grid.backbones})
            with grid.at("data"):
                dataset = grid_dataset(config, workspace)
            own = grid.cells(config, dataset, methods, shapes) if backbones else []
            for cell in own:
                # What the command adds to every grid must not run twice, with two recipes under one name.
                added = changes.keys() & {"methods", "backbones", "tasks"}
                if not added or first_grid.setdefault(_place(cell), grid.number) == grid.number:
                    cells.append(cell)
            published += grid.published(folder, dataset, backbones, shapes)
    if not cells:
        raise DazooError(f"No grid of {path} has these methods, backbones and data together. Give more of them.")
    order = {key: at for at, key in enumerate(dict.fromkeys(_identified(cell.backbone) for cell in cells))}
    cells.sort(key=lambda cell: order[_identified(cell.backbone)])  # so that each is built once
    command = {key: value for key, value in (study.given() | changes).items() if key in COMMAND_OPTIONS}
    if "out" in command and "out" not in changes:
        command["out"] = path.parent / command["out"]
    return Study(study.title or path.stem, study.citation, cells, published, command)


def _check_methods(grids: Sequence[StudyGrid], changes: dict[str, Any]) -> None:
    """Each table of options must speak of a method in its reach."""
    everywhere = [method for grid in grids for method in grid.methods]
    with at_key(grids[0].path):
        check_options(grids[0].study, everywhere)
    for grid in grids:
        with at_key(grid.path, *grid.prefix):
            check_options(grid.own, grid.methods)
    check_options(GridConfig(**{"out": Path(), **changes}), [*everywhere, *listed_methods(changes.get("methods", ()))])


def _narrowed(key: str, grid: StudyGrid, grids: Sequence[StudyGrid], changes: dict[str, Any]) -> list[Any]:
    """A grid's `methods` or `backbones`, once the command has named some."""
    if key not in changes:
        return list(getattr(grid, key))

    def means(given: Any, own: str) -> bool:
        if key == "methods":
            return given in (own, method_name(own))
        return given == own or (isinstance(given, str) and grid.located(given) == own)

    chosen = []
    for given in listed_methods(changes[key]) if key == "methods" else changes[key]:
        is_named = any(means(given, own) for other in grids for own in getattr(other, key))
        chosen += [own for own in getattr(grid, key) if means(given, own)] if is_named else [given]
    return list({_identified(own): own for own in chosen}.values())


def _identified(given: Any) -> str | int:
    return given if isinstance(given, str) else id(given)


def _place(cell: RunConfig) -> object:
    backbone = _identified(cell.backbone)
    return cell.data, cell.setting, cell.source, cell.target, backbone, cell.tune, cell.seed, method_name(cell.method)


def _subject(entry: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(entry.get(key) for key in ("paper", "dataset", "setting", "backbone"))
