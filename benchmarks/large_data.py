"""Time and memory on long lists of images: `python -m benchmarks.large_data 10000 100000 600000`.

The images are distinct 32 px JPEGs in 345 classes, half in the source and half in the target. They are small, so
that what is measured is dazoo's own cost for each image. Each run is a new process, timed from its launch.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

CLASSES = 345
MARK = "first step"
HEAD: dict[str, object] = {"backbone": "digit-net", "size": 16, "tune": "head", "steps": 100}
RUNS: dict[str, dict[str, object]] = {
    "first": HEAD,
    "second": HEAD | {"seed": 1},
    "resnet50": {"backbone": "resnet50", "weights": "random"},
}
"""`resnet50` trains the whole backbone at 224 px with no room for decoded pixels, and stops at its first step."""

CHILD = """
import os, sys
import dazoo_core
from dazoo_core.builtins.source_only import SourceOnly

class Announcing(SourceOnly):
    needs = dazoo_core.Needs()

    def step(self, batch, ctx):
        if ctx.step == 0:
            print({mark!r}, file=sys.stderr, flush=True)
            if self.task.tune == "all":
                os._exit(0)
        return super().step(batch, ctx)

dazoo_core.train(method=Announcing, source="source", target="target", device="cpu", **{options!r})
"""


def write_data(root: Path, count: int) -> None:
    """Two list files and their images. A comment with its number makes each file's content distinct."""
    random, pictures = np.random.default_rng(0), []
    for _ in range(CLASSES):
        Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).resize((32, 32)).save(
            jpeg := io.BytesIO(), "JPEG"
        )
        pictures.append(jpeg.getvalue())
    for domain in ("source", "target"):
        for label in range(CLASSES):
            (root / domain / f"class_{label}").mkdir(parents=True)
        with (root / f"{domain}.txt").open("w") as listed:
            for number in range(count // 2):
                label = number % CLASSES
                path = f"{domain}/class_{label}/{domain}_{number:09}.jpg"
                comment = b"\xff\xfe\x00\x12" + f"{domain}{number:010}".encode()
                (root / path).write_bytes(pictures[label][:2] + comment + pictures[label][2:])
                print(path, label, file=listed)


def measure(folder: Path, run: str) -> str:
    """One row of the table. Times are wall clock, with the process's CPU time in brackets."""
    with tempfile.TemporaryDirectory(dir=folder) as out:
        code = CHILD.format(mark=MARK, options=RUNS[run] | {"data": str(folder / "data"), "out": out})
        environment = os.environ | {"DAZOO_CACHE": str(folder / "cache"), "DAZOO_CACHE_GB": "1.5"}
        started, seen, lines = time.monotonic(), dict[str, str](), []
        child = subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True, env=environment)
        assert child.stderr is not None
        for line in child.stderr:
            lines.append(line)
            moment = f"{time.monotonic() - started:.1f} ({sum(psutil.Process(child.pid).cpu_times()[:2]):.1f})"
            if MARK in line or " left" in line:
                seen.setdefault("progress", moment)
            if MARK in line:
                seen["training"] = moment
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if status:
            raise SystemExit("".join(lines))
        end = f"{time.monotonic() - started:.1f} ({usage.ru_utime + usage.ru_stime:.1f})"
    return f"{run} | {seen['progress']} | {seen['training']} | {end} | {usage.ru_maxrss * 1024 / 1e9:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="+", type=int)
    parser.add_argument("--runs", nargs="*", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="Keep the images and the cache in this folder, and use them again.")
    arguments = parser.parse_args()
    print(
        "| Images | Run | First progress, s | Training starts, s | Ends, s | Peak memory, GB |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(arguments.keep or scratch).absolute() / str(count)
            if not folder.exists():
                write_data(folder / "data", count)
            for run in arguments.runs:
                print(f"| {count:,} | {measure(folder, run)}", flush=True)


if __name__ == "__main__":
    main()
