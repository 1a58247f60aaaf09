"""One run on several processes, on `torch.distributed`.

Gradients are averaged here, for each update, and not by the DDP wrapper: that leaves processes with
different weights when a step has several backward passes or calls a network by parts.
"""

import atexit
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from dazoo_core.errors import DazooError
from dazoo_core.nn.parallel import rank, world_size

Value = TypeVar("Value")

_BUCKET_BYTES = 25 * 2**20
# One process may fill a cache for hours while the others wait. A dead one closes its sockets, which shows at once.
_HOST_PATIENCE = timedelta(days=2)
_host_group: Any = None
_hosts_of: Any = None


class LostContactError(DazooError):
    """Another process of the run has ended."""


def under_torchrun() -> bool:
    """Whether `torchrun`, or the like, started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ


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
        store = dist.FileStore(meeting_file, size) if meeting_file else None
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


def on_first_process(function: Callable[[], Value]) -> Value:
    """Call a function in one process, while the others wait. All get its value, or its `DazooError`."""
    if world_size() == 1:
        return function()
    outcome: Any = None
    try:
        outcome = None if rank() else function()
    except DazooError as error:
        outcome = error
    if isinstance(outcome := from_every_process(outcome)[0], DazooError):
        raise outcome
    return outcome


def from_every_process(value: Value) -> list[Value]:
    """Each process's value, in order of rank."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value, _host_group)
    return values


def highest(*numbers: int) -> list[int]:
    """Each number's highest value in any process: how they agree on when to save or stop."""
    if world_size() == 1:
        return list(numbers)
    tensor = torch.tensor(numbers)
    dist.all_reduce(tensor, dist.ReduceOp.MAX, _host_group)
    return tensor.tolist()


def align_buffers(module: nn.Module) -> None:
    """Give all processes the first one's buffers. The backbone's batch norm sees only a share of each batch."""
    if world_size() > 1:
        for buffer in module.buffers():
            if buffer.numel():
                dist.broadcast(flat := buffer.contiguous(), 0)
                buffer.copy_(flat)


@contextmanager
def averaged_gradients(weights: Sequence[Tensor]) -> Iterator[None]:
    """Average the gradients of the backward pass inside the block, sending each bucket as soon as it is full.

    Every process builds the same graph, so buckets fill in the same order everywhere.
    """
    bucket: list[Tensor] = []
    sent: list[tuple[list[Tensor], Tensor, Any]] = []
    size = 0

    def send() -> None:
        nonlocal bucket, size
        flat = torch.cat([gradient.reshape(-1) for gradient in bucket]).div_(world_size())
        sent.append((bucket, flat, dist.all_reduce(flat, async_op=True)))
        bucket, size = [], 0

    def arrived(weight: Tensor) -> None:
        nonlocal size
        if weight.grad is not None:
            bucket.append(weight.grad)
            size += weight.grad.nbytes
            if size >= _BUCKET_BYTES:
                send()

    hooks = [weight.register_post_accumulate_grad_hook(arrived) for weight in weights]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
    if bucket:
        send()
    for gradients, flat, work in sent:
        work.wait()
        for gradient, part in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape))
