"""`dazoo adapt`."""

from typing import Any

import click

from dazoo_core.commands import config_options, given, output
from dazoo_plugin_adapt.config import AdaptConfig


@click.command("adapt")
@click.argument("labelled", nargs=-1, required=True)
@click.argument("unlabelled")
@config_options(AdaptConfig, skip=("labelled", "unlabelled"))
def adapt_command(**options: Any) -> None:
    """Make the best model for the images in UNLABELLED, with no label of theirs.

    LABELLED has a folder of images for each class. Several such folders are several sources.
    """
    config = AdaptConfig(**given(options))

    from dazoo_plugin_adapt.outcome import PAGE_FILE
    from dazoo_plugin_adapt.pipeline import adapt

    outcome = adapt(config)
    for line in (
        outcome.choice,
        f"Predicted {sum(outcome.counts.values()):,} images, with a mean confidence of {outcome.confidence:.0%}.",
        f"Predictions: {config.out / 'predictions.csv'}",
        f"What was tried, and what to label first: {config.out / PAGE_FILE}",
    ):
        output.print(line, soft_wrap=True)
