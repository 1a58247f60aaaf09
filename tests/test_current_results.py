"""Nothing stale is used, and nothing current is trained again."""

import csv
import re
import shutil
from pathlib import Path

import pytest
import torch
from dazoo_plugin_report.api import report

from dazoo_core import DazooError, bench, load, read_cells, train
from dazoo_core.data import augment
from dazoo_core.nn import functions
from dazoo_core.run import build_backbone

PLUGIN = '''
import torch.nn.functional as F
from dazoo_core import Method, MethodConfig, MethodSpec, hookimpl

class MineConfig(MethodConfig):
    weight: float = 1.0

class Mine(Method):
    """A method."""

    config: MineConfig

    def step(self, batch, ctx):
        yield {"source": self.config.weight * F.cross_entropy(self(batch.source.inputs), batch.source.labels)}

@hookimpl
def dazoo_methods():
    return [MethodSpec("mine", Mine)]
'''
METRIC = """
from dazoo_core import Metric, MetricSpec, hookimpl

class Constant(Metric):
    def __call__(self, outputs):
        return 11.0

dazoo_metrics = hookimpl(lambda: [MetricSpec("constant", Constant, "", NEEDS_LABELS, ("closed-set",))])
"""
BACKBONE = """
from torch import nn
from dazoo_core import Backbone, BackboneSpec, hookimpl

def build(request):
    stage = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU())
    return Backbone("mine", nn.Sequential(stage, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 16)

dazoo_backbones = hookimpl(lambda: [BackboneSpec("mine", build)])
"""


@pytest.fixture
def grid(grid, tmp_path):
    """Its data is a copy, which a test may change."""
    return grid | {"data": shutil.copytree(grid["data"], tmp_path / "toy"), "steps": 5}


@pytest.fixture
def use(plugin_files, tmp_path):
    def write(text):
        (tmp_path / "mine.py").write_text(text)
        plugin_files(tmp_path / "mine.py")

    return write


def trained(grid, **changes):
    """The names of the cells that a command trains. A model that is only moved keeps its time."""
    before = {path.stat().st_mtime_ns for path in grid["out"].glob("*/*/model.safetensors")}
    cells = bench(**grid | changes)
    assert {cell.status for cell in cells} == {"done"}
    return [cell.key for cell in cells if (cell.folder / "model.safetensors").stat().st_mtime_ns not in before]


def table(grid, *columns):
    with (grid["out"] / "results.csv").open(newline="", encoding="utf-8") as file:
        return sorted(tuple(map(row.get, columns)) for row in csv.DictReader(file) if row["metric"] == "accuracy")


def section(grid):
    return report(grid=grid["out"], format="none").sections[0]


def mislabel(domain):
    (domain / "bars" / "0.png").rename(domain / "checks" / "moved.png")


def save_weights(path, seed=0):
    torch.save(build_backbone("digit-net", 16, "random", seed).network.state_dict(), path)


def test_no_mean_mixes_two_versions_of_the_labels(grid):
    bench(**grid | {"methods": "source-only,mcc", "seeds": "0,1"})
    mislabel(grid["data"] / "green")
    (fresh,) = bench(**grid | {"tasks": "red:green"})
    assert [row for row in table(grid, "target", "method", "seed") if row[0] == "green"] == [
        ("green", "source-only", "0")
    ]
    assert len(table(grid)) == 5
    entry = report(grid=grid["out"], format="none", targets="green").sections[0].blocks[0].rows[0][1][0]
    assert (entry.value, entry.seeds) == (fresh.headline, 1)


def test_a_report_leaves_out_single_runs_on_earlier_labels(grid, quick):
    for seed in (0, 1):
        result = train(**quick | {"data": grid["data"], "seed": seed, "out": grid["out"] / "runs" / str(seed)})
        mislabel(grid["data"] / ("green" if seed == 0 else "blue"))
    assert section(grid).blocks[0].rows[0][1][0].value == result.scores["green"]["accuracy"]
    assert "1 run on an earlier version of the data" in " ".join(section(grid).warnings)


def test_another_pooling_of_the_same_weights_trains_on_new_features(grid, use, tmp_path, monkeypatch):
    grid |= {"backbones": "mine", "tasks": "red:green"}
    use(BACKBONE)
    bench(**grid)
    use(BACKBONE.replace("Avg", "Max"))
    assert len(trained(grid)) == 1
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "empty"))
    cells = [*read_cells(grid["out"]), *bench(**grid | {"out": tmp_path / "cold"})]
    assert len({(cell.folder / "predictions.csv").read_text() for cell in cells}) == 1


@pytest.mark.parametrize("needs_labels", [True, False], ids=["metric", "rule"])
def test_an_edited_metric_or_rule_runs_the_cells_that_store_it(grid, use, needs_labels):
    use(code := METRIC.replace("NEEDS_LABELS", str(needs_labels)))
    bench(**grid), bench(**grid, setting="generalization")
    use(code.replace("11.0", "22.0"))
    assert trained(grid, setting="generalization") == []
    assert len(trained(grid)) == 2
    judged = bench(**grid)[0].result.history[-1]
    assert (judged.scores["green"] | judged.rules)["constant"] == 22


