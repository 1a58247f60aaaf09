"""What an output folder was made for, and the choices that depended on the clock, so that a command resumes."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from dazoo_core import DazooError
from dazoo_core.errors import listing
from dazoo_core.files import digest, read_json, write_json
from dazoo_core.records import RunFolder
from dazoo_core.run import backbone_label
from dazoo_plugin_adapt.job import Job
from dazoo_plugin_adapt.outcome import OUTCOME_FILE, PAGE_FILE
from dazoo_plugin_adapt.trials import TRIALS

Value = TypeVar("Value")

DECISIONS = "decisions"
_RUN = RunFolder("")
_FINAL = (
    *(path.name for path in (_RUN.result, _RUN.predictions, _RUN.model, _RUN.checkpoint)),
    PAGE_FILE,
    OUTCOME_FILE,
)


@dataclass(frozen=True)
class Decisions:
    """The record in `OUT/decisions/`."""

    path: Path
    record: dict[str, Any]

    @classmethod
    def of(cls, job: Job) -> "Decisions":
        """Check the task, and refuse a folder in which something would be lost. Nothing is written."""
        out, request = job.config.out, _request(job)
        path = out / DECISIONS / "decisions.json"
        stored = read_json(path) if path.exists() else {}
        if stored.get("request") == request:
            return cls(path, stored)
        if not stored and (kept := [name for name in (*_FINAL, TRIALS) if (out / name).exists()]):
            raise DazooError(f"{out} has files that adapt would overwrite ({listing(kept)}). Choose another --out.")
        if any((out / name).exists() for name in _FINAL):
            changed = [name for name, value in request.items() if stored["request"].get(name) != value]
            raise DazooError(
                f"{out} holds an adaptation with other {listing(changed)}. Choose another --out, or delete that "
                "folder. Cached features are kept either way."
            )
        return cls(path, {"request": request})

    def made(self, name: str, decide: Callable[[], Value]) -> Value:
        """What `decide` returned the first time. It must be JSON."""
        if name not in self.record:
            self.record[name] = decide()
            write_json(self.path, self.record)
        return self.record[name]


def _request(job: Job) -> dict[str, Any]:
    config, task = job.config, job.workspace.task(job.run())
    source = task.source
    return config.model_dump(mode="json", include={"setting", "budget", "methods", "size", "seed"}) | {
        "backbones": [backbone_label(own) for own in config.backbones],
        "labelled images": digest(source.content, source.labels.tobytes(), source.domains.tobytes(), task.classes),
        "unlabelled images": digest(task.target.content, os.fsencode("\0".join(task.target.paths()))),
    }
