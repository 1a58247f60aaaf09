"""`dazoo train`: one run in one folder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dazoo_core.config import EXECUTION_OPTIONS, RunConfig
from dazoo_core.data.torch_data import with_data_objects
from dazoo_core.errors import DazooError, listing
from dazoo_core.files import hold_folder, read_json, write_json
from dazoo_core.nn.parallel import world_size
from dazoo_core.plugins.extensions import extension
from dazoo_core.progress import note
from dazoo_core.run.execution import execute, prepare_memory
from dazoo_core.run.formats import FORMAT, PREDICTIONS_FILE, RESULT_FILE, RUN_FILE
from dazoo_core.run.model import MODEL_FILE
from dazoo_core.run.plan import Plan, make_plan
from dazoo_core.run.results import Result, read_result
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.checkpoint import CHECKPOINT_FILE
from dazoo_core.training.curve_files import check_tensorboard
from dazoo_core.training.devices import choose_device
from dazoo_core.training.distributed import from_every_process, on_first_process, process_group, under_torchrun
from dazoo_core.training.interrupts import interruptible


def train(config: RunConfig | None = None, /, *, workspace: Workspace | None = None, **options: Any) -> Result:
    """Train one model, or go on with the run that is in `out`. Takes a `RunConfig` or its fields."""
    config = RunConfig(**with_data_objects({**(config.given() if config else {}), **options}))
    prepare_memory([config])
    if config.tensorboard:
        check_tensorboard()
    if config.procs > 1 and world_size() == 1 and not under_torchrun():
        return extension("run_on_processes")(lambda: _train(config, Workspace()), config.procs, config.device)[0]
    return _train(config, workspace or Workspace())


def _train(config: RunConfig, workspace: Workspace) -> Result:
    with process_group(choose_device(config.device)), interruptible(), ExitStack() as held:
        if config.procs not in (1, world_size()):
            raise DazooError(f"torchrun started {world_size()} processes, not {config.procs}. Drop --procs.")
        plan = make_plan(config, workspace)
        _check_agreement(plan)

        def claim() -> bool:
            held.enter_context(hold_folder(config.out))
            return _claim(config.out, plan)

        if on_first_process(claim):
            note(f"{config.out} already holds this run, finished.")
        else:
            execute([plan], workspace)
        return on_first_process(lambda: read_result(config.out))


def _check_agreement(plan: Plan) -> None:
    first, *others = from_every_process(plan.identity)
    for number, other in enumerate(others, 1):
        if other["fingerprint"] != first["fingerprint"]:
            raise DazooError(
                f"Rank {number} was given another run than rank 0 ({listing(_differences(first, other), 5)}). "
                "Use the same command, data and code on every machine."
            )


def mark_started(plan: Plan) -> None:
    """Record which run a folder belongs to."""
    write_json(plan.config.out / RUN_FILE, {"format": FORMAT, "status": "started", **plan.identity})


def _claim(folder: Path, plan: Plan) -> bool:
    """Make the folder this run's, unless that would lose something. Returns whether the run is finished."""
    kept = [name for name in (RESULT_FILE, CHECKPOINT_FILE, MODEL_FILE, PREDICTIONS_FILE) if (folder / name).exists()]
    record = next((folder / name for name in (RESULT_FILE, RUN_FILE) if (folder / name).exists()), None)
    stored = read_json(record) if record else {}
    if kept and not (isinstance(stored, dict) and "fingerprint" in stored):
        raise DazooError(f"{folder} has files that a run would overwrite ({listing(kept)}). Choose another --out.")
    if kept and stored["fingerprint"] != plan.identity["fingerprint"]:
        raise DazooError(
            f"{folder} holds another run ({listing(_differences(stored, plan.identity), 5)}). "
            "Choose another --out, or delete that folder."
        )
    if RESULT_FILE in kept:
        (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    else:
        mark_started(plan)
    return RESULT_FILE in kept


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    def flat(config: dict[str, Any]) -> dict[str, Any]:
        own = {key: value for key, value in config.items() if key not in (*EXECUTION_OPTIONS, "options")}
        return own | {f"method.{key}": value for key, value in config["options"].items()}

    before, now = flat(stored["config"]), flat(wanted["config"])
    changed = [f"{key} was {before[key]}, not {now[key]}" for key in now if before.get(key, now[key]) != now[key]]
    return changed or [
        f"its {key} changed" for key, value in wanted["hashes"].items() if stored["hashes"][key] != value
    ]
