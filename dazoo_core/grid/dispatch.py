"""Handing a grid's work to its launcher: first the caches, then the cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dazoo_core.grid.jobs import Job, Outcome
from dazoo_core.grid.launcher import Launcher
from dazoo_core.plugins.extensions import extension
from dazoo_core.progress import note, progress_bar
from dazoo_core.records import GridFolder
from dazoo_core.run.plan import Plan
from dazoo_core.run.workspace import Workspace


@contextmanager
def dispatched(
    groups: Sequence[Sequence[Plan]], out: Path, workers: int, launcher: Launcher, workspace: Workspace
) -> Iterator[Iterator[tuple[Job, Outcome]]]:
    """Fill the caches, and give each group's job as it ends. Leaving the block stops what still runs."""

    def job(plans: Sequence[Plan], trains: bool) -> Job:
        fingerprints = tuple(plan.record.fingerprint for plan in plans if trains)
        return Job(
            tuple(plan.config for plan in plans), GridFolder(out).trunks, workspace, plans[0].steps, fingerprints
        )

    jobs = [job(group, trains=True) for group in groups]
    workers = launcher.workers_for(jobs, workers)
    # A single worker fills each cache when it first reads it.
    readers = extension("cache_readers")([plan for group in groups for plan in group]) if workers != 1 else []
    fills = [job(some, trains=False) for some in readers]
    with launcher.session(workers, out) as run:
        if fills:
            note(f"Filling the caches of {len(fills)} backbone{'s' * (len(fills) > 1)}.")
            with progress_bar("Caches", len(fills)) as advance:
                for _ in run(fills):  # if one fails, its cells try again and record why
                    advance(1)
        yield run(jobs)
