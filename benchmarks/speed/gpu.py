"""`python -m benchmarks.speed.gpu --baseline plain_dann.py`: one short run that needs no data and no weights."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image

from .fine_tuning import baseline_step
from .harness import Bench, Row, compared, print_rows
from .steppers import dazoo_step

_BACKBONES = "resnet50.tv_in1k,convnext_tiny.fb_in22k,vit_base_patch16_224.augreg_in21k"
_FEEDING_CORES, _ROUNDS = 4, 3


def _write_images(folder: Path, count: int, seed: int) -> Path:
    random = np.random.default_rng(seed)
    for number in range(count):
        (own := folder / f"class-{number % 8}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(28, 28, 3), dtype=np.uint8)).resize((227, 227)).save(
            own / f"{number}.jpg"
        )
    return folder


def _rows(bench: Bench, backbones: list[str], size: int, steps: int) -> Iterator[Row]:
    checked = bench.python("-m", "pytest", "-q", "-m", "gpu")
    yield Row("GPU tests", checked.printed.splitlines()[-1])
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
@click.option("--baseline", type=click.Path(exists=True, path_type=Path), required=True, help="plain_dann.py.")
@click.option("--backbones", default=_BACKBONES, show_default=True)
@click.option("--size", default=224, show_default=True)
@click.option("--steps", default=30, show_default=True, help="Timed steps in each round.")
def main(baseline: Path, backbones: str, size: int, steps: int) -> None:
    """Run the GPU tests, then time a DANN step with four CPU cores feeding the device."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:_FEEDING_CORES])
    click.echo(f"On {torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU: there is no GPU'}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        print_rows(_rows(Bench(Path(scratch, "data"), baseline, Path(scratch)), backbones.split(","), size, steps))


if __name__ == "__main__":
    main()
