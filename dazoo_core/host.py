"""What dazoo does to its process.

The command line and workers tune their process for good. A library call leaves it as it was.
"""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["TUNE_PROCESS", "may_tune_process", "take_over_process", "without_import_effects"]

TUNE_PROCESS = "DAZOO_TUNE_PROCESS"

# Python's own 700 spends a quarter of torch's import on looking for garbage among its modules.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def take_over_process() -> None:
    """Collect garbage rarely, and allow the allocator to be tuned."""
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # what Apple's GPU lacks, the CPU does
    if os.environ.setdefault(TUNE_PROCESS, "1") == "1":
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def may_tune_process() -> bool:
    """Whether settings that cannot be undone may change. A program allows that with `DAZOO_TUNE_PROCESS=1`."""
    return os.environ.get(TUNE_PROCESS) == "1"


@contextmanager
def without_import_effects() -> Iterator[None]:
    """Take back the variables and warning filters that libraries add when they are first imported in the block."""
    variables = set(os.environ)
    try:
        with warnings.catch_warnings():
            yield
    finally:
        for name in os.environ.keys() - variables:
            del os.environ[name]
