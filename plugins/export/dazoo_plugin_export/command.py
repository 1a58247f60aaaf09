"""`dazoo export`."""

import click

from dazoo_core.commands import output


@click.command("export")
@click.argument("run")
@click.option(
    "--format",
    type=click.Choice(["onnx", "torch"], case_sensitive=False),
    help="By default torch for a file that ends in .pt2 or .pt, otherwise onnx.",
)
@click.option("--out", required=True, metavar="FILE", help="The file to write.")
def export_command(run: str, format: str | None, out: str) -> None:
    """Export the model in RUN, with its class names and preprocessing, as one file that needs nothing of dazoo."""
    from dazoo_plugin_predict.model import load

    from dazoo_plugin_export.export import export

    difference = export(model := load(run), out, format)
    click.echo(f"Wrote {out}. On test inputs, its probabilities are within {difference:.0e} of the run's.")
    for found in model.preprocessing.ranges:
        output.print(f"Before it reads images like those of {found['domain']}: {found['steps']}", soft_wrap=True)
