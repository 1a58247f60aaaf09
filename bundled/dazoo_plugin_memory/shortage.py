"""Running out of memory, as one message that names the options that help."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dazoo_core import DazooError

_OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "bad_alloc", "ALLOC_FAILED")


@contextmanager
def explained_shortage(device: torch.device) -> Iterator[None]:
    """Turn the block's lack of memory into a `DazooError`. Allocators on a CPU say it only in words."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        said = any(words in str(error) for words in _OUT_OF_MEMORY)
        if not (said or isinstance(error, MemoryError | torch.OutOfMemoryError)):
            raise
        raise DazooError(
            f"Out of memory on {device}. These need less: --grad-checkpointing, --precision bf16, a smaller "
            "--batch or --size, more GPUs with --procs, fewer --jobs, and --tune 1 or head."
        ) from error
