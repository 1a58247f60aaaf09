"""What the processes of one run agree on. With a single process, each function here does the obvious at no cost.

The `parallel` plugin joins the processes and carries their messages.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist
from torch import nn

from dazoo_core.errors import DazooError
from dazoo_core.nn.parallel import rank, world_size
from dazoo_core.plugins.extensions import extension

Value = TypeVar("Value")


def under_torchrun() -> bool:
    """Whether `torchrun`, or the like, started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "MASTER_ADDR" in os.environ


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
    return extension("gather_objects")(value) if world_size() > 1 else [value]


def highest(*numbers: int) -> list[int]:
    """Each number's highest value in any process: how they agree on when to save or stop."""
    return extension("highest_numbers")(numbers) if world_size() > 1 else list(numbers)


def align_buffers(module: nn.Module) -> None:
    """Give all processes the first one's buffers. The backbone's batch norm sees only a share of each batch."""
    if world_size() > 1:
        for buffer in module.buffers():
            if buffer.numel():
                dist.broadcast(flat := buffer.contiguous(), 0)
                buffer.copy_(flat)
