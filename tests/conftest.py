"""Fixtures for tests that signal, kill and outlast real commands."""

import csv
import multiprocessing
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from dazoo_plugin_parallel.messages import inherited_environment

from dazoo_core import use_plugin_file
from dazoo_core.plugins.registry import PLUGIN_FILES, registry

PATIENCE = 240

_COMMAND = """
import os
from dazoo_core.cli import main
os.setsid()
os.environ.clear()
os.environ.update(environment)
for descriptor in (1, 2):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
main(arguments)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It hangs."
        time.sleep(0.02)


class Command:
    """`dazoo` in its own session, started from a server that has imported torch once for all tests."""

    def __init__(self, log, arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["dazoo_core.grid.bench", "dazoo_core.run.train", "torch._dynamo"])
        log.touch()
        names = {"environment": os.environ | inherited_environment(), "log": str(log), "arguments": arguments}
        self.log, self._process = log, context.Process(target=exec, args=(_COMMAND, names))
        self._process.start()
        self.pid = self._process.pid

    def processes(self):
        """It and all that it started, as far as they still run."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getsid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def wait_for(self, condition):
        """The command must not end first."""
        wait_for(lambda: condition() or not self._process.is_alive())
        assert condition(), self.log.read_text()

    def ended(self):
        """Its exit status and output, once it has ended and left no process behind."""
        wait_for(lambda: not self._process.is_alive() and not self.processes())
        return self._process.exitcode, self.log.read_text()


@pytest.fixture
def start(tmp_path):
    """Starts `dazoo COMMAND` with options as the Python API takes them."""
    commands = []

    def run(name, data, **options):
        arguments = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        commands.append(Command(tmp_path / f"{len(commands)}.log", [name, str(data), *arguments]))
        return commands[-1]

    yield run
    for process in (process for command in commands for process in command.processes()):
        with suppress(psutil.Error):
            process.kill()


@pytest.fixture
def plugin_files(monkeypatch):
    """`use_plugin_file`, undone after the test."""
    monkeypatch.setenv(PLUGIN_FILES, "")
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield use_plugin_file
    registry.cache_clear()


@pytest.fixture
def orders(plugin_files, monkeypatch, tmp_path):
    """Offers the method `fragile`, and is the folder of its orders."""
    (folder := tmp_path / "orders").mkdir()
    monkeypatch.setenv("DAZOO_TEST_ORDERS", str(folder))
    plugin_files(Path(__file__).parent / "faulty" / "fragile.py")
    return folder


@pytest.fixture
def grid(toy_folder, tmp_path):
    """The options of a grid that takes a moment."""
    cells = {"data": toy_folder, "methods": "source-only", "tasks": "red:green,red:blue", "backbones": "digit-net"}
    recipe = {"tune": "head", "size": 16, "steps": 30, "batch": 8, "select": "last", "device": "cpu"}
    return cells | recipe | {"jobs": 1, "out": tmp_path / "grid"}


@pytest.fixture
def grid_values():
    """Reads a grid's results.csv without its times, and every run's predictions, which tell more than a score."""

    def read(folder):
        with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
            rows = [row | {"seconds": None} for row in csv.DictReader(file)]
        return rows, {path.parent.name: path.read_text() for path in folder.glob("runs/*/predictions.csv")}

    return read
