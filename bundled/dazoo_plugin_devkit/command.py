"""`dazoo plugin`."""

import shlex

import click

from dazoo_core import DazooError
from dazoo_plugin_devkit.scaffold import KINDS, new_plugin


@click.group("plugin")
def plugin_command() -> None:
    """Start a plugin, or check one."""


@plugin_command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), default="method", show_default=True)
def new(name: str, kind: str) -> None:
    """Write ./dazoo-plugin-NAME: a working package with a README and a test."""
    folder = new_plugin(name, kind)
    click.echo(f"Wrote {folder}. Next:\n  pip install --no-deps -e {shlex.quote(f'./{folder}')}")
    click.echo(f"  dazoo plugin check {folder.name.removeprefix('dazoo-plugin-')}")


@plugin_command.command()
@click.argument("name")
def check(name: str) -> None:
    """Run the conformance checks on a method, backbone, data set or metric, or on all that a plugin offers."""
    from dazoo_plugin_devkit.testing import check_plugin

    failed = total = 0
    for verdict in check_plugin(name):
        total, failed = total + 1, failed + bool(verdict.problem)
        click.echo(f"{'FAIL' if verdict.problem else 'ok  '}  {verdict.kind} {verdict.name}: {verdict.check}")
        if verdict.problem:
            click.echo(f"      {verdict.problem}")
    if failed:
        raise DazooError(f"{failed} of {total} checks failed.")
    click.echo(f"All {total} checks passed.")
