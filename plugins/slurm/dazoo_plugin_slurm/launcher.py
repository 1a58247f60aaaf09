"""Packing jobs into arrays, following them, and submitting again what a time limit or a death left undone."""

import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self
from unittest import mock

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator
from submitit.helpers import clean_env

from dazoo_core import DazooError, Job, Launcher
from dazoo_core.grid import Outcome, Runner
from dazoo_core.progress import note
from dazoo_plugin_slurm.queues import WARNING_SECONDS, LocalQueue, Queue, SlurmQueue
from dazoo_plugin_slurm.tasks import ArrayTask, take_reports

_HEADS_IN_A_TASK = 100
_CORES_FOR_A_GPU = 4
_LONGEST_PAUSE, _SILENCE_SECONDS = 15, 900
# These say where the cluster is and how to submit to it, and describe no job.
_USERS_SETTINGS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")
_RESERVED = {"array", "job_name", "nodes", "ntasks", "ntasks_per_node", "output", "error", "signal", "cpus_per_task"}


class SlurmLauncher(Launcher):
    """Any other option goes to `sbatch`, such as `partition=gpu,time=4:00:00,mem=32G,account=lab`."""

    model_config = ConfigDict(extra="allow")
    # Not `setup`, nor sbatch's `wrap`, `export`, `container` and the like, each of which can run a command.
    file_options = frozenset(
        {"account", "partition", "qos", "reservation", "time", "time_min", "nice", "constraint", "nodelist", "exclude"}
        | {"exclusive", "gres", "gpus_per_node", "gpus_per_task", "mem", "mem_per_cpu", "mem_per_gpu", "cluster"}
    )

    cpus: PositiveInt | None = Field(default=None, description="Cores for each task. By default 4 for each GPU.")
    gpus: NonNegativeInt | None = Field(
        default=None, description="GPUs for each task. By default --procs, if the partition has GPUs."
    )
    cells_per_task: PositiveInt | None = Field(
        default=None, description="Trainings that one task runs in a row. By default 1, or up to 100 with --tune head."
    )
    array_size: PositiveInt = Field(default=1000, description="The most tasks in the queue. More cells share tasks.")
    retries: NonNegativeInt = Field(default=2, description="How often a cell goes on after its task has died.")
    restarts: NonNegativeInt = Field(default=50, description="How often it does after a time limit or pre-emption.")
    setup: str | None = Field(default=None, description="A shell command to run first, such as `module load cuda`.")
    cluster: Literal["slurm", "local"] = Field(
        default="slurm", description="local uses submitit's local executor, for a try without Slurm."
    )

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.cluster == "slurm" and not all(map(shutil.which, ("sbatch", "srun", "squeue", "sinfo", "scancel"))):
            raise ValueError(
                "Slurm's commands, such as sbatch, are not on this machine. Run this on a login node, "
                "or add --launcher-options cluster=local for a try without Slurm."
            )
        for key, value in (self.model_extra or {}).items():
            if key in _RESERVED:
                raise ValueError(f"The launcher sets {key} itself. Use --jobs, --procs, cpus or gpus.")
            if not re.fullmatch(r"[a-z][a-z0-9_]*", key) or not str(value).isprintable():
                raise ValueError(f"{key}={value!r} is not an option of sbatch. Write KEY=VALUE on one line.")
        return self

    @contextmanager
    def session(self, workers: int, folder: Path) -> Iterator[Runner]:
        logs = folder / "slurm" / "dazoo-jobs"  # `slurm` itself may hold a user's scripts and jobs
        if "%" in str(logs) or not str(logs).isprintable():
            raise DazooError(f"Slurm cannot write logs to {logs}, since it reads % as a pattern. Choose another --out.")
        queue: Queue = LocalQueue(logs) if self.cluster == "local" else SlurmQueue(logs, self._sbatch(), self.setup)
        if queue.is_busy():
            note("Jobs of an earlier command are still in the queue. They save and stop first.")
        _clear(queue, logs)
        try:
            yield lambda jobs: self._run(jobs, queue, workers, logs)
        finally:
            _clear(queue, logs)

    def _sbatch(self) -> dict[str, Any]:
        """`exclusive=true` is the flag without a value."""
        given = {key: str(value) for key, value in (self.model_extra or {}).items()}
        return {key: text.lower() == "true" or text for key, text in given.items() if text.lower() != "false"}

    def _run(self, jobs: Sequence[Job], queue: Queue, workers: int, logs: Path) -> Iterator[tuple[Job, Outcome]]:
        left, stops, deaths = dict(enumerate(jobs)), Counter[int](), Counter[int]()
        cpus, gpus = self._resources(jobs, queue)
        while left:
            logs.mkdir(parents=True, exist_ok=True)
            reports = Path(tempfile.mkdtemp(prefix="reports-", dir=logs))
            # After a death each job gets its own task, so that the one that caused it takes no other along.
            tasks = self._tasks(left, workers, reports, apart=any(deaths[number] for number in left))
            with _outside_any_job(self.environment()):
                submitted = queue.submit(tasks, workers or len(tasks), cpus, gpus)
            note(f"Submitted job {submitted[0].job_id.partition('_')[0]}, of {len(tasks):,} tasks. Logs: {logs}")
            for _ in _until_idle(queue):
                for number, outcome in take_reports(reports):
                    if job := left.pop(number, None):  # a task that Slurm requeues reports twice
                        yield job, outcome
            for task, queued in zip(tasks, submitted, strict=True):
                stopped, undone = task.was_stopped(), [number for number in task.jobs if number in left]
                if queued.job_id in queue.cancelled:
                    yield from ((left.pop(number), ("failed", "Its Slurm task was cancelled.")) for number in undone)
                    continue
                counts, most = (stops, self.restarts) if stopped else (deaths, self.retries)
                for number in undone[:1] if stopped else undone:
                    counts[number] += 1
                    if counts[number] > most:
                        cause = f"was stopped {most + 1} times" if stopped else f"died ({_last_line(queued.stdout())})"
                        yield left.pop(number), ("failed", f"Its Slurm task {cause}. See {queued.paths.stdout}.")

    def _tasks(self, jobs: dict[int, Job], workers: int, reports: Path, apart: bool) -> list[ArrayTask]:
        """A process takes longer to start than a head does to train, so heads share tasks."""
        heads = all(job.fingerprints and job.configs[0].tune == "head" for job in jobs.values())
        size = 1 if apart else self.cells_per_task or (_HEADS_IN_A_TASK if heads else 1)
        count = max(-(-len(jobs) // size), 0 if self.cells_per_task else workers)
        count = min(count, len(jobs), (workers or 1) if self.cluster == "local" else self.array_size)
        items = list(jobs.items())
        return [
            ArrayTask(dict(items[len(items) * at // count : len(items) * (at + 1) // count]), reports)
            for at in range(count)
        ]

    def _resources(self, jobs: Sequence[Job], queue: Queue) -> tuple[int, int]:
        cores, has_gpus = queue.machines()
        procs, devices = max(job.procs for job in jobs), {job.device.partition(":")[0] for job in jobs}
        gpus = procs * ("cuda" in devices or ("auto" in devices and has_gpus)) if self.gpus is None else self.gpus
        wanted = max(job.cpus if job.fingerprints else job.threads for job in jobs)
        cpus = self.cpus or min(_CORES_FOR_A_GPU * gpus or wanted, cores)
        asks_itself = any(key == "gres" or key.startswith("gpus_per") for key in self.model_extra or ())
        return cpus, 0 if asks_itself else gpus


@contextmanager
def _outside_any_job(variables: dict[str, str]) -> Iterator[None]:
    """Tasks would inherit the `SLURM_*` variables of a job that submits them, and die or share its cores."""
    settings = {name: value for name, value in os.environ.items() if name.startswith(_USERS_SETTINGS)}
    with clean_env(), mock.patch.dict(os.environ, settings | variables):
        yield


def _until_idle(queue: Queue) -> Iterator[None]:
    """Yields now and then, and once more when the queue is empty. It sits out a controller's restart."""
    started = heard = time.monotonic()
    while True:
        try:
            busy, heard = queue.is_busy(), time.monotonic()
        except DazooError:
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise
            busy = True
        yield
        if not busy:
            return
        time.sleep(min(0.5 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))


def _clear(queue: Queue, logs: Path) -> None:
    """Stop the grid's tasks, and remove what carried them to the nodes. The logs stay."""
    if queue.is_busy():
        queue.cancel()
        deadline = time.monotonic() + WARNING_SECONDS
        while queue.is_busy() and time.monotonic() < deadline:
            time.sleep(1)
    for reports in logs.glob("reports-*"):
        shutil.rmtree(reports, ignore_errors=True)
    for file in (*logs.glob("*.pkl"), *logs.glob(".submission_file_*")):
        file.unlink(missing_ok=True)


def _last_line(log: str | None) -> str:
    return log.strip().rpartition("\n")[2][:300] if log else "it left no log: do all nodes share --out?"
