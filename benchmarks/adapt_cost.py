"""Measure the time and the memory of `dazoo adapt`.

python -m benchmarks.adapt_cost time LABELLED UNLABELLED
python -m benchmarks.adapt_cost memory
"""

import csv
import itertools
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import torch
from dazoo_plugin_adapt import adapt
from PIL import Image
from torch import Tensor, nn

from dazoo_core import Backbone, Domain, load, predict

WIDTH = 1152  # that of the default backbones together


@click.group(help=__doc__)
def main() -> None:
    pass


def _seconds(*arguments: str | Path, cache: Path) -> float:
    before, command = os.times(), [sys.executable, "-m", "dazoo_core", "adapt", *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"DAZOO_CACHE": str(cache)})
    return os.times().elapsed - before.elapsed


@main.command("time")
@click.argument("labelled", type=Path)
@click.argument("unlabelled", type=Path)
def time_command(labelled: Path, unlabelled: Path) -> None:
    """Time the command with an empty cache, with a warm one, and for a round of labels from the folders' names."""
    with tempfile.TemporaryDirectory() as scratch:
        cache, labels = Path(scratch, "cache"), Path(scratch, "labels.csv")
        for name in ("Empty", "Warm"):
            click.echo(
                f"{name} cache: {_seconds(labelled, unlabelled, '--out', Path(scratch, name), cache=cache):.1f} s"
            )
        with Path(scratch, "Warm", "to-label.csv").open(newline="") as asked, labels.open("w", newline="") as filled:
            rows = [(row["path"], Path(row["path"]).parent.name) for row in csv.DictReader(asked)]
            csv.writer(filled).writerows([("path", "label"), *rows])
        seconds = _seconds(labelled, unlabelled, "--out", Path(scratch, "Warm"), "--labels", labels, cache=cache)
        click.echo(f"A round with {len(rows)} labels: {seconds:.1f} s")


class _Drawn(nn.Module):
    """Stands in for a backbone: features from an image's class, domain and noise, which its pixels spell out."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.means, self.noise = nn.Embedding(classes, WIDTH), nn.Linear(189, WIDTH)
        self.shifts = nn.Embedding(2 * classes + 2, WIDTH)

    def forward(self, images: Tensor) -> Tensor:
        high, low, domain = (255 * images[:, :, 0, 0]).round().long().T
        label, domain = (256 * high + low) % len(self.means.weight), domain % 2
        shift = self.shifts(domain) + 0.7 * self.shifts(2 + 2 * label + domain)
        return self.means(label) + shift + 10 * self.noise(images.flatten(2)[:, :, 1:].flatten(1) - 0.5)


def _drawn_domain(number: int, count: int, classes: int) -> Domain:
    pixels = np.random.default_rng(number).integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    labels = np.arange(count) % classes
    pixels[:, 0, 0] = np.stack([labels // 256, labels % 256, np.full(count, number)], axis=1)
    paths, names = [f"{number}/{at}" for at in range(count)], [f"class{label}" for label in labels]
    return Domain(f"domain{number}", paths, names, reader=lambda at: Image.fromarray(pixels[at]))


@main.command()
@click.option("--images", default=200_000, show_default=True)
@click.option("--classes", default=345, show_default=True)
def memory(images: int, classes: int) -> None:
    """The peak memory of a whole adaptation on synthetic features, from 100 labelled images of each class."""
    torch.manual_seed(0)
    backbone = Backbone("drawn", _Drawn(classes), 8, (0.0,) * 3, (1.0,) * 3)
    source, target = itertools.starmap(_drawn_domain, [(0, 100 * classes, classes), (1, images, classes)])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DAZOO_CACHE"] = str(Path(scratch, "cache"))
        outcome = adapt(source, target, out=Path(scratch, "run"), backbones=backbone)
        usage, some = resource.getrusage(resource.RUSAGE_SELF), target.subset(range(min(images, 5000)))
        answers = [row.prediction for row in predict(load(Path(scratch, "run"), backbone=backbone), some)]
    percent = 100 * np.mean(np.array(answers) == np.array(some.labels))
    click.echo(f"{outcome.choice} Accuracy {percent:.1f}.")
    click.echo(f"Peak memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()
