"""Kill runs and grids with SIGKILL at random moments, and check that nothing is lost. Linux only.

    python -m benchmarks.faults [--kills 30] [--seed 0]

After each kill, every file that has its final name must be whole, every finished cell must be as it was, and no
process may remain. The same command then goes on, and must end with the bytes of a command that was never killed.
"""

import argparse
import csv
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import safetensors.numpy

from dazoo_core.cli import main as dazoo
from dazoo_core.testing import toy_dataset, write_folders

COMMANDS = {
    "run": "train --source red --target green --backbone digit-net --steps 60",
    "grid": "bench --methods source-only --seeds 0,1,2 --backbones digit-net --tune 1 --steps 20 --jobs 2",
}
SHARED = "--size 16 --batch 8 --threads 1 --device cpu --checkpoint-seconds 0"
MOMENTS = ("any moment", "a write to --out", "a write to the cache")
PATIENCE = 300


@dataclass(frozen=True)
class Trial:
    """One command, with its own output folder and cache."""

    arguments: list[str]
    folder: Path

    def start(self) -> multiprocessing.process.BaseProcess:
        """In its own session, from a server that has imported torch, so that no kill is spent on an import."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["dazoo_core.grid.bench", "dazoo_core.run.train", "torch._dynamo"])
        self.folder.mkdir(exist_ok=True)
        process = context.Process(target=self.run)
        process.start()
        return process

    def run(self) -> None:
        os.setsid()
        os.environ["DAZOO_CACHE"] = str(self.folder / "cache")
        for descriptor in (1, 2):
            os.dup2(os.open(self.folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        dazoo([*self.arguments, "--out", str(self.folder / "out")])

    def finish(self) -> None:
        process = self.start()
        process.join(PATIENCE)
        require(process.exitcode == 0, f"The command failed or hangs:\n{(self.folder / 'log').read_text()}")

    def scratch_files(self, part: str) -> set[Path]:
        return set((self.folder / part).rglob(".*.partial"))

    def finished_cells(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in (self.folder / "out").rglob("result.json")}

    def outcome(self) -> dict[str, object]:
        """The weights, the predictions, and the table without its times."""
        out, found = self.folder / "out", dict[str, object]()
        for path in out.rglob("model.safetensors"):
            weights = {key: array.tobytes() for key, array in safetensors.numpy.load_file(path).items()}
            found[str(path.relative_to(out))] = weights, path.with_name("predictions.csv").read_bytes()
        for path in out.glob("results.csv"):
            found[path.name] = [row | {"seconds": ""} for row in csv.DictReader(path.read_text().splitlines())]
        return found


def require(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(f"FAILED. {problem}")


def check_whole(folder: Path) -> int:
    """Read every file that has its final name. Returns how many there are."""
    files = [path for path in folder.rglob("[!.]*.*") if path.is_file()]
    for path in files:
        if path.suffix == ".safetensors":
            safetensors.numpy.load_file(path)
            continue
        text = path.read_text()
        require(text.endswith("\n") or (path.suffix == ".jsonl" and not text), f"{path} is cut off.")
        for part in {".json": [text], ".jsonl": text.splitlines()}.get(path.suffix, []):
            json.loads(part)
        if path.name == "result.json":
            rows = len(path.with_name("predictions.csv").read_text().splitlines()) - 1
            images = sum(domain["images"] for domain in json.loads(text)["counts"]["target"].values())
            require(rows == images and path.with_name("model.safetensors").exists(), f"{path.parent} lacks a part.")
    return len(files)


def session(leader: int) -> Iterator[int]:
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                yield process.pid


def wait_for(condition: Callable[[], object], problem: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < deadline, problem)
        time.sleep(0.0005)


def kill_once(trial: Trial, moment: str, seconds: float, dice: random.Random) -> str | None:
    """Start the command and kill it or a worker. Returns which, or `None` if it ended first."""
    part = "cache" if "cache" in moment else "out"
    if part == "cache":
        shutil.rmtree(trial.folder / part, ignore_errors=True)
    old, seen, wanted = trial.scratch_files(part), set[Path](), dice.randint(1, 3)
    process, due = trial.start(), time.monotonic() + dice.uniform(0, seconds) * (part == "out")

    def is_time() -> bool:
        if time.monotonic() < due or moment == MOMENTS[0]:
            return time.monotonic() >= due
        with suppress(FileNotFoundError):
            seen.update(trial.scratch_files(part) - old)
        return len(seen) >= wanted

    wait_for(lambda: not process.is_alive() or is_time(), "The command hangs.")
    leader, victim = process.pid or 0, None
    if process.is_alive():
        workers = [pid for pid in session(leader) if pid != leader] if moment == MOMENTS[0] else []
        victim = dice.choice([leader, *workers])
        with suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
    wait_for(lambda: not process.is_alive() and not any(session(leader)), "A process was left behind.")
    if victim == leader and process.exitcode == -signal.SIGKILL:
        return "the command"
    require(process.exitcode == 0, f"The command failed:\n{(trial.folder / 'log').read_text()}")
    return None if victim in (None, leader) else "a worker"


def survive(name: str, kills: int, data: Path, root: Path, dice: random.Random, tally: Counter[str]) -> None:
    command, *options = f"{COMMANDS[name]} {SHARED}".split()
    reference, trial = (Trial([command, str(data), *options], root / f"{name}-{role}") for role in ("whole", "killed"))
    reference.finish()
    shutil.rmtree(reference.folder)
    started = time.monotonic()
    reference.finish()
    seconds, done = time.monotonic() - started, 0
    while done < kills:
        before, scratch = trial.finished_cells(), {part: trial.scratch_files(part) for part in ("out", "cache")}
        victim = kill_once(trial, moment := MOMENTS[done % len(MOMENTS)], seconds / 3, dice)
        files = check_whole(trial.folder / "out") + check_whole(trial.folder / "cache")
        require(before.items() <= trial.finished_cells().items(), "A finished cell was lost or trained again.")
        if victim:
            done += 1
            cut = [part for part, old in scratch.items() if trial.scratch_files(part) - old]
            tally.update([f"kills of {victim} of a {name}", *(f"kills that cut a write to {part}" for part in cut)])
            print(f"{name} {done}: {victim}, at {moment}; {files} files whole, {len(before)} finished cells kept")
        if victim != "the command" or done == kills:
            trial.finish()
            require(trial.outcome() == reference.outcome(), f"The killed {name} differs from the whole one.")
            require(not trial.scratch_files("out"), "Scratch files remain.")
            tally[f"{name}s that ended bit-identical"] += 1
            shutil.rmtree(trial.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given, tally = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as root:
        data, dice = write_folders(toy_dataset(), Path(root, "toy")), random.Random(given.seed)
        for name, kills in zip(COMMANDS, (given.kills // 2, given.kills - given.kills // 2), strict=True):
            survive(name, kills, data, Path(root), dice, tally)
    print(*(f"{count:3} {what}" for what, count in sorted(tally.items())), "Nothing was lost.", sep="\n")


if __name__ == "__main__":
    main()
