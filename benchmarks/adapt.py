"""Measure `dazoo adapt`. The target's labels only score its predictions afterwards.

python benchmarks/adapt.py accuracy PACS --out runs/adapt    # accuracy, calibration and harm
python benchmarks/adapt.py time PACS/photo PACS/art_painting
python benchmarks/adapt.py memory
"""

import csv
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from dazoo_plugin_adapt import adapt
from dazoo_plugin_adapt.backbones import SMALL
from dazoo_plugin_readers.folders import image_files
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

import dazoo_core
import dazoo_core.data
import dazoo_core.grid
import dazoo_core.run
from dazoo_core import Backbone, Dataset, Domain, RunConfig
from dazoo_core.run import Workspace

CASES = ("pairs", "leave-one-out", "imbalanced", "missing", "fifty", "no-shift")
_BINS = 15


@click.group()
def main() -> None:
    """Measure `dazoo adapt`."""


def _some(domain: Domain, rows: Sequence[int] | NDArray[np.int64], name: str) -> Domain:
    assert domain.labels
    return Domain(name, [domain.paths[at] for at in rows], [domain.labels[at] for at in rows])


def _altered(target: Domain, case: str, random: np.random.Generator) -> NDArray[np.int64]:
    """The rows of a target that is imbalanced 20:1, lacks three classes of seven, or has 50 images."""
    labels = np.array(target.labels)
    members = [random.permutation(np.flatnonzero(labels == name)) for name in random.permutation(np.unique(labels))]
    if case == "imbalanced":
        shares = np.geomspace(1, 1 / 20, len(members))
        most = min(len(own) / share for own, share in zip(members, shares, strict=True))
        members = [own[: round(most * share)] for own, share in zip(members, shares, strict=True)]
    if case == "missing":
        members = members[len(members) * 3 // 7 :]
    rows = np.concatenate(members)
    return np.sort(random.choice(rows, 50, replace=False) if case == "fifty" else rows)


def _tasks(domains: Sequence[Domain], case: str) -> Iterator[Dataset]:
    """The sources, then the target."""
    random = np.random.default_rng(CASES.index(case))
    for target in domains:
        others = [domain for domain in domains if domain is not target]
        if case == "leave-one-out":
            yield Dataset(f"rest-{target.name}", [*others, target])
        elif case == "no-shift":
            one, other = np.array_split(random.permutation(len(target)), 2)
            yield Dataset(target.name, [_some(target, one, "one"), _some(target, other, "other")])
        else:
            for source in others:
                altered = _some(target, _altered(target, case, random), target.name)
                yield Dataset(f"{source.name}-{target.name}", [source, altered])


def _scores(run: Path, target: Domain) -> tuple[float, float]:
    """Accuracy in percent, and the expected calibration error over 15 equal bins."""
    labels = dict(zip(target.paths, target.labels or (), strict=True))
    with (run / "predictions.csv").open(newline="", encoding="utf-8") as file:
        rows = [(row["prediction"] == labels[row["path"]], float(row["confidence"])) for row in csv.DictReader(file)]
    right, confidence = np.array(rows).T
    gaps = np.bincount((confidence * _BINS).astype(int).clip(max=_BINS - 1), confidence - right)
    return 100 * right.mean(), np.abs(gaps).sum() / len(rows)


@main.command()
@click.argument("data")
@click.option("--out", type=Path, required=True, help="The runs' folder. The same command resumes.")
@click.option("--cases", default=",".join(CASES), show_default=True)
@click.option("--backbones", default=SMALL, show_default=True, help="Several, separated by commas, are joined.")
def accuracy(data: str, out: Path, cases: str, backbones: str) -> None:
    """Compare it with `source-only --tune head` on the same backbone."""
    domains, workspace = dazoo_core.load_dataset(data).domains, Workspace()
    for case in cases.split(","):
        tasks, found = list(_tasks(domains, case)), defaultdict(list)
        with dazoo_core.quiet():
            for task in tasks:
                *sources, target = task.domains
                outcome = adapt(sources, target, out=out / case / task.name, backbones=backbones, workspace=workspace)
                found["adapt"].append(_scores(out / case / task.name, target))
                for weights in (out / case / task.name).glob("**/*.safetensors"):  # 180 MB a task
                    weights.unlink()
            shared: dict[str, Any] = {"out": out, "backbone": outcome.backbone, "tune": "head"}
            names = [tuple(domain.name for domain in task.domains) for task in tasks]
            runs = [
                RunConfig(data=t, source=n[:-1], target=n[-1:], **shared) for t, n in zip(tasks, names, strict=True)
            ]
            cells = dazoo_core.grid.run_cells(runs, out / case / "source-only", 1, workspace)
        found["source-only"] = [_scores(cell.folder, task.domains[-1]) for cell, task in zip(cells, tasks, strict=True)]
        for task, own, base in zip(tasks, *found.values(), strict=True):
            click.echo(f"  {task.name:28}{own[0]:6.1f} against {base[0]:5.1f}")
        for name, scores in found.items():
            percent, error = map(statistics.fmean, zip(*scores, strict=True))
            click.echo(f"{case}, {name}: accuracy {percent:.2f}, calibration error {error:.3f}")


def _timed(*arguments: str | Path, cache: Path) -> tuple[float, float]:
    """A command's seconds on the clock and on the CPU."""
    before, command = os.times(), [sys.executable, "-m", "dazoo_core", "adapt", *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"DAZOO_CACHE": str(cache)})
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


@main.command("time")
@click.argument("labelled", type=Path)
@click.argument("unlabelled", type=Path)
def time_command(labelled: Path, unlabelled: Path) -> None:
    """Time the command with an empty and a warm cache, beside the bare forward pass over as many images."""
    count = sum(len(image_files(folder)) for folder in (labelled, unlabelled))
    network = dazoo_core.run.build_backbone(SMALL).network.eval()
    with torch.inference_mode():
        network(images := torch.rand(16, 3, 224, 224))
        started, batches = (time.monotonic(), time.process_time()), min(count // len(images), 12)
        for _ in range(batches):
            network(images)
    scale = count / (batches * len(images))
    bare = scale * (time.monotonic() - started[0]), scale * (time.process_time() - started[1])
    click.echo(f"Bare forward pass of {count:,} images: {bare[0]:.1f} s, {bare[1]:.1f} s of CPU")
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("Empty", "Warm"):
            clock, cpu = _timed(labelled, unlabelled, "--out", Path(scratch, name), cache=Path(scratch, "cache"))
            click.echo(
                f"{name} cache: {clock:.1f} s ({clock / bare[0]:.2f}x), {cpu:.1f} s of CPU ({cpu / bare[1]:.2f}x)"
            )


class _Drawn(nn.Module):
    """Stands in for a backbone: 384 features from an image's class, domain and noise, which its pixels spell out."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.means, self.noise = nn.Embedding(classes, 384), nn.Linear(189, 384)
        self.shifts = nn.Embedding(2 * classes + 2, 384)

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
        percent, error = _scores(Path(scratch, "run"), target)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    click.echo(f"{outcome.choice} Accuracy {percent:.1f}, calibration error {error:.3f}.")
    click.echo(f"Peak memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()
