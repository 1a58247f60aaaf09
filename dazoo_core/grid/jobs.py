"""A job is one training and the cells that share it. It runs in this process, a worker or on another machine."""

import functools
import os
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from dazoo_core.config import RunConfig
from dazoo_core.data.images import cores
from dazoo_core.errors import NotApplicableError, explain
from dazoo_core.files import hold_folder
from dazoo_core.grid.folder import Status, read_cell
from dazoo_core.progress import quiet
from dazoo_core.run.execution import execute, fill_caches, training_threads
from dazoo_core.run.plan import make_plan
from dazoo_core.run.processes import run_on_processes
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import cpu_threads
from dazoo_core.training.interrupts import interruptible
from dazoo_core.workers import pickled

Outcome = tuple[Status, str]
"""How a job ended, and why if not well."""

_OBJECT_OPTIONS = ("data", "method", "backbone")
_workspaces: dict[str, Workspace] = {}


@dataclass(frozen=True, eq=False)
class Job:
    """Calling it in any process that sees the grid's folder and the data runs its cells.

    It may be called again after a death or a signal, and then goes on from its checkpoint.
    """

    configs: tuple[RunConfig, ...]
    trunks: Path
    command: str
    """Tells one command's jobs from another's, since a worker may outlive the files that it has read."""
    fingerprints: tuple[str, ...] = ()
    """What each cell's folder expects. A job without them only fills the caches that its cells will read."""
    threads: int = field(default_factory=torch.get_num_threads)
    """A CPU's sums depend on the thread count, so a worker takes that of the process that made the job."""
    directory: Path = field(default_factory=Path.cwd)

    @property
    def procs(self) -> int:
        """How many processes it starts, and so how many GPUs it can use."""
        return self.configs[0].procs

    @property
    def cpus(self) -> int:
        """How many cores its training keeps busy, if it has no GPU."""
        config = self.configs[0]
        own = training_threads(config)
        return own * self.procs if own else max(self.threads, self.procs)

    @property
    def device(self) -> str:
        """The `--device` that it was given."""
        return self.configs[0].device.lower()

    def run(self, workspace: Workspace) -> Outcome:
        """Run it here. A failure is an outcome, so that the other jobs go on."""
        try:
            with ExitStack() as held:
                for config in self.configs if self.fingerprints else ():
                    held.enter_context(hold_folder(config.out))
                if configs := self._wanted():
                    if self.procs > 1:
                        run_on_processes(lambda: self._work(configs, Workspace()), self.procs, self.device)
                    else:
                        self._work(configs, workspace)
        except Exception as error:
            return "not-applicable" if isinstance(error, NotApplicableError) else "failed", explain(error)
        return "done", ""

    def __call__(self) -> Outcome:
        with suppress(OSError):  # it matters only to relative paths, which then fail by name
            os.chdir(self.directory)
        with quiet(), interruptible(), cpu_threads(min(self.threads, cores())):
            return self.run(_worker_workspace(self.command))

    def __reduce__(self) -> tuple[Any, ...]:
        """Objects given from Python travel apart, so that a worker knows them again and does not hash them anew."""
        packed: dict[int, bytes] = {}
        configs = []
        for config in self.configs:
            objects = {name: getattr(config, name) for name in _OBJECT_OPTIONS}
            objects = {name: own for name, own in objects.items() if not isinstance(own, str | Path | None)}
            packed |= {id(own): pickled(own) for own in objects.values() if id(own) not in packed}
            configs.append(config.model_copy(update={name: packed[id(own)] for name, own in objects.items()}))
        return _unpacked_job, (vars(self) | {"configs": configs},)

    def _wanted(self) -> list[RunConfig]:
        """A job can start late: after an earlier try has finished, or another command has replaced its cells."""
        if not self.fingerprints:
            return list(self.configs)
        cells = [read_cell(config.out) for config in self.configs]
        return [
            config
            for config, cell, fingerprint in zip(self.configs, cells, self.fingerprints, strict=True)
            if cell is None or (cell.status != "done" and cell.record.get("fingerprint") == fingerprint)
        ]

    def _work(self, configs: list[RunConfig], workspace: Workspace) -> None:
        plans = [make_plan(config, workspace) for config in configs]
        if self.fingerprints:
            execute(plans, workspace, self.trunks)
        else:
            fill_caches(plans, workspace)


def _unpacked_job(fields: dict[str, Any]) -> Job:
    def unpacked(config: RunConfig) -> RunConfig:
        packed = {name: own for name in _OBJECT_OPTIONS if isinstance(own := getattr(config, name), bytes)}
        return config.model_copy(update={name: _known_object(own) for name, own in packed.items()})

    fields["configs"] = tuple(map(unpacked, fields["configs"]))
    return Job(**fields)


_known_object = functools.lru_cache(maxsize=32)(pickle.loads)


def _worker_workspace(command: str) -> Workspace:
    if command not in _workspaces:
        _workspaces.clear()
        _workspaces[command] = Workspace()
    return _workspaces[command]


@contextmanager
def inherited_workspace(command: str, workspace: Workspace) -> Iterator[None]:
    """A worker that starts inside the block as a copy of this process keeps what this process has loaded."""
    _workspaces[command] = workspace
    try:
        yield
    finally:
        _workspaces.pop(command, None)
