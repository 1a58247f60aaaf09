"""A hash of the code that a method is made of, so that an edited loss never gets an old number back."""

import ast
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from dazoo_core.files import digest

_CORE = "dazoo_core"
_SHARED_LOSSES = "dazoo_core.nn"
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_INSTALLED = frozenset({"site-packages", "dist-packages"})

# A later edit is not the code that this process runs, so a file is read once for each import of its module.
# An entry holds that import's spec, so that a reload cannot get the same id.
_first_read: dict[tuple[Path, int], tuple[object, bytes]] = {}


def source_digest(cls: type) -> str:
    """Covers the class's and its bases' packages, local modules that they use, and the core's shared losses."""
    bases = [base for base in cls.__mro__ if base.__module__.partition(".")[0] not in ("torch", "builtins")]
    # A script also holds the grid's own settings, and workers run another, so only its classes' code counts.
    loose = [base for base in bases if not _file_of(sys.modules.get(base.__module__))]
    modules = [sys.modules[base.__module__] for base in bases if base not in loose]
    live = sorted(_live_code(loose, set(), modules))
    texts: dict[Path, bytes] = {}
    for module in _with_used_modules(modules):
        file = _file_of(module)
        assert file is not None
        if (key := (file, id(module.__spec__))) not in _first_read:
            _first_read[key] = module.__spec__, file.read_bytes()
        texts[file] = _first_read[key][1]
        if not module.__name__.startswith(_CORE):
            live += _code_that_the_file_lacks(module, file, texts[file])
            package = sys.modules.get(module.__name__.partition(".")[0])
            for other in _package_files(getattr(package, "__path__", ())):
                texts[other] = texts.get(other) or other.read_bytes()
    _add_imported_files(texts)
    return digest(sorted(map(digest, texts.values())), sorted(live))


def _file_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    usable = module and module.__name__ != "__main__" and file and file.endswith(".py") and Path(file).is_file()
    return Path(file) if file and usable else None


def _module_of(value: object) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    return sys.modules.get(value.__module__) if isinstance(value, type | FunctionType) else None


def _is_own(name: str, file: Path | None) -> bool:
    """Whether it is the author's code, another plugin's or the core's shared losses, and not a library's."""
    if file is None or name.startswith(_CORE):
        return file is not None and name.startswith(_SHARED_LOSSES)
    return name.startswith("dazoo_") or not (file.is_relative_to(_STANDARD_LIBRARY) or _INSTALLED & set(file.parts))


def _with_used_modules(modules: Iterable[ModuleType]) -> set[ModuleType]:
    pending, found = list(modules), set()
    while pending:
        if (module := pending.pop()) not in found:
            found.add(module)
            # A package's submodules become its attributes whenever anyone imports them.
            used = {_module_of(value) for value in list(vars(module).values())}
            used = {own for own in used if own and not own.__name__.startswith(f"{module.__name__}.")}
            pending += [own for own in used if own and _is_own(own.__name__, _file_of(own))]
    return found


def _package_files(folders: Iterable[str]) -> list[Path]:
    return [file for folder in folders for file in Path(folder).rglob("*.py") if file.is_file()]


def _add_imported_files(texts: dict[Path, bytes]) -> None:
    """Finds what leaves no trace in a module: `from settings import WEIGHT`, or an import inside a function."""
    pending, seen = list(texts.values()), {_CORE, *sys.stdlib_module_names}
    while pending:
        for name in _imported_names(pending.pop()) - seen:
            seen.add(name)
            if spec := PathFinder.find_spec(name):
                places = [*(spec.submodule_search_locations or ())]
                if _is_own(name, Path(places[0] if places else spec.origin or "")):
                    for file in _package_files(places) if places else [Path(spec.origin or "")]:
                        if file not in texts and file.suffix == ".py":
                            texts[file] = file.read_bytes()
                            pending.append(texts[file])


@functools.cache
def _imported_names(text: bytes) -> frozenset[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # a file of the package that nothing imports
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)


def _code_that_the_file_lacks(module: ModuleType, file: Path, text: bytes) -> list[str]:
    """After an edit without a reload, as in a notebook, the old code must not pass for the new file's."""
    values = list(vars(module).values())
    values += [member for own in values if isinstance(own, type) for member in vars(own).values()]
    functions = [inspect.unwrap(own) for own in map(_unbound, values) if isinstance(own, FunctionType)]
    codes = {own.__code__ for own in functions if isinstance(own, FunctionType)}
    return [_code_digest(code) for code in codes - _compiled(text) if code.co_filename == str(file)]


@functools.cache
def _compiled(text: bytes) -> frozenset[CodeType]:
    with suppress(SyntaxError, ValueError):
        return frozenset(_nested(compile(text, "", "exec", dont_inherit=True)))
    return frozenset()


def _live_code(values: Iterable[object], seen: set[int], modules: list[ModuleType]) -> Iterable[str]:
    """For a class in a script or notebook: its bytecode, and the functions and constants that it names.

    Adds the author's modules that it uses to `modules`.
    """
    for value in map(_unbound, values):
        if id(value) in seen or not isinstance(value, FunctionType | type | ModuleType):
            continue
        seen.add(id(value))
        module = _module_of(value)
        if module and module.__name__ != "__main__" and (hasattr(module, "__file__") or module.__spec__):
            modules += [module] if _is_own(module.__name__, _file_of(module)) else []
        elif isinstance(value, type):
            members = {name: own for name, own in vars(value).items() if not name.startswith("__")}
            yield digest({name: text for name, own in members.items() if (text := _constant(own))})
            yield from _live_code(vars(value).values(), seen, modules)
        elif isinstance(value, FunctionType):
            named = [value.__globals__.get(name) for code in _nested(value.__code__) for name in code.co_names]
            named += [cell.cell_contents for cell in value.__closure__ or ()]
            named += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            yield digest(_code_digest(value.__code__), list(map(_constant, named)))
            yield from _live_code(named, seen, modules)


def _unbound(value: object) -> object:
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    return value.fget if isinstance(value, property) else value


def _code_digest(code: CodeType) -> str:
    return digest([(own.co_code.hex(), own.co_names, _constant(own.co_consts)) for own in _nested(code)])


def _constant(value: object) -> str:
    """Plain data as text that is the same in every process. Anything else is empty."""
    if isinstance(value, dict):
        return f"{{{_constant(list(value.items()))}}}"
    if isinstance(value, set | frozenset):
        return f"{{{sorted(map(_constant, value))}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_constant, value))}]"
    if isinstance(value, int | float | str | bytes):
        return repr(value)
    is_array = not isinstance(value, type | ModuleType) and hasattr(value, "shape") and hasattr(value, "tolist")
    return digest(value.tolist()) if is_array else ""  # type: ignore[attr-defined]


def _nested(code: CodeType) -> Iterable[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
