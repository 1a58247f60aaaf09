"""Tables, charts and a page from a grid of runs. From Python, call `dazoo_plugin_report.api.report`."""

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("report", f"{__name__}.command:report_command", "Turn a grid into tables, charts and a page.")]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [ExtensionSpec("print_means", f"{__name__}.summary:print_means", "Print a grid's table of means")]
