"""`dazoo train`: one run in one folder."""

from contextlib import ExitStack
from typing import Any

from dazoo_core.config import RunConfig
from dazoo_core.data.layouts import with_data_objects
from dazoo_core.errors import DazooError, listing
from dazoo_core.files import hold_folder
from dazoo_core.nn.parallel import world_size
from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.progress import note
from dazoo_core.records import Result
from dazoo_core.records.run_folder import RunFolder, read_result
from dazoo_core.run.execution import execute
from dazoo_core.run.plan import Plan, make_plan, with_former_length
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import choose_device
from dazoo_core.training.distributed import on_first_process, under_torchrun
from dazoo_core.training.interrupts import interruptible


def train(config: RunConfig | None = None, /, *, workspace: Workspace | None = None, **options: Any) -> Result:
    """Train one model, or go on with the run that is in `out`, and return its result.

    Args:
        config: The run. It may be left out, and its fields given as `options`.
        workspace: Pass one to several calls, and their data sets and backbones are loaded once.
        **options: Fields of `RunConfig`, which override those of `config`.

    Example:
        >>> task = {"data": "images", "source": "photo", "target": "cartoon"}
        >>> train(**task, backbone="digit-net", steps=5, out="runs/new").scores["cartoon"]["accuracy"]
    """
    config = RunConfig(**with_data_objects({**(config.given() if config else {}), **options}))
    if prepare_memory := optional_extension("prepare_memory"):
        prepare_memory([config])
    if config.logger_names:
        extension("check_loggers")(config.logger_names)
    if config.procs > 1 and world_size() == 1 and not under_torchrun():
        return extension("run_on_processes")(lambda: _train(config, Workspace()), config.procs, config.device)[0]
    return _train(config, workspace or Workspace())


def _train(config: RunConfig, workspace: Workspace) -> Result:
    device = choose_device(config.device)
    with interruptible(), ExitStack() as held:
        if under_torchrun() or world_size() > 1:
            held.enter_context(extension("process_group")(device))
        if config.procs not in (1, world_size()):
            raise DazooError(f"torchrun started {world_size()} processes, not {config.procs}. Drop --procs.")
        folder = RunFolder(config.out)
        on_first_process(folder.check_owned)
        plan = make_plan(
            with_former_length(config) if on_first_process(folder.began_in_format_1) else config, workspace
        )
        if world_size() > 1:
            extension("check_agreement")(plan.identity)
        if plan.record.inputs:
            extension("say_findings")(plan.record.inputs)

        def claim() -> bool:
            held.enter_context(hold_folder(config.out))
            return _claim(folder, plan)

        if not on_first_process(claim):
            execute([plan], workspace)
        return on_first_process(lambda: read_result(config.out))


def _claim(folder: RunFolder, plan: Plan) -> bool:
    """Make the folder this run's, unless that would lose something. Returns whether the run is finished."""
    cell = folder.read()
    if not cell or not any(path.exists() for path in (folder.result, folder.checkpoint, folder.model)):
        folder.write(plan.record)
        return False
    if differences := plan.identity.differences(cell.stored.identity):
        raise DazooError(
            f"{folder.path} holds another run ({listing(differences, 5)}). Choose another --out, or delete that folder."
        )
    if damage := folder.damage(cell.stored):
        raise DazooError(f"In {folder.path}, {listing(damage)}. To train the run again, delete {folder.result}.")
    if cell.status == "done":
        folder.adopt(cell.stored, plan.identity)
        note(f"{folder.path} already holds this run, finished{' by an earlier release' * (cell.stored.format == 1)}.")
    return cell.status == "done"
