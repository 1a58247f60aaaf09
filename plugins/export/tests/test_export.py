import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from dazoo_plugin_export.export import export
from dazoo_plugin_export.formats import FORMATS
from PIL import Image

import dazoo_core
from dazoo_core import DazooError

WITHOUT_DAZOO = """
import json, sys, torch
extra = {"classes.json": ""}
model = torch.export.load(sys.argv[1], extra_files=extra).module()
print(json.dumps([json.loads(extra["classes.json"]), model(torch.full((5, 3, 16, 16), 0.5))[4].tolist()]))
assert not any(name.startswith(("dazoo", "timm")) for name in sys.modules)
"""


def onnx_answers(file, paths):
    """What a program does that has only the file: the recipe of the manual."""
    session = onnxruntime.InferenceSession(file)
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    side, size = facts["preprocessing"]["resize"], facts["preprocessing"]["crop"]
    edge = (side - size) // 2
    pixels = np.stack([Image.open(path).convert("RGB").resize((side, side), Image.BILINEAR) for path in paths])
    images = pixels[:, edge : edge + size, edge : edge + size].transpose(0, 3, 1, 2).astype(np.float32) / 255
    (probabilities,) = session.run(None, {"images": images})
    return facts, [facts["classes"][at] for at in probabilities.argmax(1)], probabilities.max(1)


@pytest.mark.parametrize(
    ("backbone", "tune"),
    [
        ("digit-net", "all"),
        pytest.param("resnet10t", "all", marks=pytest.mark.slow),
        pytest.param("test_vit", 1, marks=pytest.mark.slow),
    ],
)
def test_onnx_runtime_repeats_predict(quick, tmp_path, cli, backbone, tune):
    dazoo_core.train(
        **quick | {"backbone": backbone, "size": 32, "steps": 4}, weights="random", tune=tune, select="last"
    )
    assert cli("export", quick["out"], "--format", "onnx", "--out", tmp_path / "model.onnx")[0] == 0
    rows = dazoo_core.predict(quick["out"], quick["data"] / "blue")
    facts, names, confidence = onnx_answers(tmp_path / "model.onnx", [row.path for row in rows])
    assert names == [row.prediction for row in rows] and facts["unknown_below"] is None
    assert confidence == pytest.approx([row.confidence for row in rows], abs=1e-4)
    assert b".py" not in (tmp_path / "model.onnx").read_bytes()[:20_000]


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
