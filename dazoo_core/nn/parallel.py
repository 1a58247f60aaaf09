"""Moving between this process's share of a batch and the whole batch.

Process `r` of `W` holds rows `r, r + W, r + 2W, ...`. Because the shares interleave, concatenating
shares gives a share of the concatenation, so source and target can take one forward pass together.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch.distributed as dist
from torch import Tensor

from dazoo_core.plugins.extensions import extension

_sharded = False


def world_size() -> int:
    """The number of processes in this run."""
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    """This process's number, from 0."""
    return dist.get_rank() if dist.is_initialized() else 0


@contextmanager
def sharded_batches(active: bool = True) -> Iterator[None]:
    """Say whether inputs are shares of a batch. Outside such a block, `gather` and `share` do nothing."""
    global _sharded
    before, _sharded = _sharded, active and world_size() > 1
    try:
        yield
    finally:
        _sharded = before


def gather(rows: Tensor) -> Tensor:
    """The whole batch, in order and with gradient, from each process's share."""
    return extension("gather_rows")(rows) if _sharded else rows


def share(rows: Tensor) -> Tensor:
    """This process's share of a tensor that has one row for each image of the whole batch."""
    return rows[rank() :: world_size()] if _sharded else rows
