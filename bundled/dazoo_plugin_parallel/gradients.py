"""Gathering features and averaging gradients over the processes of one run.

Gradients are averaged here, for each update, and not by the DDP wrapper: that leaves processes with
different weights when a step has several backward passes or calls a network by parts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from dazoo_core.nn import rank, world_size

_BUCKET_BYTES = 25 * 2**20  # the size that torch's DDP has settled on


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


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        rows = rows.contiguous()
        shares = [torch.empty_like(rows) for _ in range(world_size())]
        dist.all_gather(shares, rows)
        return torch.stack(shares, dim=1).flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Every process used these rows. Summing here, then averaging over processes, is exact.
        gradient = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(gradient)
        return gradient[rank() :: world_size()]


def gather_rows(rows: Tensor) -> Tensor:
    """The whole batch, in order and with gradient, from each process's share."""
    return _Gather.apply(rows)
