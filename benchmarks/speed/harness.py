"""Running one contestant at a time, and what a part of the benchmark is given and returns."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

RESNET = "resnet18.tv_in1k"

BASELINE = Path(__file__).parents[1] / "plain_dann.py"

# Another installation's Python must find its own dazoo, and then these benchmarks.
_CALL = f"""
import dazoo_core, json, pkgutil, sys
sys.path.insert(0, {str(BASELINE.parents[1])!r})
print(json.dumps(pkgutil.resolve_name(sys.argv[1])(**json.loads(sys.argv[2]))))
"""


class Row(NamedTuple):
    """One line of the table. `ratio` is how many times better dazoo is."""

    work: str
    ours: str
    against: str = ""
    ratio: float | None = None


def compared(work: str, ours: float, name: str, theirs: float, unit: str = "s") -> Row:
    """A row for two costs."""
    return Row(work, f"{ours:.3g} {unit}", f"{name}, {theirs:.3g} {unit}", theirs / ours)


def print_rows(rows: Iterable[Row]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print("| Work | dazoo | Against | Ratio |\n|---|---|---|---|")
    for *texts, ratio in rows:
        print(f"| {' | '.join(texts)} | {f'{ratio:.2f}x' if ratio else ''} |", flush=True)


def with_peak_memory(work: Callable[[], "Finished"]) -> tuple["Finished", float]:
    """Also the most gigabytes that all its processes held together, looking once a second."""
    done = threading.Event()

    def watch() -> int:
        peak = 0
        while not done.wait(1):
            with suppress(psutil.Error):
                peak = max(peak, sum(own.memory_full_info().pss for own in psutil.Process().children(recursive=True)))
        return peak

    with ThreadPoolExecutor(1) as pool:
        peak = pool.submit(watch)
        try:
            finished = work()
        finally:
            done.set()
    return finished, peak.result() / 1e9


class Finished(NamedTuple):
    """What a process cost, and printed."""

    seconds: float
    gigabytes: float
    """The peak resident memory of its largest process."""
    printed: str

    @property
    def figures(self) -> Any:
        """Its last line, as JSON."""
        return json.loads(self.printed.splitlines()[-1])


@dataclass(frozen=True)
class Bench:
    """The data, a folder to work in, and perhaps a Python that has release 0.1.0."""

    data: Path
    scratch: Path
    released: Path | None = None

    def python(self, *arguments: object, cache: str = "warm", released: bool = False) -> Finished:
        """Run Python to its end. A new `cache` name is an empty cache."""
        command = [str(self.released if released else sys.executable), "-P", *map(str, arguments)]
        environment = os.environ | {"DAZOO_CACHE": str(self.scratch / f"cache-{cache}"), "DAZOO_TUNE_PROCESS": "1"}
        with (self.scratch / "out").open("w+") as out, (self.scratch / "err").open("w+") as err:
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, env=environment, stdout=out, stderr=err).pid, 0)
            seconds = time.perf_counter() - started
            out.seek(0), err.seek(0)
            if status:
                sys.exit(f"{' '.join(command)} failed:\n{err.read()}")
            return Finished(seconds, usage.ru_maxrss * 1024 / 1e9, out.read())

    def dazoo(self, *arguments: object, cache: str = "warm", released: bool = False) -> Finished:
        """Run a whole command."""
        return self.python("-m", "dazoo_core", *arguments, cache=cache, released=released)

    def call(
        self, function: Callable[..., Any], cache: Any = "warm", released: Any = False, **arguments: Any
    ) -> Finished:
        """Call a function in a new process. Its result is `figures`."""
        name = f"{function.__module__}:{function.__name__}"
        return self.python("-c", _CALL, name, json.dumps(arguments, default=str), cache=cache, released=released)
