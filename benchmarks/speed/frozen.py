"""Parts that time work with a frozen trunk."""

import statistics
from collections.abc import Iterator
from csv import DictReader

import dazoo_core

from .bare_grid import bare_grid
from .harness import RESNET, Bench, Row, compared, with_peak_memory
from .passes import bare_forward, fill_cache, large_jpeg

METHODS = ["source-only", "dann", "cdan", "afn", "mdd", "mcc"]
_GRID = "--methods", ",".join(METHODS), "--backbones", RESNET, "--tasks", "pairs", "--tune", "head"


def passes(bench: Bench) -> Iterator[Row]:
    """Filling a cache, a grid from an empty one, and `predict`, against the bare forward pass."""
    images = sum(map(len, dazoo_core.load_dataset(bench.data).domains))

    def against_bare(work: str, seconds: float) -> Row:  # measured anew each time: a machine's speed drifts
        bare = images * bench.call(bare_forward, backbone=RESNET, size=224).figures
        return compared(work, seconds, "bare forward pass", bare)

    filled = bench.call(fill_cache, data=bench.data, backbone=RESNET, cache="filled")
    yield against_bare(f"Filling the cache, {images:,} images", filled.figures)
    cold, peak = with_peak_memory(lambda: bench.dazoo("bench", bench.data, *_GRID, "--out", bench.scratch / "cold"))
    yield against_bare("Grid of 72 cells from an empty cache", cold.seconds)
    yield Row("the same, peak memory of all its processes", f"{peak:.2f} GB")
    run = bench.scratch / "predictor"
    task = "--source", "photo", "--target", "cartoon", "--backbone", RESNET, "--tune", "head"
    bench.dazoo("train", bench.data, *task, "--out", run)
    predicted = bench.dazoo("predict", run, bench.data, "--out", bench.scratch / "all.csv", cache="none")
    yield against_bare(f"`dazoo predict`, {images:,} images", predicted.seconds)
    jpeg = bench.call(large_jpeg, folder=bench.scratch).figures
    yield compared("12-megapixel JPEG", 1000 * jpeg["dazoo"], "Pillow's open and resize", 1000 * jpeg["pillow"], "ms")


def grid(bench: Bench) -> Iterator[Row]:
    """A warm grid of 6 methods x 12 pairs x 3 seeds against a bare loop."""
    bare = bench.call(bare_grid, data=bench.data, backbone=RESNET, methods=METHODS, seeds=3).figures
    ours = bench.dazoo("bench", bench.data, *_GRID, "--seeds", "0,1,2", "--out", bench.scratch / "warm")
    yield compared("Warm head grid, 216 cells", ours.seconds, "bare loop", bare["seconds"])
    with (bench.scratch / "warm" / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        mean = statistics.mean(float(row["value"]) for row in DictReader(file) if row["metric"] == "accuracy")
    yield Row("the same, mean accuracy", f"{mean:.1f}", f"bare loop, {statistics.mean(bare['accuracy'].values()):.1f}")
