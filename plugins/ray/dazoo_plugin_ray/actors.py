"""Ray actors that take jobs in turn, are replaced when they die, and save before they stop."""

import os
import signal
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dazoo_core import DazooError, Job
from dazoo_core.grid import Outcome
from dazoo_core.run import Workspace

_SAVING_SECONDS = 120
_POLL_SECONDS = 0.5
_MOST_STARTING = 64


class DazooWorker:
    """The actor."""

    def __init__(self) -> None:
        self._workspace = Workspace()

    def place(self) -> tuple[str, int]:
        """Its node and process. An answer also tells that Ray has found room for it."""
        return ray.get_runtime_context().get_node_id(), os.getpid()

    def run(self, job: Job) -> Outcome | None:
        """The job's outcome, or `None` if a signal stopped it."""
        try:
            return job(self._workspace)
        except KeyboardInterrupt:
            return None


@dataclass
class _Worker:
    actor: Any
    place: tuple[str, int] | None = None
    job: Job | None = None


class Actors:
    """A job goes only to a worker that is already up, so none waits behind one that Ray cannot place."""

    def __init__(self, environment: Mapping[str, str], retries: int) -> None:
        self._runtime = {"env_vars": {**environment, "OMP_WAIT_POLICY": "PASSIVE"}}
        self._retries = retries
        self._demand: Mapping[str, float] = {}
        self._idle: list[_Worker] = []
        self._awaited: dict[Any, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, KeyboardInterrupt):
                self._let_save()
        finally:
            self._end_all()

    def run(self, jobs: Sequence[Job], demand: Mapping[str, float], size: int) -> Iterator[tuple[Job, Outcome]]:
        """Run the jobs on at most `size` workers, each of which holds `demand`."""
        if demand != self._demand:
            self._end_all()
            self._demand = demand
        waiting, deaths, failed_starts, left = deque(jobs), Counter[Job](), 0, len(jobs)
        while left:
            self._employ(waiting, size)
            # With a timeout, since Ray would turn a signal during its wait into an exit.
            for answer in ray.wait(list(self._awaited), timeout=_POLL_SECONDS)[0]:
                worker = self._awaited.pop(answer)
                job, worker.job = worker.job, None
                value, cause = _value_or_cause(answer)
                if value is None or (job and value[0] == "failed" and demand["GPU"]):
                    ray.kill(worker.actor)  # also after a CUDA error, which leaves its process unusable
                else:
                    self._idle.append(worker)
                if job is None:
                    worker.place, failed_starts = value, 0 if value else failed_starts + 1
                    if failed_starts > self._retries + size:
                        raise DazooError(f"Ray cannot start a worker: {cause} Install dazoo on every machine.")
                elif value is None and deaths[job] < self._retries:
                    deaths[job] += 1
                    waiting.appendleft(job)
                else:
                    left -= 1
                    yield job, value or ("failed", f"Its Ray worker ended {deaths[job] + 1} times: {cause}")

    def _employ(self, waiting: deque[Job], size: int) -> None:
        while waiting and self._idle:
            worker = self._idle.pop()
            worker.job = waiting.popleft()
            self._awaited[worker.actor.run.remote(worker.job)] = worker
        starting = sum(worker.job is None for worker in self._awaited.values())
        for _ in range(min(size - len(self._awaited), min(len(waiting), _MOST_STARTING) - starting)):
            cpus, gpus = self._demand["CPU"], self._demand["GPU"]
            actor: Any = (
                ray.remote(DazooWorker).options(num_cpus=cpus, num_gpus=gpus, runtime_env=self._runtime).remote()
            )
            self._awaited[actor.place.remote()] = _Worker(actor)

    def _let_save(self) -> None:
        """Ray cannot interrupt an actor, so a task on the same machine signals it."""
        busy = {answer: worker.place for answer, worker in self._awaited.items() if worker.job and worker.place}

        def interrupt(pid: int) -> None:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

        task = ray.remote(num_cpus=0)(interrupt)
        for node, pid in busy.values():
            task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(pid)
        if busy:
            ray.wait(list(busy), num_returns=len(busy), timeout=_SAVING_SECONDS)

    def _end_all(self) -> None:
        for worker in (*self._idle, *self._awaited.values()):
            ray.kill(worker.actor)
        self._idle, self._awaited = [], {}


def _value_or_cause(answer: Any) -> tuple[Any, str]:
    try:
        return ray.get(answer), "It was told to stop."
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        return None, " ".join(str(cause).split())[:400]
