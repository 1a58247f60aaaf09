"""`dazoo bench`: run the cells of a grid that are not yet done."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dazoo_core.config import GridConfig, RunConfig
from dazoo_core.data.layouts import with_data_objects
from dazoo_core.errors import DazooError, NotApplicableError
from dazoo_core.files import hold_folder, remove_partial_files, says_disk_is_full, written_together
from dazoo_core.grid.cells import grid_cells
from dazoo_core.grid.dispatch import dispatched
from dazoo_core.grid.launcher import Launcher, choose_launcher
from dazoo_core.grid.reconcile import reconcile
from dazoo_core.nn.parallel import world_size
from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.progress import note, progress_bar
from dazoo_core.records import Cell, GridFolder, RunFolder, RunRecord
from dazoo_core.run.plan import Plan, cell_key, make_plan, training_key, with_former_length
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.distributed import under_torchrun
from dazoo_core.training.interrupts import interruptible

_TABLE_SECONDS, _TABLE_SHARE = 10, 0.01
_UNSEEN = "Its job ended, but its result is not here. Put --out on a file system that all machines share."


def bench(config: GridConfig | None = None, /, **options: Any) -> list[Cell]:
    """Run the cells of a grid that are not yet done, and return all its cells. A cell that fails stops no other.

    Args:
        config: The grid. It may be left out, and its fields given as `options`.
        **options: Fields of `GridConfig`, which override those of `config`.

    Example:
        >>> cells = bench(data="images", methods="source-only", backbones="digit-net", steps=5, out="runs/pairs")
        >>> {cell.key.task: cell.headline for cell in cells}
    """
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
    grid, workspace = GridFolder(Path(out).expanduser().absolute()), workspace or Workspace()
    grid.check_owned()
    engine = choose_launcher(launcher, launcher_options)
    if loggers := [name for config in configs for name in config.logger_names]:
        extension("check_loggers")(loggers)
    if prepare_memory := optional_extension("prepare_memory"):
        prepare_memory(configs)
    planned = plan_cells(configs, grid.path, workspace)
    if say := optional_extension("say_findings"):
        say(finding for plan in planned.values() if isinstance(plan, Plan) for finding in plan.record.inputs)
    with interruptible(), hold_folder(grid.path):
        remove_partial_files(grid.trunks)
        cells = reconcile(grid, planned, workspace)
        try:
            if groups := _begin(planned, cells):
                _run_groups(groups, cells, grid, jobs, engine, workspace)
        finally:
            grid.write_results(grid.cells())
    return [cells[folder] for folder in planned]


def plan_cells(configs: Sequence[RunConfig], out: Path, workspace: Workspace) -> dict[Path, Plan | Cell]:
    """A plan for each cell's folder in the grid `out`, or why the cell is not applicable."""
    grid, planned = GridFolder(out), dict[Path, Plan | Cell]()
    configs = list(map(with_former_length, configs)) if grid.began_in_format_1() else configs
    with progress_bar("Planning", len(configs)) as advance:
        for config in configs:
            folder = grid.place(key := cell_key(config, workspace))
            try:
                plan = make_plan(config.model_copy(update={"out": folder}), workspace)
                other = planned.setdefault(folder, plan)
                if isinstance(other, Plan) and other.record.fingerprint != plan.record.fingerprint:
                    raise DazooError(
                        f"Two different cells are both named {key.method} ({key.variant}) on {key.backbone}. "
                        "Give each a variant or name that sets it apart."
                    )
            except NotApplicableError as error:
                planned[folder] = Cell(folder, RunRecord(cell=key, status="not-applicable", reason=str(error)))
            advance(1)
    return planned


def _begin(planned: Mapping[Path, Plan | Cell], cells: dict[Path, Cell]) -> list[list[Plan]]:
    """Give each planned cell its record, and return the plans that are left to do, grouped by training."""
    groups: dict[str, list[Plan]] = defaultdict(list)
    with written_together():
        for path, plan in planned.items():
            folder, stored = RunFolder(path), cells[path].stored if path in cells else None
            if not stored:
                folder.check_owned()
            if isinstance(plan, Cell):
                record = plan.stored
            elif stored and stored.status == "done":
                folder.adopt(stored, plan.identity)
                continue
            else:
                record = (stored or plan.record).model_copy(update={"status": "started", "reason": ""})
                groups[training_key(plan)].append(dataclasses.replace(plan, record=record))
            if record != stored:
                folder.write(record)
            cells[path] = Cell(path, record)
    if formats := [cells[path].stored.format for path in planned if cells[path].status == "done"]:
        earlier = f" An earlier release made {formats.count(1):,} of them." if 1 in formats else ""
        note(f"{len(formats):,} of {len(planned):,} cells are already done.{earlier}")
    return list(groups.values())


def _run_groups(
    groups: list[list[Plan]],
    cells: dict[Path, Cell],
    grid: GridFolder,
    workers: int,
    launcher: Launcher,
    workspace: Workspace,
) -> None:
    plans = {plan.config.out: plan for group in groups for plan in group}
    due = time.monotonic() + _TABLE_SECONDS
    with (
        dispatched(groups, grid.path, workers, launcher, workspace) as ended,
        progress_bar("Cells", len(plans)) as advance,
    ):
        for job, (status, reason) in ended:
            if says_disk_is_full(reason):  # every other cell would train and then fail too
                raise DazooError(reason)
            if status == "done":
                status, reason = "failed", _UNSEEN
            for path in (config.out for config in job.configs):
                if not ((cell := RunFolder(path).read()) and cell.status == "done"):
                    cell = Cell(path, plans[path].record.model_copy(update={"status": status, "reason": reason}))
                    RunFolder(path).write(cell.stored)
                cells[path] = cell
            advance(len(job.configs))
            if (now := time.monotonic()) > due:
                grid.write_results(cells.values())
                due = now + max(_TABLE_SECONDS, (time.monotonic() - now) / _TABLE_SHARE)
    if changed := sum(bool(plan.identity.differences(cells[path].stored.identity)) for path, plan in plans.items()):
        note(f"The code or data of {changed:,} cells changed while they waited. Run the command again.")
