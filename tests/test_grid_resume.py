"""A grid runs exactly the cells that are new, failed or changed."""

import csv
import shutil

import pytest
from PIL import Image

from dazoo_core import DazooError, bench, load, read_result

PLUGIN = """
import torch.nn.functional as F
from dazoo_core import Method, MethodConfig

class Mine(Method):
    config: MethodConfig

    def step(self, batch, ctx):
        yield {"source": WEIGHT * F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
"""


def stamps(grid):
    return {path.stat().st_mtime_ns for path in grid["out"].glob("*/*/model.safetensors")}


def rerun(grid, **changes):
    """The cells that the command trains."""
    before = stamps(grid)
    cells = bench(**grid | changes)
    return [cell for cell in cells if (cell.folder / "model.safetensors").stat().st_mtime_ns not in before]


def table(grid):
    with (grid["out"] / "results.csv").open(newline="", encoding="utf-8") as file:
        return {row["run"]: row for row in csv.DictReader(file)}


def test_a_grid_grows_into_the_grid_that_was_run_at_once(grid, orders, grid_values, tmp_path):
    assert len(rerun(grid, tasks="red:green")) == 1
    assert len(rerun(grid)) == 1
    assert rerun(grid, threads=1, checkpoint_seconds=5) == []
    assert {cell.columns["seed"] for cell in rerun(grid, seeds="0,1")} == {1}
    whole = grid | {"seeds": "0,1", "methods": "source-only,fragile"}
    assert [cell.columns["method"] for cell in rerun(whole)] == ["fragile"] * 4
    assert len(rerun(grid, backbones="digit-net,digit-net@random")) == 2
    assert len(table(grid)) == 10
    bench(**whole | {"out": tmp_path / "at-once"})
    assert grid_values(tmp_path / "at-once")[1].items() <= grid_values(grid["out"])[1].items()
    assert not (grid["out"] / "superseded").exists()


def test_failed_cells_stop_no_other_and_are_tried_again(grid, orders):
    grid |= {"methods": "fragile,source-only"}
    (orders / "fail").touch()
    bench(**grid)
    assert {(row["method"], row["status"], row["reason"]) for row in table(grid).values()} == {
        ("fragile", "failed", "ValueError: told to fail"),
        ("source-only", "done", ""),
    }
    (orders / "fail").unlink()
    assert [(cell.columns["method"], cell.status) for cell in rerun(grid)] == [("fragile", "done")] * 2
    assert {row["status"] for row in table(grid).values()} == {"done"}


def test_an_edited_loss_reruns_its_cells_and_keeps_the_old_runs(grid, plugin_files, tmp_path):
    grid |= {"methods": "mine,source-only"}
    (file := tmp_path / "mine.py").write_text(PLUGIN.replace("WEIGHT", "1.0"))
    plugin_files(file)
    old = {cell.folder.name: cell.record for cell in bench(**grid) if cell.columns["method"] == "mine"}
    file.write_text(PLUGIN.replace("WEIGHT", "0.1"))
    plugin_files(file)
    assert {cell.folder.name for cell in rerun(grid)} == old.keys()
    for name, record in old.items():
        assert read_result(grid["out"] / "superseded" / f"{name}.1").fingerprint == record["fingerprint"]
        assert load(grid["out"] / "superseded" / f"{name}.1").classes == ["bars", "checks", "columns"]
    assert rerun(grid) == []


def test_a_changed_option_also_supersedes_the_seeds_that_were_not_named(grid):
    bench(**grid, seeds="0,1")
    assert len(rerun(grid, steps=5)) == 2
    assert {(row["seed"], row["step"]) for row in table(grid).values()} == {("0", "5")}
    assert len(list(grid["out"].glob("superseded/*/result.json"))) == 4


def test_changed_images_rerun_only_their_cells_and_moved_ones_none(grid, tmp_path):
    bench(**grid)
    grid["data"] = shutil.copytree(grid["data"], tmp_path / "toy")
    assert rerun(grid) == []
    Image.new("RGB", (16, 16), "white").save(grid["data"] / "blue" / "bars" / "0.png")
    assert [cell.columns["target"] for cell in rerun(grid)] == ["blue"]


def test_a_cut_off_result_is_trained_again(grid):
    first = bench(**grid)[0]
    (first.folder / "result.json").write_text('{"format": 1, "sco')
    assert bench(**grid)[0].record["scores"] == first.record["scores"]


def test_a_foreign_table_is_not_overwritten(grid):
    grid["out"].mkdir()
    (grid["out"] / "results.csv").write_text("mine")
    with pytest.raises(DazooError, match="Refusing to overwrite"):
        bench(**grid)
    assert (grid["out"] / "results.csv").read_text() == "mine"
