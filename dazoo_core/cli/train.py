"""`dazoo train`."""

import os
from typing import Any

import click

import dazoo_core
from dazoo_core.commands import config_options, given, output, parse_settings
from dazoo_core.config import RunConfig
from dazoo_core.errors import unknown_name


@click.command("train")
@click.argument("data", required=False)
@config_options(RunConfig, skip=("data", "options"))
@click.option("--set", "settings", multiple=True, metavar="method.OPTION=VALUE", help="Set a method's option.")
def train_command(settings: tuple[str, ...], **options: Any) -> None:
    """Train one model. DATA is a folder of domains, a manifest or NAME:FOLDER.

    Without DATA, --source and --target are paths.
    """
    config = RunConfig(**given(options))
    owners = "method", config.method.partition(":")[0].lower(), config.method.lower()
    method_options: dict[str, Any] = {}
    for owner, table in parse_settings(settings).items():
        if owner not in owners:
            raise unknown_name("method in --set", owner, set(owners))
        method_options |= table
    result = dazoo_core.train(config, options=method_options)
    if os.environ.get("RANK", "0") != "0":
        return
    for domain, counts in result.counts.target.items():
        scores = ", ".join(f"{metric} {value:.1f}" for metric, value in result.scores.get(domain, {}).items())
        scored = f"{scores} on {counts.scored:,} images" if scores else f"{counts.images:,} images, no labels"
        copies = f", of which {counts.also_in_source:,} are also source images" if counts.also_in_source else ""
        output.print(f"{domain}: {scored}{copies}", soft_wrap=True)
    rule = "ORACLE, with target labels" if result.selection.oracle else result.selection.rule
    output.print(f"Step {result.selection.step:,}, chosen by: {rule}. Saved in {config.out}", soft_wrap=True)
