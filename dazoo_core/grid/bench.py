"""`dazoo bench`: run the cells of a grid that are not yet done."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dazoo_core.config import GridConfig, RunConfig
from dazoo_core.data.torch_data import with_data_objects
from dazoo_core.errors import DazooError, NotApplicableError
from dazoo_core.files import hold_folder, remove_partial_files, says_disk_is_full, written_together
from dazoo_core.grid.cells import grid_cells
from dazoo_core.grid.dispatch import dispatched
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
from dazoo_core.grid.jobs import Outcome
from dazoo_core.grid.launcher import Launcher, choose_launcher
from dazoo_core.nn.parallel import world_size
from dazoo_core.progress import note, progress_bar
from dazoo_core.run.execution import prepare_memory
from dazoo_core.run.plan import Plan, cell_columns, make_plan, training_key
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.checkpoint import CHECKPOINT_FILE
from dazoo_core.training.curve_files import check_tensorboard
from dazoo_core.training.distributed import under_torchrun
from dazoo_core.training.interrupts import interruptible

_TABLE_SECONDS, _TABLE_SHARE = 10, 0.01
_UNSEEN = "Its job ended, but its result is not here. Put --out on a file system that all machines share."
_SERIES = tuple(column for column in CELL_COLUMNS if column not in ("sources", "target", "seed"))


def bench(config: GridConfig | None = None, /, **options: Any) -> list[Cell]:
    """Run a grid and return its cells. Takes a `GridConfig` or its fields."""
    config = GridConfig(**with_data_objects({**(config.given() if config else {}), **options}))
    workspace = Workspace()
    where: dict[str, Any] = {"launcher": config.launcher, "launcher_options": config.launcher_options}
    return run_cells(grid_cells(config, workspace), config.out, config.jobs, workspace, **where)


def run_cells(
    configs: Sequence[RunConfig],
    out: str | Path,
    jobs: int = 0,
    workspace: Workspace | None = None,
    *,
    launcher: str = "local",
    launcher_options: Mapping[str, Any] | None = None,
) -> list[Cell]:
    """Run any list of cells as a grid in `out`; their own `out` is ignored. All are checked before any trains."""
    if under_torchrun() or world_size() > 1:
        raise DazooError(
            "A grid cannot run under torchrun. Start it once: --jobs N runs N cells at a time, "
            "--procs N gives each cell N GPUs, and --launcher uses other machines."
        )
    out, workspace = Path(out).expanduser().absolute(), workspace or Workspace()
    if (out / RESULTS_FILE).exists() and not (out / RUNS).is_dir():
        raise DazooError(f"{out} has a {RESULTS_FILE} that is not a grid's. Choose another --out.")
    engine = choose_launcher(launcher, launcher_options)
    if any(config.tensorboard for config in configs):
        check_tensorboard()
    prepare_memory(configs)
    planned = plan_cells(configs, out, workspace)
    with interruptible(), hold_folder(out):
        remove_partial_files(out / TRUNKS)
        (out / RUNS).mkdir(exist_ok=True)
        cells = _keep_current(read_cells(out), planned)
        groups: dict[str, list[Plan]] = defaultdict(list)
        with written_together():
            for folder, plan in planned.items():
                stored = cells.get(folder)
                if isinstance(plan, Cell):
                    if not stored or stored.reason != plan.reason:
                        record_status(folder, {"cell": plan.columns}, plan.status, plan.reason)
                    cells[folder] = plan
                elif stored and stored.status == "done":  # a kill just after its result leaves this
                    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
                else:
                    groups[training_key(plan)].append(plan)
                    if not stored or stored.status != "started":
                        record_status(folder, plan.identity, "started", "")
        if finished := sum(folder in cells and cells[folder].status == "done" for folder in planned):
            note(f"{finished:,} of {len(planned):,} cells are already done.")
        try:
            if groups:
                _run_groups(list(groups.values()), cells, out, jobs, engine, workspace)
        finally:
            write_results(out, read_cells(out))
    return [cells[folder] for folder in planned]


def plan_cells(configs: Sequence[RunConfig], out: Path, workspace: Workspace) -> dict[Path, Plan | Cell]:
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


def _run_groups(
    groups: list[list[Plan]],
    cells: dict[Path, Cell],
    out: Path,
    workers: int,
    launcher: Launcher,
    workspace: Workspace,
) -> None:
    plans = {plan.config.out: plan for group in groups for plan in group}
    due = time.monotonic() + _TABLE_SECONDS
    with dispatched(groups, out, workers, launcher, workspace) as ended, progress_bar("Cells", len(plans)) as advance:
        for job, (status, reason) in ended:
            if says_disk_is_full(reason):  # every other cell would train and then fail too
                raise DazooError(reason)
            for folder in (config.out for config in job.configs):
                cell = read_cell(folder)
                if not cell or cell.status != "done":
                    why: Outcome = ("failed", _UNSEEN) if status == "done" else (status, reason)
                    record_status(folder, plans[folder].identity, *why)
                    cell = read_cell(folder)
                if cell:
                    cells[folder] = cell
            advance(len(job.configs))
            if (now := time.monotonic()) > due:
                write_results(out, cells.values())
                due = now + max(_TABLE_SECONDS, (time.monotonic() - now) / _TABLE_SHARE)
    if changed := sum(cells[at].record["fingerprint"] != plan.identity["fingerprint"] for at, plan in plans.items()):
        note(f"The method source or data of {changed:,} cells changed while they waited. Run the command again.")
