"""`dazoo report`."""

from typing import Any

import click

from dazoo_core.commands import config_options, given, output
from dazoo_core.progress import note
from dazoo_plugin_report.config import ReportConfig


@click.command("report")
@click.argument("grid", metavar="DIR")
@config_options(ReportConfig, skip=("grid",))
def report_command(**options: Any) -> None:
    """Print the tables of the grid in DIR, and write DIR/report.html. The grid may still be running."""
    config = ReportConfig(**given(options))

    from dazoo_plugin_report.api import report
    from dazoo_plugin_report.formats.terminal import print_report

    made = report(config)
    if config.tables != "none":
        print_report(made, output, details=config.tables == "all")
    for path in made.files:
        note(f"Wrote {path}")
