"""`dazoo bench`."""

from pathlib import Path
from typing import Any

import click

from dazoo_core.commands import config_options, given, output, parse_settings
from dazoo_core.config import GridConfig
from dazoo_core.errors import DazooError, printable
from dazoo_core.plugins.extensions import extension


@click.command("bench")
@click.argument("what", metavar="DATA|STUDY.toml")
@click.option("--out", metavar="OUT", help=GridConfig.model_fields["out"].description)
@config_options(GridConfig, skip=("data", "out", "options", "variants", "sweep"))
@click.option("--set", "settings", multiple=True, metavar="METHOD.OPTION=VALUE", help="Set a method's option.")
@click.option("--sweep", "sweeps", multiple=True, metavar="METHOD.OPTION=A,B", help="Run a variant for each value.")
@click.option("--data", "folders", multiple=True, metavar="NAME:FOLDER", help="Where a study's data set is.")
@click.option("--weights-folder", metavar="FOLDER", help="Where a study's weight files are. By default, beside it.")
@click.option("--dry-run", is_flag=True, help="List the cells, estimate time and disk, and train nothing.")
def bench_command(
    what: str,
    settings: tuple[str, ...],
    sweeps: tuple[str, ...],
    folders: tuple[str, ...],
    weights_folder: str | None,
    dry_run: bool,
    **options: Any,
) -> None:
    """Cross methods with backbones, tasks and seeds.

    DATA is a folder of domains, a manifest or NAME:FOLDER. A study file holds the same options, and those given
    here override it.
    """
    options = given(options | {"options": parse_settings(settings) or None, "sweep": parse_settings(sweeps) or None})
    is_study = what.lower().endswith(".toml") and not Path(what).is_dir()
    if not is_study and (folders or weights_folder):
        raise DazooError("--data and --weights-folder place a study's files. Drop them, or give a .toml file.")
    if not (is_study or dry_run or "out" in options):
        raise click.UsageError("Missing option '--out'.")
    config = GridConfig(**{"out": Path(), **options}, data=what)

    from dazoo_core.grid.bench import bench
    from dazoo_core.grid.summary import print_summary
    from dazoo_core.records import GridFolder

    files = {"data": folders, "weights_folder": weights_folder}
    if dry_run:
        click.echo(printable(extension("dry_run_text")(what, options, files if is_study else None)))
        return
    cells = extension("bench_study")(what, **files, **options) if is_study else bench(config)
    grid, shown = (
        GridFolder(cells[0].folder.parents[1] if is_study else config.out),
        {(cell.key.dataset, cell.key.setting, cell.key.tune) for cell in cells},
    )
    print_summary([cell for cell in grid.cells() if (cell.key.dataset, cell.key.setting, cell.key.tune) in shown])
    output.print(f"Results are in {grid.results}", soft_wrap=True)
    if failed := sum(cell.status == "failed" for cell in cells):
        raise DazooError(f"{failed} of {len(cells)} cells failed. The same command tries them again.")
