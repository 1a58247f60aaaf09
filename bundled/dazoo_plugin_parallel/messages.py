"""What another process is handed: environment variables, and a job's configs."""

import functools
import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cloudpickle

from dazoo_core import DazooError
from dazoo_core.host import TUNE_PROCESS
from dazoo_core.plugins.registry import PLUGIN_FILES, registry

if TYPE_CHECKING:  # a worker imports this module first, and must tune its process before torch is imported
    from dazoo_core import RunConfig
    from dazoo_core.run import Workspace

_OBJECT_OPTIONS = ("data", "method", "backbone")
_NEED_NO_PACKING = str | Path | bytes | None


def inherited_environment() -> dict[str, str]:
    """What another process needs to find this one's cache, plugins and local modules."""
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    folders = [str(Path(entry).absolute()) for entry in sys.path if not entry.startswith(installed)]
    variables = {TUNE_PROCESS: "1"} | {name: value for name, value in os.environ.items() if name.startswith("DAZOO_")}
    variables[PLUGIN_FILES] = os.pathsep.join(registry().files)
    return variables | ({"PYTHONPATH": os.pathsep.join(folders)} if folders else {})


def pickled(value: object) -> bytes:
    """A value as a message to another process."""
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise DazooError(
            f"The method, backbone or data set cannot be sent to another process ({error}). "
            "Keep open files and locks out of it, or use one process (jobs=1, procs=1)."
        ) from error


def pack_configs(configs: Sequence["RunConfig"]) -> tuple["RunConfig", ...]:
    """Objects given from Python travel apart, so that a worker knows them again and does not hash them anew."""
    packed: dict[int, bytes] = {}
    found = []
    for config in configs:
        options = {name: getattr(config, name) for name in _OBJECT_OPTIONS}
        objects = {name: value for name, value in options.items() if not isinstance(value, _NEED_NO_PACKING)}
        packed |= {id(value): pickled(value) for value in objects.values() if id(value) not in packed}
        found.append(config.model_copy(update={name: packed[id(value)] for name, value in objects.items()}))
    return tuple(found)


def unpack_configs(configs: Sequence["RunConfig"], workspace: "Workspace") -> list["RunConfig"]:
    """Undo `pack_configs`. An object that the workspace has seen before is not loaded again."""
    found = []
    for config in configs:
        objects = {
            name: workspace.remembered("objects", packed, functools.partial(pickle.loads, packed))
            for name in _OBJECT_OPTIONS
            if isinstance(packed := getattr(config, name), bytes)
        }
        found.append(config.model_copy(update=objects))
    return found
