"""`dazoo list`."""

import click
from rich.console import Console

from dazoo_core.commands import output, print_json
from dazoo_core.plugins.registry import registry
from dazoo_plugin_info.catalogue import LISTS, available, not_installed
from dazoo_plugin_info.directory import clashes
from dazoo_plugin_info.tables import text_table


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
        table = text_table([{k: v for k, v in entry.items() if k not in hidden} for entry in found])
        (output if output.is_terminal else Console(width=1000, markup=False, highlight=False, emoji=False)).print(table)
    else:
        output.print(f"No {kind} are installed.")
    for package, names in not_installed("methods").items() if kind == "methods" and not as_json else ():
        click.echo(f"Not installed: {', '.join(names)} ({package})", err=True)
    for plugin in registry().plugins:
        if plugin.error:
            click.echo(f"The plugin {plugin.distribution} was left out: {plugin.error}", err=True)
        for clash in clashes(plugin):
            click.echo(f"In {plugin.distribution}, {clash}. Uninstall one of them.", err=True)
