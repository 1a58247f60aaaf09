"""The launcher's options, and what each of its workers asks Ray for."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from dazoo_core import DazooError, Job, Launcher
from dazoo_core.grid import Outcome, Runner
from dazoo_plugin_ray.actors import Actors
from dazoo_plugin_ray.connection import connected

Demand = dict[str, float]

_APPLE_CHIP = re.compile(r"accelerator_type:M\d(-Pro|-Max|-Ultra)?")  # and not NVIDIA's M10, M40 or M60


class RayLauncher(Launcher):
    """Each worker is a Ray actor that keeps its backbones and features loaded from one cell to the next."""

    address: str | None = Field(
        default_factory=lambda: os.environ.get("RAY_ADDRESS") or None,
        description="HOST:PORT, ray://HOST:PORT or auto. By default RAY_ADDRESS, or else a new Ray on this machine.",
    )
    cpus: PositiveFloat | None = Field(default=None, description="Cores for each worker. By default, those it uses.")
    gpus: NonNegativeFloat | None = Field(
        default=None, description="GPUs for each worker, such as 0.5. By default --procs, if there are GPUs."
    )
    retries: NonNegativeInt = Field(default=3, description="How often a cell goes on after its worker has died.")
    autoscale: bool = Field(default=False, description="Wait for machines that the cluster does not have yet.")

    @contextmanager
    def session(self, workers: int, folder: Path) -> Iterator[Runner]:
        with ExitStack() as stack:
            started: list[Actors] = []

            def run(jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
                if not started:  # how large a local Ray must be depends on the jobs
                    cpus = self.cpus or max(job.cpus for job in jobs)
                    stack.enter_context(connected(self.address, math.ceil(workers * cpus) or None))
                    started.append(stack.enter_context(Actors(self.environment(), self.retries)))
                nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
                demand = self._demand(jobs, nodes)
                room = sum(
                    min(int(node.get(key, 0) / amount) for key, amount in demand.items() if amount) for node in nodes
                )
                if not room and not self.autoscale:
                    raise DazooError(
                        f"No machine of this Ray has {demand['CPU']:g} CPUs and {demand['GPU']:g} GPUs for a cell. "
                        "Change --device or --procs, or set cpus, gpus or autoscale=true in --launcher-options."
                    )
                return started[0].run(jobs, demand, workers or (len(jobs) if self.autoscale else room))

            yield run

    def _demand(self, jobs: Sequence[Job], nodes: Sequence[Demand]) -> Demand:
        procs, devices = max(job.procs for job in jobs), {job.device.partition(":")[0] for job in jobs}
        uses_gpus = "cuda" in devices or ("auto" in devices and any(map(_has_cuda, nodes)))
        gpus = procs * uses_gpus if self.gpus is None else self.gpus
        largest = max(node.get("CPU", 0) for node in nodes) or float("inf")
        return {"CPU": self.cpus or (procs if gpus else min(max(job.cpus for job in jobs), largest)), "GPU": gpus}


def _has_cuda(node: Demand) -> bool:
    """Ray also counts an Apple GPU, which `--device auto` does not use. Asking for it would run one cell at a time."""
    return bool(node.get("GPU")) and not any(map(_APPLE_CHIP.fullmatch, node))
