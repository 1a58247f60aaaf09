"""Signals, deaths, a full disk, cut-off files and two commands in one folder."""

import errno
import os
import signal
from pathlib import Path

import pytest

from dazoo_core import DazooError, bench, read_cells, read_result, train
from dazoo_core.files import write_text, written_together
from dazoo_core.testing import first_difference


@pytest.fixture
def fragile(quick, orders):
    return quick | {"method": "fragile", "steps": 30, "select": "last", "tune": "head"}


def dawdling(start, orders, name, options, processes=1):
    """A command that is in the middle of training, and stays there."""
    (orders / "dawdle").touch()
    command = start(name, **options)
    command.wait_for(lambda: len(list(orders.glob("*.pid"))) >= processes)
    return command


def assert_resumes_exactly(options, orders):
    (orders / "dawdle").unlink(missing_ok=True)
    resumed, whole = train(**options), options["out"].with_name("whole")
    train(**options | {"out": whole})
    assert first_difference(options["out"], whole) is None
    assert not (options["out"] / "checkpoint.safetensors").exists()
    return resumed.resumed_from


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first(fragile, orders, start, number):
    command = dawdling(start, orders, "train", fragile)
    os.killpg(command.pid, number)
    status, said = command.ended()
    assert status == 130
    assert f"Stopped at step {assert_resumes_exactly(fragile, orders)} of 30" in said


def test_a_killed_run_goes_on_from_its_checkpoint(fragile, orders, start):
    (orders / "die-0").touch()
    assert start("train", **fragile, checkpoint_seconds=0).ended()[0] == -signal.SIGKILL
    assert assert_resumes_exactly(fragile, orders) == 3


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_off_checkpoint_starts_the_run_again(fragile, orders, capsys, kept):
    (orders / "fail").touch()
    with pytest.raises(ValueError, match="told to fail"):
        train(**fragile, checkpoint_seconds=0)
    (orders / "fail").unlink()
    checkpoint = fragile["out"] / "checkpoint.safetensors"
    os.truncate(checkpoint, int(checkpoint.stat().st_size * kept))
    assert assert_resumes_exactly(fragile, orders) == 0
    assert "cut off" in capsys.readouterr().err


@pytest.mark.parametrize("tune", ["head", "all"])
def test_cut_off_cache_files_are_computed_again(quick, tmp_path, monkeypatch, tune):
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "cache"))
    options = quick | {"tune": tune, "steps": 3, "select": "last"}
    train(**options)
    sizes = {path: path.stat().st_size for path in (tmp_path / "cache").glob("*/*.safetensors")}
    assert sizes
    for path, size in sizes.items():
        os.truncate(path, size - 100)
    train(**options | {"out": tmp_path / "again"})
    assert first_difference(quick["out"], tmp_path / "again") is None
    assert all(path.stat().st_size == size for path, size in sizes.items() if path.exists())


def fill_disk(patch, folder, above_bytes):
    """From now on, no larger file fits in the folder."""
    flush = os.fsync

    def full(descriptor):
        facts = os.fstat(descriptor)
        if facts.st_size > above_bytes and any(
            os.path.samestat(facts, own.stat()) for own in folder.rglob(".*.partial")
        ):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    patch.setattr(os, "fsync", full)


def test_a_full_disk_keeps_the_last_checkpoint(fragile, orders):
    (orders / "fail").touch()
    with pytest.raises(ValueError, match="told to fail"):
        train(**fragile, checkpoint_seconds=0)
    (orders / "fail").unlink()
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, fragile["out"], 20_000)
        with pytest.raises(DazooError, match=r"Cannot write .*checkpoint.*No space left.*same command"):
            train(**fragile, checkpoint_seconds=0)
    assert not list(fragile["out"].glob(".*.partial"))
    assert assert_resumes_exactly(fragile, orders) == 3


def test_a_full_disk_stops_a_grid_at_the_first_cell(grid):
    bench(**grid)
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, grid["out"], 20_000)
        with pytest.raises(DazooError, match="No space left"):
            bench(**grid, seeds=(0, 1, 2))
    assert sorted(cell.status for cell in read_cells(grid["out"])) == ["done"] * 2 + ["started"] * 4
    assert {cell.status for cell in bench(**grid, seeds=(0, 1, 2))} == {"done"}


def test_files_written_together_do_not_appear_after_an_error(tmp_path):
    write_text(tmp_path / "first", "old")
    with pytest.raises(DazooError, match="Cannot write"), written_together():
        write_text(tmp_path / "first", "new")
        write_text(tmp_path / "first" / "impossible", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"first": "old"}


@pytest.mark.parametrize("name", ["train", "bench"])
def test_a_second_command_in_one_folder_is_refused(name, fragile, grid, orders, start):
    options = fragile if name == "train" else grid | {"methods": "fragile"}
    first = dawdling(start, orders, name, options)
    status, said = start(name, **options).ended()
    assert (status, "Another command is writing" in said, "Traceback" in said) == (1, True, False)
    (orders / "dawdle").unlink()
    assert first.ended()[0] == 0


def test_train_refuses_another_config_and_repeats_nothing(quick):
    first = train(**quick)
    with pytest.raises(DazooError, match="steps was 10, not 11"):
        train(**quick | {"steps": 11})
    assert train(**quick) == first == read_result(quick["out"])


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_to_a_grid_saves_in_every_worker(grid, orders, start, send, number):
    options = grid | {"methods": "fragile", "jobs": 2}
    command = dawdling(start, orders, "bench", options, processes=2)
    send(command.pid, number)
    status, said = command.ended()
    assert (status, "Traceback" in said) == (130, False)
    (orders / "dawdle").unlink()
    assert [cell.record["resumed_from"] > 3 for cell in bench(**options | {"jobs": 1})] == [True, True]


def test_workers_end_with_a_killed_grid(grid, orders, start):
    command = dawdling(start, orders, "bench", grid | {"methods": "fragile", "jobs": 2}, processes=2)
    assert len(command.processes()) == 3
    os.kill(command.pid, signal.SIGKILL)
    assert command.ended()[0] == -signal.SIGKILL
    assert not list(Path(grid["out"]).glob("runs/*/result.json"))


def test_a_cell_that_kills_its_worker_fails_alone(grid, orders, start):
    (orders / "always-die").touch()
    options = grid | {"methods": "fragile,source-only", "tasks": "red:green", "jobs": 2}
    status, said = start("bench", **options).ended()
    assert (status, "killed by signal 9" in said) == (1, True)
    assert {cell.columns["method"]: cell.status for cell in read_cells(grid["out"])} == {
        "fragile": "failed",
        "source-only": "done",
    }


@pytest.mark.slow
def test_a_rank_that_dies_ends_the_run_and_it_resumes_exactly(fragile, orders, start):
    options = fragile | {"procs": 2, "checkpoint_seconds": 0, "tune": "all", "steps": 8}
    (orders / "die-1").touch()
    status, said = start("train", **options).ended()
    assert (status, "Rank 1 of 2 processes died" in said, "Traceback" in said) == (1, True, False)
    assert assert_resumes_exactly(options, orders) == 3


@pytest.mark.slow
def test_ctrl_c_on_two_processes_saves_and_one_process_goes_on(fragile, orders, start):
    command = dawdling(start, orders, "train", fragile | {"procs": 2}, processes=2)
    os.killpg(command.pid, signal.SIGINT)
    status, said = command.ended()
    (orders / "dawdle").unlink()
    assert status == 130
    assert f"Stopped at step {train(**fragile).resumed_from} of 30" in said
