"""Whose process this is. The command line and workers tune theirs for good; a library call leaves it as it was."""

import gc
import os

TUNE_PROCESS = "DAZOO_TUNE_PROCESS"

# Python's own 700 spends a quarter of torch's import on looking for garbage among its modules.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def take_over_process() -> None:
    """Collect garbage rarely, and allow the allocator to be tuned."""
    if os.environ.setdefault(TUNE_PROCESS, "1") == "1":
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def may_tune_process() -> bool:
    """Whether settings that cannot be undone may change. A program allows that with `DAZOO_TUNE_PROCESS=1`."""
    return os.environ.get(TUNE_PROCESS) == "1"
