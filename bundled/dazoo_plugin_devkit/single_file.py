"""A plugin that is one Python file, for trying an idea."""

import importlib.util
import inspect
import sys
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

import dazoo_core
from dazoo_core import DazooError, MethodSpec, hookimpl
from dazoo_core.plugins.registry import registry


def import_plugin_file(path: Path) -> ModuleType:
    """Run the file. Unless it has hooks of its own, it offers each of its `Method` classes, in lower case."""
    spec = importlib.util.spec_from_file_location(f"dazoo_file_{zlib.crc32(bytes(path)):08x}", path)
    if spec is None:
        raise DazooError("Give a file whose name ends in .py.")
    module: Any = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    sys.path.append(str(path.parent))  # like a script, it may import its neighbours
    # Not through the loader, whose cached bytecode can miss a quick edit.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if any(name.startswith("dazoo_") and callable(value) for name, value in vars(module).items()):
        return module
    classes = [cls for _, cls in inspect.getmembers(module, inspect.isclass) if cls.__module__ == spec.name]
    specs = [
        MethodSpec(cls.__name__.lower(), cls, (cls.__doc__ or "").strip().partition("\n")[0], settings=cls.settings)
        for cls in classes
        if issubclass(cls, dazoo_core.Method)
    ]
    if not specs:
        raise DazooError("It defines no subclass of dazoo_core.Method, and no hook.")
    module.dazoo_methods = hookimpl(lambda: specs)
    return module


def use_plugin_file(file: str | Path) -> None:
    """Offer what a Python file defines, in this process and in dazoo's workers. Call it again after an edit.

    Args:
        file: A file with hooks, or with `Method` classes, which are offered under their names in lower case.

    Example:
        >>> use_plugin_file("idea.py")
        >>> bench(data="PACS", methods="source-only,sharpen", out="grid")
    """
    path = str(Path(file).expanduser().absolute())
    if error := registry().add_file(path).error:
        registry().remove_file(path)
        raise DazooError(f"Cannot use {path} as a plugin. {error}")
