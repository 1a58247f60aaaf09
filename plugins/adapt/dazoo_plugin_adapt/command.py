"""`dazoo adapt`."""

from typing import Any

import click

from dazoo_core.commands import config_options, given, output
from dazoo_plugin_adapt.config import AdaptConfig


@click.command("adapt")
@click.argument("labelled", nargs=-1)
@click.argument("unlabelled")
@config_options(AdaptConfig, skip=("labelled", "unlabelled"))
def adapt_command(**options: Any) -> None:
    """Make a model for the images in UNLABELLED, and say how far to trust it.

    LABELLED has a folder of images for each class. Several such folders are several sources.
    """
    config = AdaptConfig(**given(options))

    from dazoo_core.records import RunFolder
    from dazoo_plugin_adapt.outcome import PAGE_FILE
    from dazoo_plugin_adapt.pipeline import adapt

    outcome = adapt(config)
    for line in (
        outcome.choice,
        f"Predicted {sum(outcome.counts.values()):,} images: {RunFolder(config.out).predictions}",
        outcome.verdict,
        *(f"Warning: {warning}" for warning in outcome.warnings),
        *outcome.remarks,
        *(f"{name} agrees on {percent:.0f}% of the images." for name, percent in outcome.second_opinions.items()),
        outcome.next_step,
        f"The page: {config.out / PAGE_FILE}",
    ):
        output.print(line, soft_wrap=True)
