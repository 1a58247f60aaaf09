"""`dazoo train`: one run in one folder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dazoo_core.config import EXECUTION_OPTIONS, RunConfig
from dazoo_core.errors import DazooError, listing
from dazoo_core.files import hold_folder, read_json, write_json
from dazoo_core.nn.parallel import rank
from dazoo_core.progress import note
from dazoo_core.run.execution import execute
from dazoo_core.run.model import FORMAT, MODEL_FILE
from dazoo_core.run.plan import Plan, make_plan
from dazoo_core.run.results import PREDICTIONS_FILE, RESULT_FILE, RUN_FILE, Result, read_result
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.checkpoint import CHECKPOINT_FILE
from dazoo_core.training.devices import choose_device
from dazoo_core.training.distributed import from_every_process, process_group


def train(config: RunConfig | None = None, /, *, workspace: Workspace | None = None, **options: Any) -> Result:
    """Train one model, or go on with the run that is in `out`. Takes a `RunConfig` or its fields."""
    config = RunConfig(**{**(config.given() if config else {}), **options})
    workspace = workspace or Workspace()
    with process_group(choose_device(config.device)), ExitStack() as held:
        plan = make_plan(config, workspace)
        finished, refusal = False, None
        if rank() == 0:
            try:
                held.enter_context(hold_folder(config.out))
                finished = _claim(config.out, plan)
            except DazooError as error:
                refusal = str(error)
        finished, refusal = from_every_process((finished, refusal))[0]
        if refusal:
            raise DazooError(refusal)
        if finished:
            note(f"{config.out} already holds this run, finished.")
        else:
            execute([plan], workspace)
        return from_every_process(None if rank() else read_result(config.out))[0]  # type: ignore[return-value]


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
    if RESULT_FILE not in kept:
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
