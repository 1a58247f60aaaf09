"""Running jobs on this machine's cores or GPUs."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dazoo_core.errors import explain
from dazoo_core.grid.jobs import Job, Outcome
from dazoo_core.grid.launcher import Launcher, Runner
from dazoo_core.training.devices import cpu_threads
from dazoo_core.workers import Reply, WorkerDiedError, Workers


class LocalLauncher(Launcher):
    """Worker processes, which take the GPUs in turn. A job whose worker dies gets a second try."""

    gpus: int = 0
    procs: int = 1
    copies: bool = False
    """Whether workers may start as copies of this process."""

    @contextmanager
    def session(self, workers: int, folder: Path) -> Iterator[Runner]:
        with Workers([self.worker_environment(number) for number in range(workers)]) as pool:
            if self.copies:
                with cpu_threads(1):  # which ends torch's own pool of threads
                    pool.start_as_copies()
            yield functools.partial(self._run, pool, workers)

    def _run(self, pool: Workers, workers: int, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        waiting, running, retried = deque(jobs), dict[int, Job](), set[Job]()

        def employ(idle: Iterable[int]) -> None:
            for worker in itertools.islice(idle, len(waiting)):
                running[worker] = waiting.popleft()
                pool.submit(worker, running[worker])

        employ(range(workers))
        while running:
            reply = pool.reply()
            job, outcome = running.pop(reply.worker), _outcome(reply)
            again = isinstance(reply.error, WorkerDiedError | KeyboardInterrupt) and job not in retried
            if again:
                retried.add(job)
                waiting.appendleft(job)
            if self.gpus and outcome[0] == "failed":  # a CUDA error leaves its process unusable
                pool.end(reply.worker)
            employ([reply.worker])
            if not again:
                yield job, outcome

    def worker_environment(self, number: int) -> dict[str, str]:
        """A worker sees only its own GPUs. Its idle threads sleep, since the workers' may outnumber the cores."""
        environment = {"OMP_WAIT_POLICY": "PASSIVE"}
        if self.gpus:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = visible.split(",") if visible else [str(index) for index in range(self.gpus)]
            own = (names[(number * self.procs + at) % self.gpus].strip() for at in range(self.procs))
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(own)
        return environment


def _outcome(reply: Reply) -> Outcome:
    if isinstance(reply.error, KeyboardInterrupt):
        return "failed", "Its process was told to stop."
    return ("failed", explain(reply.error)) if reply.error else reply.value
