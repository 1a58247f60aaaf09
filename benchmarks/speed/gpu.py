"""`python -m benchmarks.speed.gpu --released PYTHON`: one short run that needs no data and no weights."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image

from .fill import fill_rate
from .fine_tuning import baseline_step
from .harness import Bench, Row, compared, print_rows
from .steppers import dazoo_step

_BACKBONES = "resnet50.tv_in1k,convnext_tiny.fb_in22k,vit_base_patch16_224.augreg_in21k"
_FROZEN = {
    "DINOv2-S": "vit_small_patch14_dinov2",
    "SigLIP-B": "vit_base_patch16_siglip_224",
    "ConvNeXt-T": "convnext_tiny",
    "ResNet-50": "resnet50",
}
_FEEDING_CORES, _ROUNDS = 4, 3


def _write_images(folder: Path, count: int, seed: int) -> Path:
    random = np.random.default_rng(seed)
    for number in range(count):
        (own := folder / f"class-{number % 8}").mkdir(parents=True, exist_ok=True)
        # Each has its own colour, since bf16 is used only on images that differ by more than its rounding.
        pixels = random.integers(128, size=(28, 28, 3), dtype=np.uint8) + random.integers(128, size=3, dtype=np.uint8)
        Image.fromarray(pixels).resize((227, 227)).save(own / f"{number}.jpg")
    return folder


def _frozen_rows(bench: Bench, count: int) -> Iterator[Row]:
    folders = {
        "folder": _write_images(bench.data / "many", count, 2),
        "warm_up": _write_images(bench.data / "few", count // 64, 3),
    }
    for name, backbone in _FROZEN.items():
        ours, *theirs = (
            bench.call(fill_rate, f"{name}-{released}", released, backbone=f"{backbone}@random", **folders).figures
            for released in (False, True)[: 1 + bool(bench.released)]
        )
        against, ratio = (f"0.1.0, {theirs[0]:,.0f} images/s", ours / theirs[0]) if theirs else ("", None)
        yield Row(f"Filling a cache, {name}, {count:,} images", f"{ours:,.0f} images/s", against, ratio)


def _rows(bench: Bench, images: int, backbones: list[str], size: int, steps: int) -> Iterator[Row]:
    yield from _frozen_rows(bench, images)
    if not steps:
        return
    checked = bench.python("-m", "pytest", "-q", "-m", "gpu")
    yield Row("GPU tests", checked.printed.splitlines()[-1])
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:_FEEDING_CORES])
    count = 32 * (steps + 4)  # the baseline's loaders restart after each epoch
    pair = _write_images(bench.data / "source", count, 0), _write_images(bench.data / "target", count, 1)
    for backbone in backbones:
        theirs = baseline_step(bench, pair, backbone, size, steps, "--random-weights").figures["seconds_per_step"]
        task = {"data": bench.data, "source": "source", "target": "target", "backbone": backbone, "size": size}
        for compiled in (False, True):
            ours = bench.call(
                dazoo_step, rounds=_ROUNDS, steps=steps, weights="random", compile=compiled, **task
            ).figures
            work = f"Step, {backbone}{', `--compile`' * compiled}"
            yield compared(work, 1000 * ours["trainer"], "baseline", 1000 * theirs, "ms")
            yield compared("the same", 1000 * ours["trainer"], "bare step", 1000 * ours["bare"], "ms")
            yield Row(f"the same, waits for the device in {_ROUNDS * steps} steps", str(ours["waits"]))


@click.command()
@click.option("--released", type=click.Path(exists=True, path_type=Path), help="A Python that has dazoo 0.1.0.")
@click.option("--images", default=16_384, show_default=True, help="How many go through each frozen backbone.")
@click.option("--backbones", default=_BACKBONES, show_default=True)
@click.option("--size", default=224, show_default=True)
@click.option(
    "--steps", default=30, show_default=True, help="Timed steps in each round. 0 times only the frozen passes."
)
def main(released: Path | None, images: int, backbones: str, size: int, steps: int) -> None:
    """Time the frozen passes, run the GPU tests, and time a DANN step with four CPU cores feeding the device."""
    click.echo(f"On {torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU: there is no GPU'}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch, "data"), Path(scratch), released)
        print_rows(_rows(bench, images, backbones.split(","), size, steps))


if __name__ == "__main__":
    main()
