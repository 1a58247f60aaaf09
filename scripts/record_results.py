"""Record finished grids in the table of results, and write docs/results.md from it.

python scripts/record_results.py runs/digits --study digits --hardware "one NVIDIA H100"
python scripts/record_results.py    # only writes the page
"""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import click
from dazoo_plugin_results.page import STUDIES, results_page
from dazoo_plugin_results.recording import grid_rows, record
from dazoo_plugin_results.table import read_rows

from dazoo_core import DazooError
from dazoo_core.files import write_text

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


@click.command(help=__doc__)
@click.argument("grids", nargs=-1, type=Path)
@click.option("--study", type=click.Choice(list(tomllib.loads(STUDIES.read_text("utf-8")))), help="From studies.toml.")
@click.option("--hardware", help="What the grids ran on.")
@click.option("--select", "rule", help="Choose checkpoints again by this rule, where its scores are stored.")
@click.option("--means-only", is_flag=True, help="Record only the means over tasks.")
def main(grids: Sequence[Path], study: str, hardware: str, rule: str | None, means_only: bool) -> None:
    if grids and not (study and hardware):
        raise click.UsageError("To record a grid, give --study and --hardware.")
    try:
        rows = [
            row for grid in grids for row in grid_rows(grid, study, hardware, rule) if row.is_mean or not means_only
        ]
    except DazooError as error:
        raise click.ClickException(str(error)) from error
    record(rows)
    write_text(PAGE, results_page(read_rows()))
    click.echo(f"Recorded {len(rows)} rows, and wrote {PAGE.name}.")


if __name__ == "__main__":
    main()
