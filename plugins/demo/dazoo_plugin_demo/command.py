"""`dazoo demo`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

import dazoo_core
import dazoo_core.grid
from dazoo_core.progress import note

METHODS = ("source-only", "dann", "cdan", "mcc")
# The usual discriminator and weight suit a pre-trained network. Against this small one, which starts from scratch, they
# align the domains before it knows the digits, and may match the wrong ones.
ADVERSARIAL_OPTIONS = {"discriminator": 256, "weight": 0.3}


def demo(out: str | Path, steps: int = 400, seeds: Sequence[int] = (0,)) -> "list[dazoo_core.Cell]":
    """Adapt from white-on-black digits to coloured ones with each installed method of `METHODS`."""
    installed = {method["name"] for method in dazoo_core.available("methods")}
    methods = [name for name in METHODS if name in installed]
    if missing := [name for name in METHODS if name not in installed]:
        note(f"Not installed, so left out: {', '.join(missing)}. Each is in dazoo-plugin-NAME.")
    return dazoo_core.bench(
        data="demo-digits:",
        methods=methods,
        backbones="digit-net",
        tasks="ink:neon",
        size=16,
        steps=steps,
        seeds=seeds,
        options={name: ADVERSARIAL_OPTIONS for name in ("dann", "cdan") if name in methods},
        out=out,
    )


@click.command("demo")
@click.option("--out", metavar="FOLDER", help="Keep the runs in this folder.")
def demo_command(out: str | None) -> None:
    """Train on white-on-black handwritten digits, and adapt to unlabelled coloured ones."""
    with tempfile.TemporaryDirectory() as scratch:
        cells = demo(out or scratch)
    dazoo_core.grid.print_summary(cells)
    for cell in cells:
        if cell.status == "failed":
            raise dazoo_core.DazooError(f"{cell.key.method} failed. {cell.reason}")
