"""`dazoo bench`: run the cells of a grid that are not yet done."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dazoo_core.config import GridConfig, RunConfig
from dazoo_core.data.images import cores
from dazoo_core.errors import DazooError, NotApplicableError
from dazoo_core.files import hold_folder
from dazoo_core.grid.cells import grid_cells
from dazoo_core.grid.folder import (
    CELL_COLUMNS,
    RESULTS_FILE,
    RUNS,
    TRUNKS,
    Cell,
    read_cell,
    read_cells,
    record_status,
    run_folder,
    supersede,
    write_results,
)
from dazoo_core.grid.jobs import Job, Outcome
from dazoo_core.grid.local import run_in_workers
from dazoo_core.progress import note, progress_bar
from dazoo_core.run.execution import fill_caches
from dazoo_core.run.plan import Plan, cell_columns, make_plan, training_key
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import choose_device

_TABLE_SECONDS = 10
_STEPS_WORTH_A_WORKER = 5000
_SERIES = tuple(column for column in CELL_COLUMNS if column not in ("sources", "target", "seed"))


def bench(config: GridConfig | None = None, /, **options: Any) -> list[Cell]:
    """Run a grid and return its cells. Takes a `GridConfig` or its fields."""
    config = GridConfig(**{**(config.given() if config else {}), **options})
    workspace = Workspace()
    return run_cells(grid_cells(config, workspace), config.out, config.jobs, workspace)


def run_cells(
    configs: Sequence[RunConfig], out: str | Path, jobs: int = 0, workspace: Workspace | None = None
) -> list[Cell]:
    """Run any list of cells as a grid in `out`; their own `out` is ignored. All are checked before any trains."""
    out, workspace = Path(out).expanduser().absolute(), workspace or Workspace()
    if (out / RESULTS_FILE).exists() and not (out / RUNS).is_dir():
        raise DazooError(f"{out} has a {RESULTS_FILE} that is not a grid's. Choose another --out.")
    planned = _plan_all(configs, out, workspace)
    with hold_folder(out):
        (out / RUNS).mkdir(exist_ok=True)
        cells = _keep_current(read_cells(out), planned)
        groups: dict[str, list[Plan]] = defaultdict(list)
        for folder, plan in planned.items():
            if isinstance(plan, Cell):
                record_status(folder, {"cell": plan.columns}, plan.status, plan.reason)
                cells[folder] = plan
            elif folder not in cells or cells[folder].status != "done":
                groups[training_key(plan)].append(plan)
        if finished := sum(folder in cells and cells[folder].status == "done" for folder in planned):
            note(f"{finished:,} of {len(planned):,} cells are already done.")
        try:
            _run_groups(list(groups.values()), cells, out, jobs, workspace)
        finally:
            write_results(out, read_cells(out))
    return [cells[folder] for folder in planned]


def _plan_all(configs: Sequence[RunConfig], out: Path, workspace: Workspace) -> dict[Path, Plan | Cell]:
    """A plan for each cell's folder, or why the cell is not applicable."""
    planned: dict[Path, Plan | Cell] = {}
    with progress_bar("Planning", len(configs)) as advance:
        for config in configs:
            columns = cell_columns(config, workspace.dataset(config), workspace.backbone(config).name)
            folder = run_folder(out, columns)
            try:
                plan = make_plan(config.model_copy(update={"out": folder}), workspace)
                other = planned.setdefault(folder, plan)
                if isinstance(other, Plan) and other.identity["fingerprint"] != plan.identity["fingerprint"]:
                    raise DazooError(
                        f"Two different cells are both named {columns['method']} ({columns['variant']}) on "
                        f"{columns['backbone']}. Give each its own variant or name."
                    )
            except NotApplicableError as error:
                planned[folder] = Cell(folder, columns, "not-applicable", str(error))
            advance(1)
    return planned


def _keep_current(stored: Sequence[Cell], planned: dict[Path, Plan | Cell]) -> dict[Path, Cell]:
    """Supersede the runs that this command contradicts, also other seeds and tasks of a changed recipe."""
    plans = {folder: plan.identity for folder, plan in planned.items() if isinstance(plan, Plan)}
    recipes = {tuple(identity["cell"][key] for key in _SERIES): identity["recipe"] for identity in plans.values()}
    current, moved = {}, 0
    for cell in stored:
        if cell.folder in planned:
            stale = cell.record.get("fingerprint") != plans.get(cell.folder, {}).get("fingerprint")
        else:
            recipe = cell.record.get("recipe")
            stale = recipe is not None and recipes.get(tuple(cell.columns[key] for key in _SERIES), recipe) != recipe
        if stale:
            supersede(cell.folder)
            moved += cell.status == "done"
        else:
            current[cell.folder] = cell
    if moved:
        note(f"The config, data or method source of {moved:,} finished cells changed. They are kept in superseded/.")
    return current


def _run_groups(groups: list[list[Plan]], cells: dict[Path, Cell], out: Path, jobs: int, workspace: Workspace) -> None:
    if not groups:
        return
    plans = {plan.config.out: plan for group in groups for plan in group}
    fill_caches(list(plans.values()), workspace)
    for folder, plan in plans.items():
        record_status(folder, plan.identity, "started", "")
    command, due = uuid.uuid4().hex, time.monotonic() + _TABLE_SECONDS
    todo = [Job(tuple(plan.config for plan in group), out / TRUNKS, command) for group in groups]
    with progress_bar("Cells", len(plans)) as advance:
        for job, (status, reason) in _launch(todo, jobs or _default_jobs(groups), workspace):
            for folder in (config.out for config in job.configs):
                if status != "done":
                    record_status(folder, plans[folder].identity, status, reason)
                if cell := read_cell(folder):
                    cells[folder] = cell
            advance(len(job.configs))
            if time.monotonic() > due:
                write_results(out, cells.values())
                due = time.monotonic() + _TABLE_SECONDS


def _default_jobs(groups: list[list[Plan]]) -> int:
    """A head trains on one thread, so each core takes a cell, if there is work enough to pay for a process."""
    first = [group[0] for group in groups]
    if any(plan.config.tune != "head" for plan in first) or choose_device(first[0].config.device).type != "cpu":
        return 1
    return max(1, min(cores(), sum(plan.steps for plan in first) // _STEPS_WORTH_A_WORKER))


def _launch(jobs: Sequence[Job], workers: int, workspace: Workspace) -> Iterator[tuple[Job, Outcome]]:
    if min(workers, len(jobs)) > 1:
        return run_in_workers(jobs, min(workers, len(jobs)))
    return ((job, job.run(workspace)) for job in jobs)
