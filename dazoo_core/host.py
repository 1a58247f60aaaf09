"""What dazoo does to its process, and what it hands to others.

The command line and workers tune their process for good. A library call leaves it as it was.
"""

import gc
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dazoo_core.errors import DazooError
from dazoo_core.plugins.registry import PLUGIN_FILES, registry

__all__ = ["inherited_environment", "may_tune_process", "pickled", "take_over_process"]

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


def inherited_environment() -> dict[str, str]:
    """What another process needs to find this one's cache, plugins and local modules."""
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    folders = [str(Path(entry).absolute()) for entry in sys.path if not entry.startswith(installed)]
    variables = {TUNE_PROCESS: "1"} | {name: value for name, value in os.environ.items() if name.startswith("DAZOO_")}
    variables[PLUGIN_FILES] = os.pathsep.join(registry().files)
    return variables | ({"PYTHONPATH": os.pathsep.join(folders)} if folders else {})


def pickled(value: object) -> bytes:
    """A value as a message to another process."""
    import cloudpickle  # here, so that listing does not wait for it

    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise DazooError(
            f"The method, backbone or data set cannot be sent to another process ({error}). "
            "Keep open files and locks out of it, or use one process (jobs=1, procs=1)."
        ) from error
