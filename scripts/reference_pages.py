"""A MkDocs hook that generates the reference from what is installed."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import dazoo_core
from dazoo_core.cli import dazoo

_TOPICS = {
    "Running": ("config", "run", "grid", "catalogue", "settings"),
    "Interfaces": ("interfaces",),
    "Layers and losses": ("nn",),
    "Declaring a plugin": ("plugins", "scaffold"),
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages."""
    for page in (methods, options, commands, api):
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
    yield "Import each of these from `dazoo_core` itself. Its submodules are private, except `dazoo_core.testing`."
    by_topic: dict[str, list[str]] = defaultdict(list)
    for line in ast.parse(Path(dazoo_core.__file__).with_suffix(".pyi").read_bytes()).body:
        if isinstance(line, ast.ImportFrom) and line.module:
            topic = next((t for t, packages in _TOPICS.items() if line.module.split(".")[0] in packages), "Helpers")
            by_topic[topic] += [f"::: dazoo_core.{line.module}.{alias.name}" for alias in line.names]
    for topic in (*_TOPICS, "Helpers"):
        yield f"## {topic}"
        yield from by_topic[topic]
    yield "## Testing"
    testing = ast.parse(Path(dazoo_core.__file__).with_name("testing").joinpath("__init__.py").read_bytes())
    for line in testing.body:
        if isinstance(line, ast.ImportFrom):
            yield from (f"::: {line.module}.{alias.name}" for alias in line.names)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def text(value: Any) -> str:
        shown = ", ".join(map(str, value)) if isinstance(value, tuple | list | dict) else value
        return "" if shown is None else str(shown).replace("|", r"\|")

    return "\n".join("| " + " | ".join(map(text, row)) + " |" for row in (header, ["---"] * len(header), *rows))
