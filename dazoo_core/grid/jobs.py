"""A job is one training and the cells that share it. It runs in this process or in a worker."""

import functools
from dataclasses import dataclass
from pathlib import Path

from dazoo_core.config import RunConfig
from dazoo_core.errors import NotApplicableError, explain
from dazoo_core.files import hold_folder
from dazoo_core.grid.folder import Status
from dazoo_core.progress import quiet
from dazoo_core.run.execution import execute
from dazoo_core.run.plan import make_plan
from dazoo_core.run.workspace import Workspace

Outcome = tuple[Status, str]
"""How a job ended, and why if not well."""


@dataclass(frozen=True)
class Job:
    """Calling it in any process that sees the grid's folder and the data runs its cells."""

    configs: tuple[RunConfig, ...]
    trunks: Path
    command: str
    """Tells one command's jobs from another's, since a worker may outlive the files that it has read."""

    def run(self, workspace: Workspace) -> Outcome:
        """Run it here. A failure is an outcome, so that the other jobs go on."""
        try:
            with hold_folder(self.configs[0].out):
                execute([make_plan(config, workspace) for config in self.configs], workspace, self.trunks)
        except Exception as error:
            return "not-applicable" if isinstance(error, NotApplicableError) else "failed", explain(error)
        return "done", ""

    def __call__(self) -> Outcome:
        with quiet():
            return self.run(_worker_workspace(self.command))


@functools.lru_cache(maxsize=1)
def _worker_workspace(command: str) -> Workspace:
    return Workspace()
