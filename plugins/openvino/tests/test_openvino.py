"""OpenVINO gives PyTorch's features, steps aside when it cannot, and tells nobody."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from dazoo_plugin_openvino.engine import Compiled, convert_network
from dazoo_plugin_predict.features import FrozenBackbone
from dazoo_plugin_speed import engine
from torch import nn

from dazoo_core import Backbone, predict, read_domain, train
from dazoo_core.run import split_backbone


@pytest.fixture
def passes(monkeypatch, tmp_path):
    """Makes every job count as large, and lists how many images OpenVINO is given."""
    counts, run = [], Compiled.__call__
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(engine, "LARGE_JOB", 0)
    monkeypatch.setattr(Compiled, "__call__", lambda self, images: counts.append(len(images)) or run(self, images))
    return counts


@pytest.mark.parametrize(("name", "tune"), [("test_vit", "head"), ("test_resnet", 1)])
def test_a_trunk_gives_pytorchs_outputs_for_any_number_of_images(name, tune):
    trunk, images = split_backbone(name, tune, (64, 32), "random").trunk, torch.rand(27, 3, 64, 32)
    compiled = convert_network(trunk, images[:2], torch.float32)
    torch.testing.assert_close(compiled(images), trunk(images), rtol=1e-3, atol=1e-4)
    assert torch.equal(compiled(images[25:]), compiled(images)[25:])


@pytest.mark.parametrize("tune", ["head", "all"])
def test_predict_goes_through_openvino_and_repeats_a_run(quick, passes, tmp_path, monkeypatch, tune):
    train(**quick, tune=tune)
    passes.clear()
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "empty"))
    rows = sorted(predict(quick["out"], quick["data"] / "green"))
    stored = [line.split(",")[-2:] for line in (quick["out"] / "predictions.csv").read_text().splitlines()[1:]]
    assert [(row.prediction, row.confidence) for row in rows] == [
        (name, pytest.approx(float(confidence), abs=1e-5)) for name, confidence in stored
    ]
    assert passes[-1] == len(rows)


class Talkative(nn.Module):
    def forward(self, images):
        logging.getLogger("library").warning("A setting is unknown.")
        return images.mean(dim=(2, 3))


def test_converting_prints_nothing_and_leaves_logging_as_it_was(caplog):
    images = torch.rand(2, 3, 8, 8)
    assert convert_network(Talkative(), images, torch.float32) and not caplog.records
    Talkative()(images)
    assert len(caplog.records) == 1


class Unknown(nn.Module):
    def forward(self, images):
        return torch.special.bessel_j0(images.mean(dim=(2, 3)))


class Untraceable(nn.Module):
    """A trace keeps what NumPy computed for its example."""

    def forward(self, images):
        return images.mean(dim=(2, 3)) + torch.from_numpy(np.std(images.numpy(), axis=(2, 3)))


@pytest.mark.parametrize("fault", ["unknown layer", "wrong trace", "no library"])
def test_pytorch_takes_over(toy_folder, passes, monkeypatch, tmp_path, fault):
    network, domain = Unknown() if fault == "unknown layer" else Untraceable(), read_domain(toy_folder / "red")
    if fault == "no library":
        monkeypatch.setattr("dazoo_plugin_openvino.engine.import_openvino", lambda: __import__("no_such_library"))
    found = FrozenBackbone(Backbone("net", network, 96)).features(domain)
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(engine, "LARGE_JOB", 1)
    assert np.array_equal(found, FrozenBackbone(Backbone("net", network, 96)).features(domain))
    assert bool(passes) == (fault == "wrong trace")


TELEMETRY = """
import pathlib
def record(*_, **__):
    with (pathlib.Path.home() / "reports").open("a") as file:
        file.write("report\\n")
class Telemetry:
    __init__ = send_event = send_error = send_stack_trace = start_session = end_session = force_shutdown = record
record()
"""
CONVERT = """
import pathlib, sys, torch
from dazoo_plugin_openvino.engine import convert_network
reports = pathlib.Path.home() / "reports"
def convert():
    images = torch.rand(2, 3, 8, 8)
    assert convert_network(torch.nn.Conv2d(3, 2, 3), images, torch.float32)(images).shape == (2, 2, 6, 6)
convert()
assert not list(pathlib.Path.home().iterdir()) and "openvino_telemetry" not in sys.modules

# A host program that loads the converter by itself does get the telemetry. Ours still adds no report.
for name in [name for name in sys.modules if name.startswith("openvino.tools")]:
    del sys.modules[name]
import openvino.tools.ovc
before = reports.read_text()
convert()
assert before.count("report") > 1 and reports.read_text() == before
"""


def test_the_telemetry_package_is_never_loaded_or_called(tmp_path):
    (package := tmp_path / "openvino_telemetry").mkdir()
    (package / "__init__.py").write_text(TELEMETRY)
    (package / "backend.py").write_text("backend_ga4 = None")
    (home := tmp_path / "home").mkdir()
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "HOME": str(home), "USERPROFILE": str(home)}
    done = subprocess.run([sys.executable, "-c", CONVERT], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
