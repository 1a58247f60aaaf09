"""`python -m benchmarks.speed PACS --released PYTHON`."""

import tempfile
from pathlib import Path

import click

from . import commands, fine_tuning, frozen, targets
from .harness import Bench, print_rows

SHORT = (targets.frozen, targets.adapt, targets.gains)
PARTS = {
    part.__name__: part
    for part in (
        *SHORT,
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
@click.option("--released", type=click.Path(exists=True, path_type=Path), help="A Python that has dazoo 0.1.0.")
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Run this part, and not the short ones.")
def main(pacs: Path, released: Path | None, only: tuple[str, ...]) -> None:
    """Time dazoo beside its baselines on the CPU, and print a Markdown table. The part `steps` needs skada[deep]."""
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(pacs, Path(scratch), released)
        print_rows(row for part in [PARTS[name] for name in only] or SHORT for row in part(bench))


if __name__ == "__main__":
    main()
