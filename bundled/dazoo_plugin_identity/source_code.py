"""A hash of the code that a class is made of, so that an edited loss never gets an old number back."""

import ast
import dis
import functools
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from dazoo_core import MethodConfig
from dazoo_core.files import digest

_CORE = "dazoo_core"
_INSTALLED = frozenset({"site-packages", "dist-packages"})

# A later edit is not the code that this process runs, so a file is read once for each import of its module.
# An entry holds that import's spec, so that a reload cannot get the same id.
_first_read: dict[tuple[Path, int], tuple[object, bytes]] = {}


def source_digest(*parts: type | ModuleType) -> str:
    """Covers the modules of some classes and their bases, and the author's modules that those import.

    Comments, docstrings, layout and the declarations of options are left out. Libraries are not followed.
    """
    bases = [base for part in parts if isinstance(part, type) for base in part.__mro__]
    roots = {part.__name__ for part in parts if isinstance(part, ModuleType)}
    roots |= {base.__module__ for base in bases if _package(base.__module__) not in ("torch", *sys.stdlib_module_names)}
    pending, packages = list(roots), set(map(_package, roots))
    hashes, seen = list(_live_code(bases, set(), pending)), set()
    while pending:
        name = pending.pop()
        if (file := _file_of(name)) and file not in seen and (name in roots or _is_authors(name, file, packages)):
            seen.add(file)
            text, options = file.read_bytes(), frozenset[str]()
            if module := sys.modules.get(name):
                text = _first_read.setdefault((file, id(module.__spec__)), (module.__spec__, text))[1]
                options = frozenset(key for key, value in vars(module).items() if _holds_options(value))
                hashes += _code_that_the_file_lacks(module, file, text)
            code, imported = _parsed(text, name if file.stem == "__init__" else name.rpartition(".")[0], options)
            hashes.append(code)
            pending += imported
            if "importlib" in imported and (top := _file_of(_package(name))) and top.stem == "__init__":
                files = (path.relative_to(top.parents[1]) for path in top.parent.rglob("*.py"))
                pending += [".".join(path.with_suffix("").parts) for path in files]  # it may import any of them
    return digest(sorted(hashes))


def _package(module: str) -> str:
    return module.partition(".")[0]


def _file_of(name: str) -> Path | None:
    """A module's source, found without importing it. A script's also holds a grid's settings, so it does not count."""
    top, *rest = name.split(".")
    files = []
    if name in sys.modules:
        files = [Path(getattr(sys.modules[name], "__file__", None) or "")]
    elif spec := getattr(sys.modules.get(top), "__spec__", None) or PathFinder.find_spec(top):
        stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
        files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
        files += [Path(spec.origin or "")] * (not rest)
    return next((file for file in files if file.suffix == ".py" and file.is_file() and top != "__main__"), None)


def _is_authors(name: str, file: Path, packages: set[str]) -> bool:
    """Whether it is a user's or a plugin's code. The trainer's version stands for the rest of the core."""
    is_library = file.is_relative_to(sysconfig.get_path("stdlib")) or _INSTALLED & set(file.parts)
    return _package(name) != _CORE and (_package(name) in packages or name.startswith("dazoo_") or not is_library)


def _holds_options(value: object) -> bool:
    return isinstance(value, type) and MethodConfig in value.__mro__


@functools.cache
def _parsed(text: bytes, package: str, option_classes: frozenset[str]) -> tuple[str, list[str]]:
    """A hash of what a file does, and the modules that it may import."""
    try:
        tree, imported = ast.parse(text), []
    except (SyntaxError, ValueError):
        return digest(text), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [name for alias in node.names for name in (alias.name, _package(alias.name))]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imported += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            declares_options = getattr(node, "name", "") in option_classes
            node.body = [line for line in node.body if _has_effect(line, declares_options)]
    return digest(ast.unparse(tree)), imported


def _has_effect(line: ast.stmt, declares_options: bool) -> bool:
    """An option's value is in a run's identity by itself, so its declaration need not be."""
    if isinstance(line, ast.AnnAssign):
        return not declares_options or "ClassVar" in ast.unparse(line.annotation)
    if isinstance(line, ast.ImportFrom):
        return line.module not in ("pydantic", "typing")
    return not (isinstance(line, ast.Pass) or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant)))


def _code_that_the_file_lacks(module: ModuleType, file: Path, text: bytes) -> list[str]:
    """After an edit without a reload, as in a notebook, the old code must not pass for the new file's."""
    values = list(vars(module).values())
    values += [member for value in values if isinstance(value, type) for member in vars(value).values()]
    functions = [inspect.unwrap(value) for value in map(_unbound, values) if isinstance(value, FunctionType)]
    codes = {function.__code__ for function in functions if isinstance(function, FunctionType)}
    with suppress(SyntaxError, ValueError):
        codes -= _compiled(text)
    return [_code_digest(code) for code in codes if code.co_filename == str(file)]


@functools.cache
def _compiled(text: bytes) -> frozenset[CodeType]:
    return frozenset(_nested(compile(text, "", "exec", dont_inherit=True)))


def _live_code(values: Iterable[object], seen: set[int], modules: list[str]) -> Iterator[str]:
    """For a class in a script or notebook: its bytecode, and the functions and constants that it names.

    Adds the modules that it uses to `modules`.
    """
    for value in map(_unbound, values):
        if id(value) in seen or not isinstance(value, FunctionType | type | ModuleType):
            continue
        seen.add(id(value))
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if name != "__main__" and (getattr(sys.modules.get(name), "__spec__", None) or _file_of(name or "__main__")):
            modules.append(name)
        elif isinstance(value, type):
            members = {key: member for key, member in vars(value).items() if not key.startswith("__")}
            yield digest({key: text for key, member in members.items() if (text := _constant(member))})
            yield from _live_code(vars(value).values(), seen, modules)
        elif isinstance(value, FunctionType):
            named = [value.__globals__.get(key) for code in _nested(value.__code__) for key in code.co_names]
            named += [cell.cell_contents for cell in value.__closure__ or ()]
            named += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            yield digest(_code_digest(value.__code__), list(map(_constant, named)))
            yield from _live_code(named, seen, modules)


def _unbound(value: object) -> object:
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    return value.fget if isinstance(value, property) else value


def _code_digest(code: CodeType) -> str:
    """Instructions with the values that they load. No instruction loads a docstring."""
    return digest(
        [
            (step.opname, _constant(part.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval))
            for part in _nested(code)
            for step in dis.get_instructions(part)
        ]
    )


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


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
