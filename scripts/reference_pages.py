"""A MkDocs hook that generates the reference from what is installed."""

import importlib
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import dazoo_core
from dazoo_core.cli import dazoo

# The top level's names by the package that defines them. All others come under the first topic.
_TOPICS = {
    "Running": (),
    "Results": ("records",),
    "Reading images": ("data", "dazoo_plugin_readers"),
    "Interfaces": ("interfaces", "dazoo_plugin_backbones"),
    "Layers and losses": ("nn", "dazoo_plugin_parts"),
    "Declaring a plugin": ("plugins", "dazoo_plugin_devkit"),
}
_NAMESPACES = "nn interfaces data records run grid training config commands files progress errors settings plugins host"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages."""
    for page in (methods, options, commands, api, namespaces):
        files.append(File.generated(config, f"reference/{page.__name__}.md", content="\n\n".join(page()) + "\n"))
    return files


def methods() -> Iterator[str]:
    yield "# Methods"
    listed = dazoo_core.available("methods")
    rows = ([f"[{m['name']}](#{m['name']})", m["summary"], ", ".join(m["settings"]), m["paper"]] for m in listed)
    yield _table(["Method", "Idea", "Made for", "Paper"], rows)
    for facts in (dazoo_core.describe(method["name"]) for method in listed):
        yield f"## {facts['name']}\n\n{facts['about']}"
        yield f"In `{facts['package']}`. Runs in: {', '.join(facts['runs_in'])}."
        if facts["variants"]:
            yield "Variants: " + ", ".join(f"`{facts['name']}:{name}`" for name in facts["variants"]) + "."
        yield _table(
            ["Option", "Default", "With `--tune head`", "Meaning"],
            ([f"`{o['name']}`", o["default"], o["with_tune_head"], o["description"]] for o in facts["options"]),
        )


def options() -> Iterator[str]:
    yield "# Options"
    yield "Each is a keyword of `dazoo_core.train` or `dazoo_core.bench` and, with hyphens, an option of its command."
    run, grid = dazoo_core.RunConfig.model_fields, dazoo_core.GridConfig.model_fields
    shared = [name for name in run if name in grid and run[name].description == grid[name].description]
    sections = {
        "Both": {name: run[name] for name in shared},
        "train": {name: field for name, field in run.items() if name not in shared},
        "bench": {name: field for name, field in grid.items() if name not in shared},
    }
    for title, fields in sections.items():
        rows = (
            [f"`{name}`", "required" if f.is_required() else f.default, f.description] for name, f in fields.items()
        )
        yield f"## {title}\n\n{_table(['Option', 'Default', 'Meaning'], rows)}"


def commands() -> Iterator[str]:
    def pages(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
        ctx = click.Context(command, parent, name, terminal_width=100)
        yield f"## {ctx.command_path}\n\n```text\n{command.get_help(ctx)}\n```"
        if isinstance(command, click.Group):
            for word in command.list_commands(ctx):
                if subcommand := command.get_command(ctx, word):
                    yield from pages(subcommand, word, ctx)

    yield "# Commands"
    yield from pages(dazoo, "dazoo", None)


def api() -> Iterator[str]:
    yield "# Python API"
    yield "Import each of these from `dazoo_core` itself. Plugins may also use [its namespaces](namespaces.md)."
    by_topic: dict[str, list[str]] = defaultdict(list)
    for path in _definitions(dazoo_core):
        package = path.removeprefix("dazoo_core.").partition(".")[0]
        by_topic[next((topic for topic, packages in _TOPICS.items() if package in packages), "Running")].append(path)
    for topic in _TOPICS:
        yield f"## {topic}"
        yield from (f"::: {path}" for path in by_topic[topic])


def namespaces() -> Iterator[str]:
    yield "# Namespaces"
    yield "Further names for the authors of plugins, beside [the top level](api.md). All other modules are private."
    shown = set(_definitions(dazoo_core))
    for name in ("testing", *_NAMESPACES.split()):
        module = importlib.import_module(f"dazoo_core.{name}")
        yield f"## `{module.__name__}`\n\n{module.__doc__}"
        if values := [key for key in module.__all__ if not _is_definition(getattr(module, key))]:
            yield f"Constants and types: {', '.join(f'`{key}`' for key in values)}."
        paths = [path for path in _definitions(module) if path not in shown]
        shown.update(paths)
        yield from (f"::: {path}" for path in paths)


def _definitions(module: ModuleType) -> list[str]:
    """Where each of a module's public functions and classes is defined, which may be in a bundled plugin."""
    values = (getattr(module, name) for name in sorted(module.__all__, key=str.lower))
    return [f"{value.__module__}.{value.__name__}" for value in values if _is_definition(value)]


def _is_definition(value: Any) -> bool:
    return (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__.startswith("dazoo_")


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def text(value: Any) -> str:
        shown = ", ".join(map(str, value)) if isinstance(value, tuple | list | dict) else value
        return "" if shown is None else str(shown).replace("|", r"\|")

    return "\n".join("| " + " | ".join(map(text, row)) + " |" for row in (header, ["---"] * len(header), *rows))
