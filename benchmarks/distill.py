"""A student against its teacher: accuracy on images that neither saw, size, speed and the time to train.

    python -m benchmarks.distill SOURCE TARGET OUT

`SOURCE` and `TARGET` are folders of class folders. The target's labels only score.
"""

import random
import time
from dataclasses import replace
from pathlib import Path

import click
import torch
from dazoo_plugin_adapt import adapt
from dazoo_plugin_models import distill
from dazoo_plugin_readers.given import as_domain

import dazoo_core
from dazoo_core import Dataset
from dazoo_core.config import height_width

SEEN = 0.6  # the share of the target that both models are made from
TIMED_IMAGES = 8


@torch.no_grad()
def seconds_per_image(run: Path) -> float:
    """The CPU time of the bare network, after a pass that warms it up."""
    model = dazoo_core.load(run)
    images = torch.rand(TIMED_IMAGES, 3, *height_width(model.size))
    model(images[:1])
    start = time.process_time()
    model(images)
    return (time.process_time() - start) / TIMED_IMAGES


@click.command()
@click.argument("source")
@click.argument("target")
@click.argument("out", type=click.Path(path_type=Path))
def main(source: str, target: str, out: Path) -> None:
    """Adapt and distill with default options, and compare the two models."""
    domain = as_domain(target)
    rows, count = random.Random(0).sample(range(len(domain)), len(domain)), int(SEEN * len(domain))
    seen, unseen = replace(domain.subset(rows[:count]), labels=None), domain.subset(rows[count:])
    adapt(source, seen, out=out / "teacher")
    start = time.process_time()
    report = distill(out / "teacher", seen, out / "student")
    click.echo(f"Distilled {report.megabytes} MB in {time.process_time() - start:.0f} s of CPU time.")
    for name in ("teacher", "student"):
        accuracy = dazoo_core.evaluate(out / name, Dataset("unseen", [unseen]))[unseen.name]["accuracy"]
        click.echo(f"{name}: {accuracy:.1f}% right, {1000 * seconds_per_image(out / name):.1f} ms an image")


if __name__ == "__main__":
    main()
