import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_models import distill
from dazoo_plugin_models.config import DistillConfig
from dazoo_plugin_models.distilling import Lesson
from dazoo_plugin_models.student import ridge
from dazoo_plugin_readers.given import as_domain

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
    domain = as_domain(images, labelled=False)
    mask = Lesson(domain, DistillConfig(out=out, holdout=0.3, **STUDENT), {}).held_out
    held_out = [path for path, held in zip(domain.paths, mask, strict=True) if held]
    pairs = zip(dazoo_core.predict(teacher, held_out), dazoo_core.predict(out, held_out), strict=True)
    same = [one.prediction == other.prediction for one, other in pairs]
    assert report["agreement"] == round(100 * sum(same) / len(same), 1) >= 90
    assert report["held_out"] + report["trained_on"] == len(list(images.glob("*/*")))
    checks, copies = (
        {Path(path).name for path in held_out if name in Path(path).parts} for name in ("checks", "copies")
    )
    assert checks == copies != set()
    assert dazoo_core.load(out).classes == dazoo_core.load(teacher).classes and dazoo_core.load(out).summary
    assert [path.name for path in out.rglob("*.safetensors")] == ["model.safetensors"]

    written = (out / "model.safetensors").stat().st_mtime_ns
    assert cli("distill", teacher, images, *options)[0] == 0
    assert "other images, answers or options" in cli("distill", teacher, images, *options, "--seed", 1)[1]
    assert (out / "model.safetensors").stat().st_mtime_ns == written


def test_the_first_head_is_a_ridge_whatever_the_features_scale_and_offset():
    features, labels = torch.randn(60, 8, generator=torch.Generator().manual_seed(0)), torch.arange(60) % 3
    features[:, :3] += 6 * F.one_hot(labels)
    outputs = [F.linear(rows, *ridge(rows, labels, 4)) for rows in (features, 30 * features + 100)]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    assert outputs[0].argmax(1).equal(labels) and not outputs[0][:, 3].any()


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
