"""What release 0.1.0 stored opens whole, and is not trained again."""

import csv
import json
from pathlib import Path

import pytest
from dazoo_plugin_report.api import report
from PIL import Image

from dazoo_core import DazooError, bench, evaluate, predict, read_cells, read_result, train

RUN = {"data": "toy", "source": "red", "target": "green", "backbone": "tiny", "method": "mcc", "options": {"neck": 8}}
RUN |= {"steps": 12, "batch": 8, "precision": "fp32", "device": "cpu", "threads": 1}
GRID = {"data": "toy", "methods": "source-only,mcc,mixstyle", "backbones": "tiny", "tasks": "red:green,red:blue"}
GRID |= {"tune": "head", "options": {"method": {"neck": 8}}, "device": "cpu", "jobs": 1, "out": "grid"}


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def answers(predictions):
    """The confidence by image and answer. The images were in another folder when the fixtures were written."""
    return {(*Path(row["path"]).parts[-3:], row["prediction"]): float(row["confidence"]) for row in predictions}


def models():
    return sorted((path.stat().st_ino, path.read_bytes()) for path in Path("grid").glob("runs/*/model.safetensors"))


def test_every_model_predicts_and_scores_as_it_did(released):
    folders = [Path("run"), *(cell.folder for cell in read_cells("grid") if cell.status == "done")]
    assert len(folders) == 5
    for folder in folders:
        stored = json.loads((folder / "result.json").read_text())
        target = stored["cell"]["target"]
        now = answers(row._asdict() for row in predict(folder, f"toy/{target}"))
        assert now == pytest.approx(answers(rows(folder / "predictions.csv")), abs=1e-4)
        assert evaluate(folder, f"toy/{target}") == read_result(folder).scores == stored["scores"]


def test_a_finished_run_is_current_until_its_options_change(released, capsys):
    before = Path("run/result.json").read_bytes()
    assert train(**RUN, out="run").format == 1
    assert "finished by an earlier release" in capsys.readouterr().err
    assert Path("run/result.json").read_bytes() == before
    with pytest.raises(DazooError, match="steps was 12, not 13"):
        train(**RUN | {"steps": 13}, out="run")


def test_an_interrupted_run_ends_as_the_whole_one_did(released):
    result = train(**RUN, out="interrupted")
    assert (result.resumed_from, result.scores) == (6, read_result("run").scores)
    assert answers(rows("interrupted/predictions.csv")) == pytest.approx(answers(rows("run/predictions.csv")), abs=1e-4)


def test_a_grid_reports_its_stored_scores_over_its_earlier_page(released):
    scores = [row for row in rows("grid/results.csv") if (row["method"], row["metric"]) == ("mcc", "accuracy")]
    earlier = Path("grid/report.html").read_bytes()
    table = report(grid="grid").sections[0].blocks[0]
    means = {labels[0]: entries[0].value for labels, entries in table.rows}
    assert means["mcc"] == pytest.approx(sum(float(row["value"]) for row in scores) / 2)
    assert Path("grid/report.html").read_bytes() != earlier


def test_a_grid_grows_with_no_cell_trained_again(released, capsys):
    table, before = rows("grid/results.csv"), models()
    bench(**GRID)
    assert capsys.readouterr().err.count("An earlier release made 4 of them") == 1
    assert (rows("grid/results.csv"), models()) == (table, before)
    Path("toy").rename("renamed")
    bench(**GRID | {"data": "renamed", "methods": "source-only", "seeds": "0,1"})
    assert set(before) < set(models()) and len(models()) == 6
    assert {cell.key.dataset for cell in read_cells("grid")} == {"renamed"}
    assert not Path("grid/superseded").exists()


def test_a_grids_cells_are_trained_again_if_their_images_change(released):
    Image.new("RGB", (16, 16), "white").save("toy/blue/bars/0.png")
    bench(**GRID | {"methods": "source-only"})
    done = {(c.key.method, c.key.target, c.result.format) for c in read_cells("grid") if c.status == "done"}
    assert done == {("source-only", "green", 1), ("mcc", "green", 1), ("source-only", "blue", 2)}
