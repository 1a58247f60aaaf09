"""`dazoo info`."""

from typing import Any

import click

from dazoo_core.commands import output, print_json
from dazoo_plugin_info.facts import describe
from dazoo_plugin_info.tables import as_text, text_table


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
        if text := as_text(value):
            output.print(f"{key.replace('_', ' ')}: {text}")
    if about:
        output.print(f"\n{about}\n", soft_wrap=True)
    if options:
        output.print(text_table(options))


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
