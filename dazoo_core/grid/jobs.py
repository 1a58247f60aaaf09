"""A job is one training and the cells that share it. It runs in this process, a worker or on another machine."""

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from dazoo_core.config import RunConfig
from dazoo_core.data.threads import cores
from dazoo_core.errors import NotApplicableError, explain
from dazoo_core.files import hold_folder
from dazoo_core.plugins.extensions import extension
from dazoo_core.progress import quiet
from dazoo_core.records import RunFolder
from dazoo_core.records.result import Status
from dazoo_core.run.execution import execute, fill_caches, training_threads
from dazoo_core.run.plan import make_plan
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import cpu_threads
from dazoo_core.training.interrupts import interruptible

Outcome = tuple[Status, str]
"""How a job ended, and why if not well."""


@dataclass(frozen=True, eq=False)
class Job:
    """Calling it in any process that sees the grid's folder and the data runs its cells.

    It may be called again after a death or a signal, and then goes on from its checkpoint.
    """

    configs: tuple[RunConfig, ...]
    trunks: Path
    workspace: Workspace | None = None
    """What the process that made the job has loaded. It stays behind when the job travels."""
    steps: int = 0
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
        threads = training_threads(self.configs[0])
        return threads * self.procs if threads else max(self.threads, self.procs)

    @property
    def device(self) -> str:
        """The `--device` that it was given."""
        return self.configs[0].device.lower()

    def __call__(self, workspace: Workspace | None = None) -> Outcome:
        """Run its cells here. A failure is an outcome, so that the other jobs go on.

        Args:
            workspace: In another process, what that has loaded for earlier jobs of this grid. Pass the same one each
                time, and backbones and features are loaded once.
        """
        if self.workspace:
            return self._run(self.workspace)
        with suppress(OSError):  # it matters only to relative paths, which then fail by name
            os.chdir(self.directory)
        with quiet(), interruptible(), cpu_threads(min(self.threads, cores())):
            return self._run(workspace or Workspace())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"configs": extension("pack_configs")(self.configs), "workspace": None}

    def _run(self, workspace: Workspace) -> Outcome:
        try:
            with ExitStack() as held:
                for config in self.configs if self.fingerprints else ():
                    held.enter_context(hold_folder(config.out))
                configs = self._wanted()
                if configs and self.procs > 1:
                    extension("run_on_processes")(lambda: self._work(configs, Workspace()), self.procs, self.device)
                elif configs:
                    self._work(configs, workspace)
        except Exception as error:
            return "not-applicable" if isinstance(error, NotApplicableError) else "failed", explain(error)
        return "done", ""

    def _wanted(self) -> list[RunConfig]:
        """A job can start late: after an earlier try has finished, or another command has replaced its cells."""
        if not self.fingerprints:
            return list(self.configs)
        cells = [RunFolder(config.out).read() for config in self.configs]
        return [
            config
            for config, cell, fingerprint in zip(self.configs, cells, self.fingerprints, strict=True)
            if cell is None or (cell.status != "done" and cell.stored.fingerprint == fingerprint)
        ]

    def _work(self, configs: list[RunConfig], workspace: Workspace) -> None:
        if self.workspace is None:  # it has travelled
            configs = extension("unpack_configs")(configs, workspace)
        plans = [make_plan(config, workspace) for config in configs]
        if self.fingerprints:
            execute(plans, workspace, self.trunks)
        else:
            fill_caches(plans, workspace)
