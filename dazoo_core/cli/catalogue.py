"""`dazoo list` and `dazoo info`."""

from collections.abc import Sequence
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

from dazoo_core.catalogue import LISTS, available, describe, not_installed
from dazoo_core.commands import output, print_json
from dazoo_core.plugins.registry import registry

_WIDTHS = {"settings": len("generalization,")}


@click.command("list")
@click.argument("kind", type=click.Choice(LISTS, case_sensitive=False))
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def list_command(kind: str, as_json: bool) -> None:
    """List what is installed."""
    found = available(kind)
    if as_json:
        print_json(found)
    elif kind == "backbones":  # over a thousand, so lines that grep can read
        click.echo("\n".join(f"{entry['name']}  {entry['summary']}".rstrip() for entry in found))
    elif found:
        # Summaries and packages would fold every other column in a narrow window. A pipe gets one line for each entry.
        hidden = ("summary", "package") if kind == "methods" and output.is_terminal and output.width < 180 else ()
        table = _table([{k: v for k, v in entry.items() if k not in hidden} for entry in found])
        (output if output.is_terminal else Console(width=1000, markup=False, highlight=False, emoji=False)).print(table)
    else:
        output.print(f"No {kind} are installed.")
    for package, names in not_installed("methods").items() if kind == "methods" and not as_json else ():
        click.echo(f"Not installed: {', '.join(names)} ({package})", err=True)
    for plugin in registry().plugins:
        if plugin.error:
            click.echo(f"The plugin {plugin.distribution} was left out: {plugin.error}", err=True)
        for clash in registry().clashes(plugin):
            click.echo(f"In {plugin.distribution}, {clash}. Uninstall one of them.", err=True)


@click.command("info")
@click.argument("name")
@click.option("--json", "as_json", is_flag=True, help="Print an object.")
def info_command(name: str, as_json: bool) -> None:
    """Show the paper, settings, options and defaults of a method, or a backbone, data set or metric."""
    facts = describe(name)
    if as_json:
        print_json(facts)
        return
    about, options = facts.pop("about", ""), facts.pop("options", [])
    if "needs" in facts:
        facts["needs"] = _needs(facts["needs"])
    for key, value in facts.items():
        if text := _text(value):
            output.print(f"{key.replace('_', ' ')}: {text}")
    if about:
        output.print(f"\n{about}\n", soft_wrap=True)
    if options:
        output.print(_table(options))


def _needs(needs: dict[str, Any]) -> list[str]:
    """In words, and only what a run must be able to give."""
    words = {
        "target": "unlabelled target images",
        "pixels": "--tune all",
        "inner_layers": "trainable stages in the backbone",
        "batch_norm": "batch norm in the backbone's trainable part",
        "validation": "held-out source images",
        "trainable_features": "a neck or a trainable backbone",
    }
    sources = [f"{needs['sources']} or more sources"] * (needs["sources"] > 1)
    return sources + [text for key, text in words.items() if needs[key]]


def _table(entries: Sequence[dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for key in entries[0]:
        table.add_column(
            key.replace("_", " "), no_wrap=key in ("name", "package"), overflow="fold", min_width=_WIDTHS.get(key)
        )
    for entry in entries:
        table.add_row(*map(_text, entry.values()))
    return table


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_text(v)})" if isinstance(v, dict) else f"{key}={_text(v)}" for key, v in value.items()
        )
    return ", ".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)
