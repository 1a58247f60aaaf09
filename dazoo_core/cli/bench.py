"""`dazoo bench`."""

from typing import Any

import click

from dazoo_core.commands import config_options, given, output, parse_settings
from dazoo_core.config import GridConfig
from dazoo_core.errors import DazooError


@click.command("bench")
@click.argument("data")
@config_options(GridConfig, skip=("data", "options"))
@click.option("--set", "settings", multiple=True, metavar="METHOD.OPTION=VALUE", help="Set a method's option.")
@click.option("--dry-run", is_flag=True, help="List the cells and train nothing.")
def bench_command(settings: tuple[str, ...], dry_run: bool, **options: Any) -> None:
    """Cross methods with backbones, tasks and seeds. DATA is a folder of domains, a manifest or NAME:FOLDER."""
    config = GridConfig(**given(options), options=parse_settings(settings))

    from dazoo_core.grid.bench import bench
    from dazoo_core.grid.cells import grid_cells
    from dazoo_core.grid.summary import reasons, summary_tables

    if dry_run:
        for cell in (planned := grid_cells(config)):
            click.echo(
                f"{cell.method} {cell.backbone} {'+'.join(cell.source)}:{'+'.join(cell.target)} seed {cell.seed}"
            )
        click.echo(f"{len(planned)} cells")
        return
    cells = bench(config)
    for table in summary_tables(cells):
        output.print(table)
    for line in (*reasons(cells), f"Results are in {config.out / 'results.csv'}"):
        output.print(line, soft_wrap=True)
    if failed := sum(cell.status == "failed" for cell in cells):
        raise DazooError(f"{failed} of {len(cells)} cells failed. The same command tries them again.")
