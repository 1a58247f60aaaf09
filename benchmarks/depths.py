"""`python -m benchmarks.depths PACS`: the same grey pictures in seven storages, and one accuracy for each."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

import dazoo_core
from dazoo_core.run import Workspace

_SOURCE, _TARGET = "photo", "art_painting"


def _kelvin(grey: NDArray[Any]) -> NDArray[Any]:
    values = (270 + grey / 5).astype(np.float32)
    values[0, 0] = np.nan
    return values


STORAGES: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "8 bits": lambda grey: grey,
    "8 bits in 16": lambda grey: grey.astype(np.uint16),
    "10 bits in 16": lambda grey: (grey * (1023 / 255)).round().astype(np.uint16),
    "12 bits in 16": lambda grey: (grey * (4095 / 255)).round().astype(np.uint16),
    "floats, 0 to 1": lambda grey: (grey / 255).astype(np.float32),
    "floats, 0 to 1.02": lambda grey: (grey / 250).astype(np.float32),
    "floats, 270 to 321, with a NaN": _kelvin,
}


@click.command()
@click.argument("pacs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--each", default=30, show_default=True, help="Images of each class in each domain.")
def main(pacs: Path, each: int) -> None:
    """Train a head on ResNet-18 at 112 px, from photos to paintings."""
    classes = [folder for domain in (_SOURCE, _TARGET) for folder in (pacs / domain).glob("*/")]
    greys = {
        file: np.asarray(Image.open(file).convert("L")) for one in classes for file in sorted(one.iterdir())[:each]
    }
    workspace = Workspace()
    options: dict[str, Any] = {"backbone": "resnet18.tv_in1k", "size": 112, "tune": "head", "holdout": 0}
    with tempfile.TemporaryDirectory() as scratch, dazoo_core.quiet():
        os.environ["DAZOO_CACHE"] = str(Path(scratch, "cache"))
        for number, (name, convert) in enumerate(STORAGES.items()):
            data, out = Path(scratch, f"data-{number}"), Path(scratch, f"run-{number}")
            for file, grey in greys.items():
                (path := data / file.relative_to(pacs).with_suffix(".tif")).parent.mkdir(parents=True, exist_ok=True)
                tifffile.imwrite(path, convert(grey))
            result = dazoo_core.train(
                data=data, source=_SOURCE, target=_TARGET, out=out, workspace=workspace, **options
            )
            click.echo(f"{name}: {result.scores[_TARGET]['accuracy']:.1f}")


if __name__ == "__main__":
    main()
