"""`python -m benchmarks.speed PACS --baseline plain_dann.py`."""

import tempfile
from pathlib import Path

import click

from . import commands, fine_tuning, frozen
from .harness import Bench, print_rows

PARTS = {
    part.__name__: part
    for part in (
        fine_tuning.steps,
        fine_tuning.tuning,
        fine_tuning.accuracy,
        frozen.passes,
        frozen.grid,
        commands.commands,
        commands.methods,
    )
}


@click.command()
@click.argument("pacs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--baseline", type=click.Path(exists=True, path_type=Path), required=True, help="plain_dann.py.")
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Run just this part.")
def main(pacs: Path, baseline: Path, only: tuple[str, ...]) -> None:
    """Time dazoo beside its baselines on the CPU, and print a Markdown table. Needs skada[deep]."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(pacs, baseline, Path(scratch))
        print_rows(row for name in only or PARTS for row in PARTS[name](bench))


if __name__ == "__main__":
    main()
