"""What `dazoo bench --dry-run` prints."""

from pathlib import Path
from typing import Any

from dazoo_core import GridConfig
from dazoo_core.grid import choose_launcher, grid_cells
from dazoo_core.run import Workspace
from dazoo_plugin_studies.dry_run import dry_run
from dazoo_plugin_studies.study import load_study


def dry_run_text(what: str, options: dict[str, Any], study_files: dict[str, Any] | None) -> str:
    """Check the command's grid and estimate its cost. With `study_files`, `what` is a study file, and else `DATA`."""
    workspace = Workspace()
    if study_files:
        study = load_study(what, workspace=workspace, **study_files, **options)
        cells, command = study.cells, study.command
    else:
        config = GridConfig(**{"out": Path(), **options}, data=what)
        cells, command = grid_cells(config, workspace), {key: getattr(config, key) for key in options}
    choose_launcher(command.get("launcher", "local"), command.get("launcher_options"))
    return "\n".join(dry_run(cells, command.get("out"), workspace).lines())
