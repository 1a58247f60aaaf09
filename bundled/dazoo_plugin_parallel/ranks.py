"""Starting the processes of one run on this machine, as `torchrun` does on several."""

import functools
import os
import queue
import socket
import tempfile
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import torch

from dazoo_core import DazooError, quiet
from dazoo_core.progress import is_silent
from dazoo_core.run import choose_device
from dazoo_core.training import interruptible
from dazoo_plugin_parallel.group import LostContactError, process_group
from dazoo_plugin_parallel.workers import Reply, WorkerDiedError, Workers

Value = TypeVar("Value")

_CAUSE_SECONDS = 2


def run_on_processes(function: Callable[[], Value], count: int, device: str = "cpu") -> list[Value]:
    """Call a function in `count` new processes that form one group, and return its values in order of rank.

    The first error ends them all, and is raised here. Ctrl-C and SIGTERM let them save first.

    Args:
        function: Called without arguments. It may be a lambda or a closure.
        count: The number of processes.
        device: `cpu`, or `cuda` or `auto` for one GPU each.

    Example:
        >>> run_on_processes(torch.distributed.get_rank, 2)
        [0, 1]
    """
    check_devices(device, count)
    with interruptible(), tempfile.TemporaryDirectory(prefix="dazoo-") as folder:
        call = functools.partial(_as_rank, function, device, str(Path(folder) / "group"), is_silent())
        with Workers([_environment(rank, count) for rank in range(count)], dict) as workers:
            for rank in range(count):
                workers.submit(rank, call)
            values = {}
            while workers.busy:
                reply = workers.reply()
                if reply.error:
                    raise _cause(reply, workers, count)
                values[reply.worker] = reply.value
    return [values[rank] for rank in range(count)]


def gpu_count(device: str) -> int:
    """How many GPUs a device's name leaves to choose from. It opens none of them."""
    return torch.cuda.device_count() if device.lower() in ("auto", "cuda") and torch.cuda.is_available() else 0


def check_devices(device: str, count: int) -> None:
    """Refuse more processes for one run than there are devices."""
    if count > 1 and device.lower().partition(":")[0] != "cpu":
        if device.lower() not in ("auto", "cuda"):
            raise DazooError(
                f"{count} processes cannot share the device {device!r}. Use --device cuda, auto or cpu; "
                "CUDA_VISIBLE_DEVICES chooses among GPUs."
            )
        if 0 < (gpus := gpu_count(device)) < count:
            raise DazooError(f"--procs {count} needs a GPU for each process, and there are {gpus}. Use --procs {gpus}.")


def _environment(rank: int, count: int) -> dict[str, str]:
    loopback = next((name for _, name in socket.if_nameindex() if name in ("lo", "lo0")), None)
    sockets = {name: os.environ.get(name, loopback) for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")}
    threads = str(max(torch.get_num_threads() // count, 1))
    return {name: value for name, value in sockets.items() if value} | {
        "RANK": str(rank),
        "LOCAL_RANK": str(rank),
        "WORLD_SIZE": str(count),
        "OMP_NUM_THREADS": threads,
        "MKL_NUM_THREADS": threads,
    }


def _as_rank(function: Callable[[], Value], device: str, meeting_file: str, silent: bool, _state: object) -> Value:
    with process_group(choose_device(device), meeting_file), quiet() if silent else nullcontext():
        return function()


def _cause(reply: Reply, workers: Workers, count: int) -> BaseException:
    """A process's death can be reported just after the errors that it causes in the others."""
    with suppress(queue.Empty):
        while isinstance(reply.error, LostContactError) and workers.busy:
            if (later := workers.reply(_CAUSE_SECONDS)).error:
                reply = later
    if isinstance(reply.error, WorkerDiedError):
        return DazooError(
            f"Rank {reply.worker} of {count} processes died. {reply.error} "
            "The same command goes on from the last checkpoint."
        )
    assert reply.error is not None
    return reply.error
