"""`predict`, `eval` and `load`. The kit's `saves` check holds every method to its run's predictions."""

import json
import shutil
import socket

import pytest

import dazoo_core
from dazoo_core import DazooError, evaluate, predict
from dazoo_core.nn.state import load_tensors, save_tensors


@pytest.fixture(scope="module")
def run(toy_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("saved")
    task = {"data": toy_folder, "source": "red", "target": "green", "out": out}
    dazoo_core.train(**task, backbone="test_resnet", weights="random", tune="head", size=32, steps=20)
    return out


@pytest.fixture
def listed(toy_folder, tmp_path):
    files = sorted((toy_folder / "green").glob("*/*.png"))
    (tmp_path / "green.txt").write_text("".join(f"{file} {file.parent.name}\n" for file in files))
    (tmp_path / "green.csv").write_text("Path;Label\n" + "".join(f"{file};{file.parent.name}\n" for file in files))
    return [tmp_path / "green.txt", tmp_path / "green.csv", toy_folder / "green"]


def test_a_model_file_alone_predicts_with_no_network_or_cache(run, toy_folder, tmp_path, monkeypatch):
    expected = predict(run, toy_folder / "blue")
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.setenv("DAZOO_CACHE", __file__)  # no folder can be made there
    assert predict(shutil.copy(run / "model.safetensors", tmp_path), toy_folder / "blue") == expected


def test_predict_and_eval_take_folders_lists_and_manifests(run, listed, toy_folder, cli):
    scores = dazoo_core.read_result(run).scores
    for given in listed:
        assert evaluate(run, given) == scores
        assert predict(run, given) == predict(run, toy_folder / "green")
    assert json.loads(cli("eval", run, toy_folder, "--target", "green", "--json")[1]) == scores


def test_predict_replaces_only_earlier_predictions(run, listed, tmp_path):
    manifest, before = listed[1], listed[1].read_text()
    with pytest.raises(DazooError, match="Refusing to overwrite"):
        predict(run, manifest, out=manifest)
    assert manifest.read_text() == before
    for given in listed[:2]:
        predict(run, given, out=tmp_path / "predicted.csv")
    assert len((tmp_path / "predicted.csv").read_text().splitlines()) == 61


def test_eval_needs_labels_of_the_models_classes(run, toy_folder):
    with pytest.raises(DazooError, match="use predict"):
        evaluate(run, toy_folder / "green/bars")
    with pytest.raises(DazooError, match="blue, green, red"):
        evaluate(run, toy_folder)


def test_a_missing_plugin_is_named(run, tmp_path):
    tensors, facts = load_tensors(run / "model.safetensors")
    facts["method"] |= {"name": "rare", "distribution": "dazoo-plugin-rare"}
    save_tensors(tmp_path / "model.safetensors", tensors, facts)
    with pytest.raises(DazooError, match="Install dazoo-plugin-rare"):
        dazoo_core.load(tmp_path)


def test_a_damaged_model_is_named(run, tmp_path):
    (tmp_path / "model.safetensors").write_bytes((run / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(DazooError, match=r"model\.safetensors"):
        dazoo_core.load(tmp_path)


def test_a_grid_starts_from_a_saved_run_with_that_model_as_its_baseline(quick, tmp_path):
    dazoo_core.train(**quick)
    grid = {"data": quick["data"], "start": quick["out"], "methods": "source-only,adabn,dann", "jobs": 1}
    cells = dazoo_core.bench(**grid, tasks="green,red:blue", out=tmp_path / "grid", device="cpu")
    found = {(cell.columns["method"], cell.columns["target"]): cell for cell in cells}
    assert {(cell.columns["backbone"], cell.columns["sources"]) for cell in cells} == {("digit-net", "")}
    assert [found[name, "blue"].status for name in ("adabn", "dann")] == ["done", "not-applicable"]
    for domain in ("green", "blue"):
        baseline = dazoo_core.read_result(found["source-only", domain].folder)
        assert baseline.scores == dazoo_core.evaluate(quick["out"], quick["data"] / domain)
