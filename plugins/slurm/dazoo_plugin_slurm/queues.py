"""Where arrays run: on Slurm, or on this machine through submitit's local executor."""

import getpass
import hashlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import submitit

from dazoo_core import DazooError
from dazoo_plugin_slurm.tasks import ArrayTask

WARNING_SECONDS = 120
"""How long before its time limit a task is told to save."""
_ANSWER_SECONDS = 120
_NO_LIMIT = 10**6
_ENDED = frozenset({"BF", "CA", "CD", "DL", "F", "NF", "OOM", "PR", "RV", "TO"})


class Queue(Protocol):
    """Runs the arrays of one grid."""

    cancelled: set[str]
    """The tasks that `is_busy` has seen someone cancel."""

    def submit(self, tasks: Sequence[ArrayTask], limit: int, cpus: int, gpus: int) -> list[submitit.Job[None]]:
        """Submit one array, of which at most `limit` tasks run at once."""

    def machines(self) -> tuple[int, bool]:
        """The most cores that a node has, and whether any has GPUs."""

    def is_busy(self) -> bool:
        """Whether a task of this grid waits or runs."""

    def cancel(self) -> None:
        """Tell every task to save and stop."""


class SlurmQueue:
    """Jobs are named after the grid's folder, so a command finds those that a killed one left."""

    def __init__(self, logs: Path, options: Mapping[str, Any], setup: str | None) -> None:
        self._logs, self._options, self._setup = logs, options, setup
        self.cancelled: set[str] = set()
        self._name = f"dazoo-{hashlib.sha256(os.fsencode(logs.resolve())).hexdigest()[:10]}"
        self._ours = f"--name={self._name}", f"--user={getpass.getuser()}"

    def submit(self, tasks: Sequence[ArrayTask], limit: int, cpus: int, gpus: int) -> list[submitit.Job[None]]:
        executor = submitit.SlurmExecutor(self._logs, max_pickle_size_gb=_NO_LIMIT)
        executor.update_parameters(
            job_name=self._name,
            time=None,
            wckey=None,
            ntasks_per_node=1,
            cpus_per_task=cpus,
            gres=f"gpu:{gpus}" if gpus else None,
            array_parallelism=limit,
            stderr_to_stdout=True,
            setup=[self._setup] if self._setup else None,
            srun_args=[f"--cpus-per-task={cpus}"],  # some versions of srun do not inherit it
            additional_parameters={"signal": f"TERM@{WARNING_SECONDS}", **self._options},
        )
        try:
            return executor.submit_array(tasks)
        except submitit.core.utils.FailedJobError as error:
            cause = " ".join(str(error).split())
            raise DazooError(f"Slurm refused the jobs: {cause} Check --launcher-options.") from error

    def machines(self) -> tuple[int, bool]:
        partition = self._options.get("partition")
        chosen = [f"--partition={partition}"] if partition else []
        rows = [row.split("|") for row in _ask("sinfo", "--noheader", "--exact", "--format=%P|%c|%G", *chosen).split()]
        if partition and not rows:
            raise DazooError(f"Slurm has no partition {partition!r}. `sinfo` lists them.")
        rows = rows if partition else [row for row in rows if row[0].endswith("*")] or rows
        cores = max((int(row[1].rstrip("+")) for row in rows), default=1)
        return cores, any("gpu" in row[2] for row in rows)

    def is_busy(self) -> bool:
        # Not sacct, which submitit would ask: that needs accounting, and lags behind.
        rows = _ask("squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i|%t", *self._ours).split()
        states = dict(row.split("|") for row in rows)
        self.cancelled |= {task for task, state in states.items() if state == "CA"}
        return not _ENDED.issuperset(states.values())

    def cancel(self) -> None:
        _ask("scancel", *self._ours)


class LocalQueue:
    """Starts every task at once, as a process of this machine."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self.cancelled: set[str] = set()
        self._started: list[submitit.Job[None]] = []

    def submit(self, tasks: Sequence[ArrayTask], limit: int, cpus: int, gpus: int) -> list[submitit.Job[None]]:
        executor = submitit.LocalExecutor(self._logs, max_pickle_size_gb=_NO_LIMIT)
        executor.update_parameters(timeout_min=_NO_LIMIT, gpus_per_node=gpus, stderr_to_stdout=True)
        self._started = []
        for task in tasks:
            self._started.append(executor.submit(task))
        return self._started

    def machines(self) -> tuple[int, bool]:
        return os.cpu_count() or 1, False

    def is_busy(self) -> bool:
        return not all(job.done() for job in self._started)

    def cancel(self) -> None:
        for job in self._started:
            if not job.done():  # its own cancel would kill the task after a second
                os.kill(int(job.job_id), signal.SIGTERM)


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=_ANSWER_SECONDS).stdout
    except subprocess.SubprocessError as error:
        cause = " ".join(str(getattr(error, "stderr", None) or error).split())
        raise DazooError(f"Slurm does not answer {command[0]}: {cause}") from error
