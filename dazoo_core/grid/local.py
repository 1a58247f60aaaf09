"""Running jobs on this machine's cores or GPUs."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dazoo_core.errors import explain
from dazoo_core.grid.jobs import Job, Outcome
from dazoo_core.grid.launcher import Launcher, Runner
from dazoo_core.workers import Workers


class LocalLauncher(Launcher):
    """Worker processes, which take the GPUs in turn."""

    gpus: int = 0
    procs: int = 1

    @contextmanager
    def session(self, workers: int, folder: Path) -> Iterator[Runner]:
        with Workers([self.worker_environment(number) for number in range(workers)]) as pool:

            def run(jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
                waiting, running = deque(jobs), dict[int, Job]()
                while waiting or running:
                    for worker in range(workers):
                        if waiting and worker not in running:
                            running[worker] = waiting.popleft()
                            pool.submit(worker, running[worker])
                    reply = pool.reply()
                    if isinstance(reply.error, KeyboardInterrupt):
                        outcome: Outcome = "failed", "Its process was told to stop."
                    else:
                        outcome = ("failed", explain(reply.error)) if reply.error else reply.value
                    if self.gpus and outcome[0] == "failed":  # a CUDA error leaves its process unusable
                        pool.end(reply.worker)
                    yield running.pop(reply.worker), outcome

            yield run

    def worker_environment(self, number: int) -> dict[str, str]:
        """A worker sees only its own GPUs. Its idle threads sleep, since the workers' may outnumber the cores."""
        environment = {"OMP_WAIT_POLICY": "PASSIVE"}
        if self.gpus:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            names = visible.split(",") if visible else [str(index) for index in range(self.gpus)]
            own = (names[(number * self.procs + at) % self.gpus].strip() for at in range(self.procs))
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(own)
        return environment
