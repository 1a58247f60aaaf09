"""One run on several processes, on `torch.distributed`.

Gradients are averaged here, for each update, and not by the DDP wrapper: that leaves processes with
different weights when a step has several backward passes or calls a network by parts.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from dazoo_core.nn.parallel import world_size

Value = TypeVar("Value")

_BUCKET_BYTES = 25 * 2**20
_host_group: Any = None


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other processes if `torchrun` started this one."""
    global _host_group
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ and not dist.is_initialized()
    if joins:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if world_size() > 1:
        # Flags and evaluation results travel between hosts' memories, so that no step waits for a GPU.
        _host_group = dist.new_group(backend="gloo")
    try:
        yield
    finally:
        _host_group = None
        if joins:
            dist.destroy_process_group()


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
