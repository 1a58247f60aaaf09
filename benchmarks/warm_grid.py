"""The CPU time of a head grid on a warm cache, here and in another installation, such as the last release.

    python -m benchmarks.warm_grid PACS --against ../released/.venv/bin/python --tasks photo:cartoon,cartoon:photo

Options that it does not know go to `dazoo bench`. The two take turns, so that a busy machine slows both.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The steps are given, since their default may differ between the two.
GRID = "--methods source-only,dann,mcc --backbones resnet18.tv_in1k --tune head --steps 500 --jobs 1 --device cpu"


def cpu_seconds(python: str, arguments: list[str], cache: Path) -> float:
    """The user and system time of one `dazoo bench` into a new folder."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as out:
        command = [python, "-P", "-m", "dazoo_core", "bench", *arguments, "--out", out]
        ended = subprocess.run(command, env=os.environ | {"DAZOO_CACHE": str(cache)}, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"{python} failed:\n{ended.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", help="A folder of domains.")
    parser.add_argument("--against", required=True, help="The Python of the other installation.")
    parser.add_argument("--rounds", type=int, default=3)
    given, more = parser.parse_known_args()
    arguments = [given.data, *GRID.split(), *more]
    pythons = {"here": sys.executable, "other": given.against}
    seconds: dict[str, list[float]] = {name: [] for name in pythons}
    with tempfile.TemporaryDirectory() as caches:
        for name, python in pythons.items():
            cpu_seconds(python, [*arguments, "--methods", "source-only", "--steps", "1"], Path(caches, name))
        for _ in range(given.rounds):
            for name, python in pythons.items():
                seconds[name].append(cpu_seconds(python, arguments, Path(caches, name)))
    for name, times in seconds.items():
        print(f"{name}: {', '.join(f'{time:.1f}' for time in times)} s of CPU time")
    print(f"here / other, by medians: {statistics.median(seconds['here']) / statistics.median(seconds['other']):.2f}")


if __name__ == "__main__":
    main()