@pytest.mark.parametrize(
    ("module", "edit", "with_augmentation", "without"),
    [(augment, "DRAWS += 0", 2, 0), (functions, "entropy = entropy", 2, 2), (functions, "# a comment", 0, 0)],
)
def test_an_edit_to_the_core_runs_the_cells_that_it_affects(
    grid, tmp_path, monkeypatch, module, edit, with_augmentation, without
):
    augmented = grid | {"augment": "flip", "cached_views": 2, "out": tmp_path / "augmented"}
    bench(**grid), bench(**augmented)
    (edited := tmp_path / "edited.py").write_text(f"{Path(module.__file__).read_text()}{edit}\n")
    monkeypatch.setattr(module, "__file__", str(edited))
    assert (len(trained(augmented)), len(trained(grid))) == (with_augmentation, without)


def test_a_higher_trainer_version_runs_every_cell(grid, monkeypatch):
    bench(**grid)
    monkeypatch.setattr("dazoo_core.run.identity.TRAINER_VERSION", 10**6)
    assert len(trained(grid)) == 2


def test_comments_docstrings_and_new_options_run_nothing_but_a_new_default_does(grid, use):
    grid |= {"methods": "mine"}
    use(PLUGIN)
    bench(**grid)
    for old, new in (
        ("class Mine(", "# Why.\nclass Mine("),
        ("A method.", "Mine."),
        ("1.0", "1.0\n    later: int = 3"),
    ):
        use(PLUGIN.replace(old, new))
        assert trained(grid) == []
    assert trained(grid, options={"mine": {"weight": 1}}) == []
    use(PLUGIN.replace("1.0", "0.5"))
    assert len(trained(grid)) == 2


def test_weights_count_by_their_content(grid, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_weights("w.pt")
    bench(**grid | {"backbones": "digit-net@w.pt"})
    first = train(**quick, weights="w.pt")
    for spelling in ("./w.pt", shutil.copy("w.pt", tmp_path / "renamed.pt")):
        assert trained(grid, backbones=f"digit-net@{spelling}") == []
        assert table(grid, "backbone") == [(f"digit-net@{spelling}",)] * 2
        assert train(**quick | {"backbone": f"digit-net@{spelling}"}) == first
    save_weights("w.pt", seed=1)
    assert len(trained(grid, backbones="digit-net@w.pt")) == 2
    with pytest.raises(DazooError, match="its weights changed"):
        train(**quick, weights="w.pt")


def test_renamed_folders_run_nothing_and_count_once(grid):
    scores = [cell.headline for cell in bench(**grid, seeds="0,1")]
    data = grid["data"].rename(grid["data"].with_name("renamed"))
    assert trained(grid, data=f"{data}/", tasks="red:green") == []
    (data / "red").rename(data / "rose"), (data / "green").rename(data / "lime")
    grid |= {"data": data, "tasks": "rose:lime,rose:blue", "out": grid["out"].rename(data.with_name("moved"))}
    assert trained(grid) == []
    assert table(grid, "dataset", "sources", "target") == [
        ("renamed", "rose", t) for t in ("blue", "blue", "lime", "lime")
    ]
    assert section(grid).blocks[0].rows[0][1][0].value == pytest.approx(sum(scores) / 4)


def test_a_run_is_the_same_however_its_folders_are_spelled(grid, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = train(**quick | {"data": None, "source": "toy/red", "target": "toy/green"})
    Path("toy").rename("other"), Path("link").symlink_to("other")
    assert train(**quick | {"data": None, "source": "./other/red/", "target": tmp_path / "link" / "green"}) == first
    assert train(**quick | {"data": "other"}) == first


def test_going_back_to_earlier_options_brings_their_runs_back(grid):
    bench(**grid, seeds="0,1")
    before = table(grid, "run", "value", "seconds")
    assert len(trained(grid, tasks="red:green", steps=3)) == 1
    assert trained(grid, tasks="red:green") == []
    assert table(grid, "run", "value", "seconds") == before


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", Path.unlink),
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-100])),
        ("model.safetensors", zero_the_end),
        ("predictions.csv", lambda path: path.write_text("path\n")),
        ("confusion.json", Path.unlink),
    ],
)
def test_a_damaged_cell_is_made_again_and_a_damaged_run_is_named(grid, quick, name, damage):
    cell = bench(**grid)[0]
    damage(cell.folder / name)
    assert trained(grid) == [cell.key]
    train(**quick | {"steps": 1})
    damage(quick["out"] / name)
    with pytest.raises(DazooError, match=f"{name} is missing or damaged"):
        train(**quick | {"steps": 1})


def test_a_grids_lost_trunk_is_made_again(grid):
    bench(**grid)
    shutil.rmtree(grid["out"] / "trunks")
    assert [len(load(cell.folder).classes) for cell in bench(**grid)] == [3, 3]


def test_bench_and_report_print_one_mean_for_incomplete_seeds(grid, cli):
    whole = [cell.headline for cell in bench(**grid)]
    options = [
        f"--{name}={value}" for name, value in (grid | {"tasks": "red:blue", "seeds": 1}).items() if name != "data"
    ]
    for _, printed in (cli("bench", grid["data"], *options), cli("report", grid["out"], "--format", "none")):
        row = next(line for line in printed.splitlines() if line.strip().startswith("source-only"))
        assert re.search(rf"{sum(whole) / 2:.1f} +n=1\s*$", row), printed


def test_a_target_that_copies_the_source_shows_in_the_result_and_the_report(grid):
    shutil.copytree(grid["data"] / "red", grid["data"] / "copy")
    (cell,) = bench(**grid | {"tasks": "red:copy"})
    counts, shown = cell.result.counts.target["copy"], section(grid)
    assert counts.also_in_source == counts.scored == 60
    assert "60 of 60 in red → copy" in " ".join(shown.warnings)
    assert shown.blocks[0].rows[0][1][0].shown.endswith("‡") and "100%" in shown.blocks[0].note
