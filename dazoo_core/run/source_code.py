"""A hash of the code that a method is made of, so that an edited loss never gets an old number back."""

import functools
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from dazoo_core.files import digest

_CORE = "dazoo_core"
_SHARED_LOSSES = "dazoo_core.nn"
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@functools.cache
def _file_digest(file: str, _loaded_as: int) -> str:
    """Read once for each import of a module: a later edit is not the code that this process runs."""
    return digest(Path(file).read_bytes())


def source_digest(cls: type) -> str:
    """Covers the class's and its bases' packages, local modules that they use, and the core's shared losses."""
    bases = [base for base in cls.__mro__ if base.__module__.partition(".")[0] not in ("torch", "builtins")]
    modules = {base.__module__: module for base in bases if (module := sys.modules.get(base.__module__))}
    files: dict[str, int] = {}
    pending, seen = list(modules.values()), set()
    while pending:
        module = pending.pop()
        file = getattr(module, "__file__", None)
        if module.__name__ in seen or not file or not file.endswith(".py") or not Path(file).is_file():
            continue
        seen.add(module.__name__)
        top = module.__name__.partition(".")[0]
        if top != "__main__":  # a script also holds the grid's own settings, and workers run another
            files[file] = id(module.__spec__)
        if top != _CORE:
            for folder in getattr(sys.modules.get(top), "__path__", ()):
                files = dict.fromkeys(map(str, Path(folder).rglob("*.py")), id(module.__spec__)) | files
        if top != "__main__":
            pending += [used for used in _used_modules(module) if _is_own(used)]
    loose = [base for base in bases if base.__module__ not in seen or base.__module__ == "__main__"]
    live = sorted(_live_code([value for base in loose for value in vars(base).values()], set()))
    return digest(sorted(_file_digest(file, loaded) for file, loaded in files.items()), live)


def _used_modules(module: ModuleType) -> Iterable[ModuleType]:
    for value in list(vars(module).values()):
        if used := _module_of(value):
            yield used


def _module_of(value: object) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    return sys.modules.get(value.__module__) if isinstance(value, type | FunctionType) else None


def _is_own(module: ModuleType) -> bool:
    """Whether it is the author's code, another plugin's or the core's shared losses, and not a library's."""
    name, file = module.__name__, getattr(module, "__file__", None) or ""
    if name.startswith(_CORE):
        return name.startswith(_SHARED_LOSSES)
    return name.startswith("dazoo_") or not file.startswith(_LIBRARIES)


def _live_code(values: Iterable[object], seen: set[int]) -> Iterable[str]:
    """For a class in a script or notebook: its bytecode, and that of the functions and constants it names."""
    for value in values:
        value = getattr(value, "__func__", None) or getattr(value, "fget", value)
        if id(value) in seen or not isinstance(value, FunctionType | type | ModuleType):
            continue
        seen.add(id(value))
        module = _module_of(value)
        if module and module.__name__ != "__main__" and (file := getattr(module, "__file__", None)):
            if _is_own(module) and Path(file).is_file():
                yield _file_digest(file, id(module.__spec__))
        elif isinstance(value, type):
            yield from _live_code(vars(value).values(), seen)
        elif isinstance(value, FunctionType):
            codes = list(_nested(value.__code__))
            named = [value.__globals__.get(name) for code in codes for name in code.co_names]
            named += [cell.cell_contents for cell in value.__closure__ or ()] + list(value.__defaults__ or ())
            constants = [c for code in codes for c in code.co_consts] + named
            plain = [c for c in constants if isinstance(c, int | float | str | tuple)]
            yield digest(*(code.co_code for code in codes), [code.co_names for code in codes], plain)
            yield from _live_code(named, seen)


def _nested(code: CodeType) -> Iterable[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
