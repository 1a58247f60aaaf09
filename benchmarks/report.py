"""Time `dazoo report` on 10,000 runs.

    python benchmarks/report.py [GRID] [--runs N]

The runs are copies of a real grid's under further seeds. With no GRID, a small one is trained on toy data first.
"""

import argparse
import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dazoo_core
from dazoo_core.records import GridFolder, RunFolder


def toy_grid(out: Path) -> Path:
    from dazoo_core.testing import toy_dataset

    options = {"backbones": "digit-net", "size": 16, "steps": 10, "tune": "head", "jobs": 1}
    dazoo_core.bench(data=toy_dataset(domains=4, classes=4), methods="source-only,dann,mcc", out=out, **options)
    return out


def multiply(grid: Path, out: Path, runs: int) -> None:
    cells = [cell for cell in dazoo_core.read_cells(grid) if cell.status == "done"]
    seeds = max(cell.key.seed for cell in cells) + 1
    for number, cell in zip(range(runs), itertools.cycle(cells)):
        key = cell.key.replace(seed=cell.key.seed + number // len(cells) * seeds)
        folder = RunFolder(GridFolder(out).place(key))
        folder.path.mkdir(parents=True)
        folder.result.write_text(cell.result.model_copy(update={"cell": key}).model_dump_json(indent=1))
        shutil.copy(RunFolder(cell.folder).confusion, folder.confusion)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch) / "large"
        multiply(arguments.grid or toy_grid(Path(scratch) / "toy"), large, arguments.runs)
        for options in [], ["--select", "oracle", "--choose", "method", "--format", "all"]:
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
            subprocess.run(
                [sys.executable, "-m", "dazoo_core", "report", large, *options], check=True, capture_output=True
            )
            wall, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{' '.join(['report', *options])}: {arguments.runs:,} runs, {wall:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
