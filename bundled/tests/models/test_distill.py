import csv
import json
import shutil
from pathlib import Path

import pytest
from dazoo_plugin_models import distill

import dazoo_core
from dazoo_core import DazooError

STUDENT = {"backbone": "digit-net", "size": 16, "device": "cpu"}


@pytest.fixture(scope="module")
def teacher(toy_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("teacher")
    dazoo_core.train(data=toy_folder, source="red", target="green", out=out, steps=30, batch=16, **STUDENT)
    return out


def test_the_student_learns_the_teachers_answers_and_not_the_folders_names(teacher, toy_folder, tmp_path, cli):
    images, out = shutil.copytree(toy_folder / "red", tmp_path / "site"), tmp_path / "small"
    (images / "bars").rename(images / "misnamed")
    shutil.copytree(images / "checks", images / "copies")
    options = ["--backbone", "digit-net", "--size", 16, "--steps", 30, "--holdout", 0.3, "--out", out]
    status, printed = cli("distill", teacher, images, *options)
    report = json.loads((out / "distill.json").read_text())
    assert status == 0 and f"{report['agreement']}% of {report['held_out']} held-out images" in printed
    with (out / "predictions.csv").open() as file:
        held_out = [row["path"] for row in csv.DictReader(file)]
    pairs = zip(dazoo_core.predict(teacher, held_out), dazoo_core.predict(out, held_out), strict=True)
    same = [one.prediction == other.prediction for one, other in pairs]
    assert report["agreement"] == round(100 * sum(same) / len(same), 1) >= 90
    assert report["held_out"] + report["trained_on"] == len(list(images.glob("*/*")))
    by_folder = [
        {path.name for path in map(Path, held_out) if path.parent.name == name} for name in ("checks", "copies")
    ]
    assert by_folder[0] == by_folder[1] != set()
    assert dazoo_core.load(out).classes == dazoo_core.load(teacher).classes
    assert cli("distill", teacher, images, *options)[0] == 0


def test_an_open_set_teachers_unknown_becomes_a_class(teacher, toy_folder, tmp_path):
    model = dazoo_core.load(teacher)
    confidences = sorted(row.confidence for row in dazoo_core.predict(model, toy_folder / "red"))
    model.threshold = confidences[len(confidences) // 2]
    distill(model, toy_folder / "red", tmp_path, steps=1, **STUDENT)
    assert dazoo_core.load(tmp_path).classes == [*model.classes, "unknown"]


def test_refusals(teacher, toy_folder, tmp_path):
    before = (teacher / "model.safetensors").read_bytes()
    with pytest.raises(DazooError, match="holds another run"):
        distill(teacher, toy_folder / "red", teacher, **STUDENT)
    with pytest.raises(DazooError, match="at least 20"):
        distill(teacher, sorted(toy_folder.glob("red/*/*"))[:5], tmp_path / "small", **STUDENT)
    model = dazoo_core.load(teacher)
    model.method.head.bias.data[0] = 1000
    with pytest.raises(DazooError, match="answers bars for every image"):
        distill(model, toy_folder / "red", tmp_path / "small", **STUDENT)
    (tmp_path / "distill.json").write_text("mine")
    with pytest.raises(DazooError, match="Refusing"):
        distill(teacher, toy_folder / "red", tmp_path, **STUDENT)
    assert (teacher / "model.safetensors").read_bytes() == before and not (tmp_path / "small").exists()
