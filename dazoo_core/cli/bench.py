"""`dazoo bench`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.filesize import decimal

from dazoo_core.commands import config_options, given, output, parse_settings
from dazoo_core.config import GridConfig
from dazoo_core.errors import DazooError
from dazoo_core.progress import duration

if TYPE_CHECKING:
    from dazoo_core.grid.dry_run import Estimate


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

    from dazoo_core.grid import dry_run as dry
    from dazoo_core.grid.bench import bench
    from dazoo_core.grid.cells import grid_cells
    from dazoo_core.grid.launcher import choose_launcher
    from dazoo_core.grid.study import load_study, run_study
    from dazoo_core.grid.summary import reasons, summary_tables
    from dazoo_core.run.workspace import Workspace

    workspace, command = Workspace(), {key: getattr(config, key) for key in options}
    if is_study:
        study = load_study(what, data=folders, weights_folder=weights_folder, workspace=workspace, **options)
        command = study.command
    out = command.get("out")
    if dry_run:
        choose_launcher(command.get("launcher", "local"), command.get("launcher_options"))
        planned = study.cells if is_study else grid_cells(config, workspace)
        click.echo("\n".join(_estimate_lines(dry.dry_run(planned, out, workspace))))
        return
    cells = run_study(study, workspace) if is_study else bench(config)
    for table in summary_tables(cells):
        output.print(table)
    for line in (*reasons(cells), f"Results are in {Path(out or '') / 'results.csv'}"):
        output.print(line, soft_wrap=True)
    if failed := sum(cell.status == "failed" for cell in cells):
        raise DazooError(f"{failed} of {len(cells)} cells failed. The same command tries them again.")


def _estimate_lines(estimate: "Estimate") -> Iterator[str]:
    rows = []
    for cell in estimate.cells:
        own = cell.columns
        method = f"{own['method']}:{own['variant']}".removesuffix(":default")
        cost = f"{duration(cell.seconds)}, {decimal(cell.bytes)}"
        state = {"to-run": cost, "done": "done", "not-applicable": f"not-applicable. {cell.reason}"}[cell.status]
        task = f"{own['sources']}:{own['target']}"
        rows.append(
            (own["dataset"], method, own["backbone"], f"tune {own['tune']}", task, f"seed {own['seed']}", state)
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    yield from ("  ".join([*map(str.ljust, row, widths), row[-1]]) for row in rows)
    counts = Counter(cell.status for cell in estimate.cells)
    yield (
        f"{len(rows):,} cells: {counts['to-run']:,} to run in {estimate.trainings:,} trainings, "
        f"{counts['done']:,} done, {counts['not-applicable']:,} not applicable."
    )
    if not counts["to-run"]:
        return
    basis = f", going by {estimate.timed_cells:,} finished cells" if estimate.timed_cells else ""
    filling = f", and {duration(estimate.cache_seconds)} for features not yet cached" if estimate.cache_seconds else ""
    yield f"Time: about {_long(estimate.seconds)} on {estimate.device}, one cell at a time{basis}{filling}."
    yield f"Disk: about {decimal(estimate.bytes)} of results, and up to {decimal(estimate.cache_bytes)} of cache."


def _long(seconds: float) -> str:
    return duration(seconds) if seconds < 3 * 86400 else f"{seconds / 86400:,.0f} days"
