"""Joining the processes of one run, on `torch.distributed`, and the messages between their hosts."""

import atexit
import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from dazoo_core import DazooError
from dazoo_core.errors import listing
from dazoo_core.nn import world_size
from dazoo_core.records import Identity
from dazoo_core.training import under_torchrun

# One process may fill a cache for hours while the others wait. A dead one closes its sockets, which shows at once.
_HOST_PATIENCE = timedelta(days=2)
_host_group: Any = None
_hosts_of: Any = None


class LostContactError(DazooError):
    """Another process of the run has ended."""


@contextmanager
def process_group(device: torch.device, meeting_file: str | None = None) -> Iterator[None]:
    """Join the run's other processes, if there are any: through the file given, or where `torchrun` says."""
    global _host_group, _hosts_of
    if (meeting_file or under_torchrun()) and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"  # Windows has no NCCL
        size, number = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        # Not a file:// URL, whose escapes of spaces and accents torch does not undo.
        store = dist.FileStore(meeting_file, size) if meeting_file else None  # type: ignore[attr-defined]
        # Its default arguments hold on to any group that exists when it is imported, which optimizers do.
        importlib.import_module("torch.distributed.nn.functional")
        dist.init_process_group(backend, store=store, world_size=size, rank=number)
        # Leaving and joining again can mix up two groups' addresses, so a script's runs all use this group.
        atexit.register(lambda: dist.destroy_process_group() if dist.is_initialized() else None)
    if world_size() > 1 and _hosts_of is not dist.group.WORLD:
        # Flags and evaluation results travel between hosts' memories, so that no step waits for a GPU.
        _host_group, _hosts_of = dist.new_group(backend="gloo", timeout=_HOST_PATIENCE), dist.group.WORLD
        atexit.register(_let_go)
    try:
        yield
    except RuntimeError as error:
        if world_size() == 1 or not (isinstance(error, dist.DistError) or "gloo" in str(error).lower()):
            raise
        raise LostContactError(
            "Lost contact with another process of this run; its own output may say why. "
            "The same command goes on from the last checkpoint."
        ) from error


def _let_go() -> None:
    """A group's threads end with its last reference. One that frees a tensor while Python exits aborts the process."""
    global _host_group, _hosts_of
    _host_group = _hosts_of = None


def gather_objects(value: Any) -> list[Any]:
    """Each process's value, in order of rank."""
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value, _host_group)
    return values


def highest_numbers(numbers: Sequence[int]) -> list[int]:
    """Each number's highest value in any process. It is cheap enough for every step."""
    tensor = torch.tensor(numbers)
    dist.all_reduce(tensor, dist.ReduceOp.MAX, _host_group)
    return tensor.tolist()


def check_agreement(identity: Identity) -> None:
    """Refuse to go on unless every process has planned the same run."""
    first, *others = gather_objects(identity)
    for number, other in enumerate(others, 1):
        if differences := other.differences(first):
            raise DazooError(
                f"Rank {number} was given another run than rank 0 ({listing(differences, 5)}). "
                "Use the same command, data and code on every machine."
            )
