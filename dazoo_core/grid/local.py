"""Running jobs on this machine's cores."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed

import loky

from dazoo_core.errors import explain
from dazoo_core.grid.jobs import Job, Outcome


def run_in_workers(jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job as it ends."""
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_end_with, initargs=(os.getpid(),), env={"OMP_WAIT_POLICY": "PASSIVE"}
    )
    try:
        futures = {pool.submit(job): job for job in jobs}
        for future in as_completed(futures):
            error = future.exception()
            yield futures[future], ("failed", explain(error)) if error else future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
