import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from dazoo_plugin_export.description import describe
from dazoo_plugin_export.export import export
from dazoo_plugin_export.formats import FORMATS
from PIL import Image

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.data import Preprocessing
from dazoo_core.plugins import extension

ROOT = Path(__file__).parents[3]
WITHOUT_DAZOO = """
import json, sys, torch
extra = {"classes.json": ""}
model = torch.export.load(sys.argv[1], extra_files=extra).module()
print(json.dumps([json.loads(extra["classes.json"]), model(torch.full((5, 3, 16, 16), 0.5))[4].tolist()]))
assert not any(name.startswith(("dazoo", "timm")) for name in sys.modules)
"""


@pytest.fixture(scope="module")
def manual():
    """The functions that the manual gives to a program that has only the file."""
    page = (ROOT / "docs/models.md").read_text("utf-8")
    exec(re.search(r'(?s)title="prepare.py"\n(.*?)```', page)[1], names := {})
    return SimpleNamespace(**names)


def assert_holds_no_path(file):
    content = file.read_bytes()
    assert [folder for folder in (file.parent, Path(torch.__file__).parent, ROOT) if bytes(folder) in content] == []


@pytest.mark.parametrize(
    "options",
    [
        {"size": "32x16", "fit": "pad"},
        pytest.param({"backbone": "resnet10t", "size": 32}, marks=pytest.mark.slow),
        pytest.param({"backbone": "test_vit", "size": 32, "tune": 1}, marks=pytest.mark.slow),
    ],
)
def test_onnx_runtime_repeats_predict(quick, tmp_path, cli, manual, options):
    dazoo_core.train(**quick | {"steps": 4} | options, weights="random", select="last")
    assert cli("export", quick["out"], "--format", "onnx", "--out", tmp_path / "model.onnx")[0] == 0
    rows = dazoo_core.predict(quick["out"], quick["data"] / "blue")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    images = np.stack([manual.prepare(Image.open(row.path), facts["preprocessing"]) for row in rows])
    (probabilities,) = session.run(None, {"images": images})
    assert [facts["classes"][at] for at in probabilities.argmax(1)] == [row.prediction for row in rows]
    assert probabilities.max(1) == pytest.approx([row.confidence for row in rows], abs=1e-4)
    assert facts["unknown_below"] is None
    assert_holds_no_path(tmp_path / "model.onnx")


def described(steps):
    model = SimpleNamespace(preprocessing=steps, classes=[], threshold=None)
    return json.loads(json.dumps(describe(model, 0)["preprocessing"]))


@pytest.mark.parametrize("fit", ["squash", "pad", "crop"])
@pytest.mark.parametrize("library", ["", "transformers"])
def test_the_manual_prepares_the_very_pixels(manual, fit, library):
    random = np.random.default_rng(0)
    for height, width in random.integers(5, 60, (20, 2)):
        image = Image.fromarray(random.integers(256, size=(height, width, 3), dtype=np.uint8))
        steps = Preprocessing((27, 19), (24, 16), fit, "bicubic", library)
        found = manual.prepare(image, described(steps)).transpose(1, 2, 0)
        np.testing.assert_array_equal((found * 255).round(), steps.fitted(image)[1:25, 1:17])


@pytest.mark.parametrize("bands", [[2], [3, 1], [1, 2, 3, 4], [1, 2, 3, 4, 5, 6, 7, 8]])
def test_the_manual_maps_deep_values_as_dazoo_does(manual, bands):
    values = np.random.default_rng(0).normal(300, 20, (6, 5, 8)).astype(np.float32)
    values[0, 0] = np.nan
    ends = {"bands": bands, "low": [280.0 + band for band in bands], "high": [320.0] * len(bands)}
    mapping = ends | {"domain": "site", "type": "float32", "stored_bands": 8, "steps": "", "content": "a hash"}
    (exported,) = described(Preprocessing(16, 16, ranges=[mapping]))["ranges"]
    np.testing.assert_array_equal(manual.to_image(values, exported), extension("apply_value_range")(values, mapping))
    assert "content" not in exported


def test_only_an_earlier_export_is_replaced_and_it_holds_nothing_of_training(quick, tmp_path):
    dazoo_core.train(**quick, method="dann")
    model = dazoo_core.load(quick["out"])
    model.method.register_buffer("bank", torch.rand(30, 8))
    (mine := tmp_path / "my_pretrained.pt").write_bytes(b"weights")
    with pytest.raises(DazooError, match="Refusing to overwrite"):
        export(model, mine)
    assert mine.read_bytes() == b"weights"
    for _ in range(2):
        export(model, tmp_path / "model.pt2")
    kept = {key.split(".")[1] for key in torch.export.load(tmp_path / "model.pt2").state_dict}
    assert kept == {"backbone", "neck", "head"} and model.method.bank is not None
    assert_holds_no_path(tmp_path / "model.pt2")


@pytest.mark.slow
def test_a_torch_file_runs_without_dazoo(quick, tmp_path):
    dazoo_core.train(**quick, tune="head")
    export(quick["out"], tmp_path / "model.pt2")
    command = [sys.executable, "-c", WITHOUT_DAZOO, tmp_path / "model.pt2"]
    classes, probabilities = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    model = dazoo_core.load(quick["out"])
    assert classes == model.classes
    assert probabilities == pytest.approx(model(torch.full((1, 3, 16, 16), 0.5))[0].tolist(), abs=1e-6)


def test_an_open_set_file_carries_its_threshold_and_no_pickle(quick, tmp_path):
    dazoo_core.train(**quick, setting="open-set", known="bars,checks", threshold=0.7)
    export(quick["out"], tmp_path / "model.pt2")
    extra = {"unknown_below.json": ""}
    torch.export.load(tmp_path / "model.pt2", extra_files=extra)
    assert json.loads(extra["unknown_below.json"]) == 0.7
    content = (tmp_path / "model.pt2").read_bytes()
    assert b'"use_pickle": true' not in content and b"data.pkl" not in content


def test_a_file_that_disagrees_is_not_kept(quick, tmp_path, monkeypatch):
    dazoo_core.train(**quick)
    wrong = FORMATS["torch"]._replace(read=lambda path: lambda images: torch.zeros(len(images), 3))
    monkeypatch.setitem(FORMATS, "torch", wrong)
    with pytest.raises(DazooError, match="differs from the run"):
        export(quick["out"], tmp_path / "files/model.pt2")
    assert not list((tmp_path / "files").iterdir())
    with pytest.raises(DazooError, match="Give a file name"):
        export(quick["out"], quick["out"] / "model.safetensors")
