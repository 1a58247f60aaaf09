import dataclasses
import json
import tomllib
from pathlib import Path

import pytest
from dazoo_plugin_info.directory import first_party
from dazoo_plugin_results import checks
from dazoo_plugin_results.page import STUDIES, results_page
from dazoo_plugin_results.recording import grid_rows, record
from dazoo_plugin_results.table import read_rows

import dazoo_core
from dazoo_core import DazooError

STUDY = """
data = "toy"
tasks = ["red:green", "green:blue", "red+green:blue"]
methods = ["source-only"]
backbones = ["digit-net"]
seeds = [0, 1]
size = 16
steps = 4
batch = 8
evaluations = 2
device = "cpu"
jobs = 1

[published]
paper = "A paper"
oracle = true
values.source-only.digit-net = [60.0, 70.0, nan]
"""


@pytest.fixture(scope="module")
def grid(toy_folder, tmp_path_factory):
    """A finished study, of which only the JSON files are left."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY.replace('"toy"', json.dumps(str(toy_folder))))
    dazoo_core.bench_study(folder / "study.toml", out=folder / "grid")
    for path in (folder / "grid").rglob("*"):
        if path.is_file() and path.suffix != ".json":
            path.unlink()
    return folder / "grid"


@pytest.fixture(scope="module")
def rows(grid):
    return {row.task: row for row in grid_rows(grid, "digits", "a laptop")}


def test_a_mean_is_over_tasks_with_as_many_sources(grid, rows):
    assert set(rows) == {"red → green", "green → blue", "mean of 2 tasks", "green+red → blue"}
    pairs = [cell for cell in dazoo_core.read_cells(grid) if "+" not in cell.columns["sources"]]
    best = [
        max(step["scores"][cell.columns["target"]]["accuracy"] for step in cell.record["history"]) for cell in pairs
    ]
    mean = rows["mean of 2 tasks"]
    assert mean.value == pytest.approx(sum(cell.headline for cell in pairs) / 4, abs=0.01)
    assert mean.oracle == pytest.approx(sum(best) / 4, abs=0.01)
    assert (mean.seeds, mean.steps, mean.size, mean.hardware) == (2, "4", "16", "a laptop")


def test_published_values_stand_beside_their_tasks(rows):
    published = {task: row.published for task, row in rows.items()}
    assert published == {"red → green": 60, "green → blue": 70, "mean of 2 tasks": 65, "green+red → blue": None}
    assert "65.0 † | A paper" in results_page(list(rows.values()))


def test_works_stand_side_by_side_with_their_gains(rows):
    mean = dataclasses.replace(rows["mean of 2 tasks"], study="pacs-backbones", spread=None)
    figures = [("a", "dann", 52.5), ("a", "source-only", 50), ("b", "source-only", 70)]
    page = results_page([dataclasses.replace(mean, backbone=b, method=m, value=value) for b, m, value in figures])
    assert "| `source-only` | 50.0 | 70.0 |\n| `dann` | 52.5 (+2.5) |  |" in page


def test_another_rule_chooses_again_but_never_the_oracle(grid):
    assert {row.rule for row in grid_rows(grid, "digits", "a laptop", "source-validation")} == {"source-validation"}
    with pytest.raises(DazooError, match="Target labels chose"):
        grid_rows(grid, "digits", "a laptop", "oracle")


def test_recording_again_replaces_only_the_same_method(rows, tmp_path):
    first = rows["red → green"]
    other, newer = dataclasses.replace(first, method="other"), dataclasses.replace(first, value=1.0)
    record([first, other], tmp_path / "table.csv")
    record([newer], tmp_path / "table.csv")
    assert read_rows(tmp_path / "table.csv") == [newer, other]


def test_a_method_is_checked_only_by_a_published_figure(rows):
    assert checks.summarise(list(rows.values())) == "A paper (toy)"
    assert "against 65.0, chosen on target labels" in checks.summarise(list(rows.values()), in_full=True)
    assert checks.summarise([rows["green+red → blue"]]) == "unchecked"


def test_a_namesake_in_another_package_is_unchecked(rows, monkeypatch):
    monkeypatch.setattr(checks, "read_rows", rows.values)
    monkeypatch.setattr(checks, "_rows_by_offer", checks._rows_by_offer.__wrapped__)
    assert checks.checked_against("source-only", "dazoo") == "A paper (toy)"
    assert checks.checked_against("source-only", "someone-else") == "unchecked"


def test_list_and_info_say_what_was_checked(cli):
    listed = json.loads(cli("list", "methods", "--json")[1])
    cited = {row.method for row in read_rows() if row.published is not None}
    assert all((method["checked_against"] != "unchecked") == (method["name"] in cited) for method in listed)
    assert "checked against: " in cli("info", "source-only")[1]


def test_the_shipped_table_names_our_methods_and_studies():
    assert {row.method for row in read_rows()} <= {"source-only", *first_party("methods")}
    assert {row.study for row in read_rows()} <= tomllib.loads(STUDIES.read_text("utf-8")).keys()


def test_the_manual_has_the_page_of_the_table():
    page = Path(__file__).parents[3] / "docs" / "results.md"
    assert page.read_text("utf-8") == results_page(read_rows()), "Run scripts/record_results.py."
