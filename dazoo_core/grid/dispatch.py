"""Handing a grid's work to this process, local workers or a launcher: first the caches, then the cells."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dazoo_core.data.images import cores
from dazoo_core.grid.folder import TRUNKS
from dazoo_core.grid.jobs import Job, Outcome, inherited_workspace
from dazoo_core.grid.launcher import Launcher
from dazoo_core.grid.local import LocalLauncher
from dazoo_core.progress import note, progress_bar
from dazoo_core.run.execution import fill_caches
from dazoo_core.run.plan import Plan
from dazoo_core.run.processes import check_devices, gpu_count
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import choose_device

_STEPS_WORTH_A_WORKER = 2000


@contextmanager
def dispatched(
    groups: Sequence[Sequence[Plan]], out: Path, workers: int, launcher: Launcher | None, workspace: Workspace
) -> Iterator[Iterator[tuple[Job, Outcome]]]:
    """Fill the caches, and give each group's job as it ends. Leaving the block stops what still runs."""
    plans, command = [plan for group in groups for plan in group], uuid.uuid4().hex

    def job(some: Sequence[Plan], trains: bool) -> Job:
        fingerprints = tuple(plan.identity["fingerprint"] for plan in some if trains)
        return Job(tuple(plan.config for plan in some), out / TRUNKS, command, fingerprints)

    jobs, readers = [job(group, trains=True) for group in groups], _cache_readers(plans)
    if launcher is None:
        device, procs = jobs[0].device, max(own.procs for own in jobs)
        check_devices(device, procs)
        gpus = gpu_count(device)
        workers = min(workers or _default_workers(groups, gpus, procs), len(jobs))
        if not gpus:
            choose_device(device)
        if workers == procs == 1:
            yield ((own, own.run(workspace)) for own in jobs)
            return
        while readers and not gpus:  # or this process would keep memory on a worker's GPU
            fill_caches(readers.pop(), workspace)  # the backbone that is needed first is the last, and stays loaded
        on_cpu = not gpus and device in ("auto", "cpu")
        launcher = LocalLauncher(gpus=gpus, procs=procs, copies=on_cpu and all(own.cpus == 1 for own in jobs))
    fills = [job(some, trains=False) for some in readers]
    with inherited_workspace(command, workspace), launcher.session(workers, out) as run:
        if fills:
            note(f"Filling the caches of {len(fills)} backbone{'s' * (len(fills) > 1)}.")
            with progress_bar("Caches", len(fills)) as advance:
                for _ in run(fills):  # if one fails, its cells try again and record why
                    advance(1)
        yield run(jobs)


def _cache_readers(plans: Sequence[Plan]) -> list[list[Plan]]:
    """For each backbone, plans that between them read all that its cells do."""
    readers: dict[object, dict[object, Plan]] = defaultdict(dict)
    for plan in plans:
        cell, hashes, needs = plan.identity["cell"], plan.identity["hashes"], plan.needs
        views = needs.source_views, needs.target and needs.target_views, plan.augment, plan.config.cached_views
        inputs = hashes["weights"], cell["tune"], plan.size, plan.config.precision
        readers[inputs].setdefault((hashes["source data"], hashes["target data"], repr(views)), plan)
    return [list(own.values()) for own in readers.values()]


def _default_workers(groups: Sequence[Sequence[Plan]], gpus: int, procs: int) -> int:
    """A head trains on one thread, so each core takes a cell, if there is work enough to pay for a process."""
    if gpus:
        return gpus // procs
    first = [group[0] for group in groups]
    if any(plan.config.tune != "head" or plan.config.device.lower() not in ("auto", "cpu") for plan in first):
        return 1
    return max(1, min(cores() // procs, sum(plan.steps for plan in first) // _STEPS_WORTH_A_WORKER))
