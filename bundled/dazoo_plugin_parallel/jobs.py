"""Running jobs on this machine's cores or GPUs."""

import itertools
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from dazoo_core import Job
from dazoo_core.data import cores
from dazoo_core.errors import explain
from dazoo_core.grid import Outcome, Runner
from dazoo_core.records import WEIGHTS
from dazoo_core.run import Plan, Workspace, choose_device
from dazoo_plugin_parallel.ranks import check_devices, gpu_count
from dazoo_plugin_parallel.workers import Reply, WorkerDiedError, Workers

# A new process needs about three seconds to import torch and load a backbone, which is this many steps of a head.
_STEPS_WORTH_A_WORKER = 2000


def count_workers(jobs: Sequence[Job], asked: int) -> int:
    """Unless `asked`, one for each GPU. A head trains on one thread, so without GPUs each core takes one."""
    device, procs = jobs[0].device, max(job.procs for job in jobs)
    check_devices(device, procs)
    if gpus := gpu_count(device):
        return min(asked or gpus // procs, len(jobs))
    only_heads = choose_device(device).type == "cpu" and all(job.configs[0].tune == "head" for job in jobs)
    worth = sum(job.steps for job in jobs) // _STEPS_WORTH_A_WORKER if only_heads else 1
    return min(asked or max(1, min(cores() // procs, worth)), len(jobs))


@contextmanager
def worker_session(workers: int) -> Iterator[Runner]:
    """The `local` launcher's session for several workers, which take the GPUs in turn."""
    with ExitStack() as stack:
        started: list[Workers] = []

        def run(jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
            gpus, procs = gpu_count(jobs[0].device), max(job.procs for job in jobs)
            # Filling a cache keeps all cores busy, and this process has the backbone already.
            if not (gpus or jobs[0].fingerprints):
                return ((job, job()) for job in jobs)
            if not started:
                environments = [worker_environment(number, gpus, procs) for number in range(workers)]
                started.append(stack.enter_context(Workers(environments, Workspace)))
            return _share_out(jobs, started[0], workers, on_gpus=gpus > 0)

        yield run


def worker_environment(number: int, gpus: int, procs: int) -> dict[str, str]:
    """A worker sees only its share of the GPUs. Its idle threads sleep, since they may outnumber the cores."""
    environment = {"OMP_WAIT_POLICY": "PASSIVE"}
    if gpus:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",") if visible else [str(index) for index in range(gpus)]
        taken = (names[(number * procs + at) % gpus].strip() for at in range(procs))
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
    return environment


def _share_out(jobs: Sequence[Job], workers: Workers, count: int, on_gpus: bool) -> Iterator[tuple[Job, Outcome]]:
    """Give each idle worker the next job. A job whose worker dies gets a second try."""
    waiting, running, retried = deque(jobs), dict[int, Job](), set[Job]()

    def employ(idle: Iterable[int]) -> None:
        for worker in itertools.islice(idle, len(waiting)):
            running[worker] = waiting.popleft()
            workers.submit(worker, running[worker])

    employ(range(count))
    while running:
        reply = workers.reply()
        job, outcome = running.pop(reply.worker), _outcome(reply)
        again = isinstance(reply.error, WorkerDiedError | KeyboardInterrupt) and job not in retried
        if again:
            retried.add(job)
            waiting.appendleft(job)
        if on_gpus and outcome[0] == "failed":  # a CUDA error leaves its process unusable
            workers.end(reply.worker)
        employ([reply.worker])
        if not again:
            yield job, outcome


def _outcome(reply: Reply) -> Outcome:
    if isinstance(reply.error, KeyboardInterrupt):
        return "failed", "Its process was told to stop."
    return ("failed", explain(reply.error)) if reply.error else reply.value


def cache_readers(plans: Sequence[Plan]) -> list[list[Plan]]:
    """For each backbone, plans that between them read all that its cells do."""
    readers: dict[object, dict[object, Plan]] = defaultdict(dict)
    for plan in plans:
        needs = plan.needs
        views = needs.source_views, needs.target and needs.target_views, plan.augment, plan.config.cached_views
        inputs = plan.identity.hashes[WEIGHTS], plan.key.tune, plan.size, plan.config.precision
        readers[inputs].setdefault((plan.identity.data, repr(views)), plan)
    return [list(by_data.values()) for by_data in readers.values()]
