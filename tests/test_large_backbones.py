"""Mixed precision, gradient checkpointing, clipping, compiling, running out of memory, and the curves."""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_memory.recompute import recompute_in_backward
from torch import nn

from dazoo_core import DazooError, Method, MethodConfig, load, train
from dazoo_core.nn.state import load_tensors, save_tensors
from dazoo_core.testing import first_difference
from dazoo_core.training.interrupts import Interrupted
from dazoo_core.training.updates import Updater


class TwoPasses(Method):
    config: MethodConfig
    stop_at = None

    def step(self, batch, ctx):
        if ctx.step == self.stop_at:
            signal.raise_signal(signal.SIGTERM)
        loss = F.cross_entropy(self(batch.source.inputs), batch.source.labels)
        self.backbone.eval()
        again = self(batch.source.inputs).square().mean()
        self.backbone.train()
        yield {"source": loss, "again": again}


@pytest.fixture
def run(quick):
    return quick | {"method": TwoPasses, "select": "last", "precision": "fp32", "steps": 4}


def interrupted(options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(TwoPasses, "stop_at", 1)
        train(**options)
    return train(**options)


def updater(dtype=None, clip=None):
    """Two optimizers that share a weight, each of which steps by its whole gradient."""
    weight = nn.Parameter(torch.zeros(4))
    optimizers = {name: torch.optim.SGD([weight], lr=1) for name in "ab"}
    backbone = SimpleNamespace(training_dtype=dtype)
    method = SimpleNamespace(optimizers=lambda: optimizers, parameters=lambda: [weight], backbone=backbone)
    return weight, Updater(method, torch.device("cpu"), clip)


@pytest.mark.parametrize("dtype", [None, torch.float16])
def test_clipping_limits_the_true_gradient(dtype):
    weight, own = updater(dtype, clip=1)
    own.apply({"small": 0.25 * weight.sum()})
    torch.testing.assert_close(weight.data, torch.full((4,), -0.5))
    own.apply({"large": 100 * weight.sum()})
    torch.testing.assert_close(weight.data, torch.full((4,), -1.5))


def test_an_fp16_overflow_skips_the_update_and_halves_the_scale():
    weight, own = updater(torch.float16)
    own.apply({"loss": weight.half().float().sum()})  # the first scale, 65536, is more than fp16 holds
    assert not weight.any()
    resumed_weight, resumed = updater(torch.float16)
    resumed.load(own.state())
    resumed.apply({"loss": resumed_weight.half().float().sum()})
    assert resumed_weight.tolist() == [-2] * 4


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_a_mixed_precision_run_resumes_exactly(run, tmp_path, precision):
    result = interrupted(run | {"precision": precision})
    train(**run | {"precision": precision, "out": tmp_path / "whole"})
    assert (result.resumed_from, result.environment["training_precision"][-7:]) == (2, "float16")
    assert first_difference(run["out"], tmp_path / "whole") is None


def test_gradient_checkpointing_changes_no_weight_and_no_statistic(run, tmp_path):
    train(**run, grad_checkpointing=True)
    train(**run | {"out": tmp_path / "plain"})
    assert first_difference(run["out"], tmp_path / "plain") is None


def test_a_checkpointed_run_leaves_no_weights_for_the_next_cell_to_carry(run):
    weights = []

    class Watched(TwoPasses):
        def build(self):
            super().build()
            weights.extend(map(weakref.ref, self.backbone.parameters()))

    gc.disable()
    try:
        train(**run | {"method": Watched}, grad_checkpointing=True)
        assert {weight() is None for weight in weights} == {True}
    finally:
        gc.enable()


_PAGES_AFTER_A_RUN = """
import sys, dazoo_core
from dazoo_core.testing import toy_dataset
from dazoo_plugin_memory.allocator import has_huge_pages
options = {"source": "red", "target": "green", "backbone": "digit-net", "size": 16, "steps": 1, "batch": 4}
dazoo_core.train(data=toy_dataset(), precision="fp32", tune=sys.argv[1], out=sys.argv[2], **options)
print(has_huge_pages())
"""


@pytest.mark.slow
@pytest.mark.parametrize(("tune", "huge"), [("all", "True"), ("head", "False")])
def test_only_a_whole_backbone_in_full_precision_gets_huge_pages(tmp_path, tune, huge):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        pytest.skip("This system has no huge pages.")
    environment = {name: value for name, value in os.environ.items() if name != "THP_MEM_ALLOC_ENABLE"}
    environment["DAZOO_TUNE_PROCESS"] = "1"
    command = [sys.executable, "-c", _PAGES_AFTER_A_RUN, tune, tmp_path / "run"]
    assert subprocess.check_output(command, env=environment, text=True).split()[-1] == huge


def test_a_recomputed_stage_keeps_only_its_input():
    stage, kept = nn.Sequential(nn.Linear(4, 64), nn.GELU(), nn.Dropout(), nn.Linear(64, 4)), []
    recompute_in_backward(stage)
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor) or tensor, lambda tensor: tensor):
        stage(torch.ones(8, 4, requires_grad=True)).sum().backward()
    assert sum(tensor.numel() for tensor in kept) == 8 * 4
    assert stage[0].weight.grad.any()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler on a CPU")
def test_a_compiled_run_saves_the_model_of_a_plain_one(run, tmp_path):
    network = nn.Sequential(nn.Sequential(nn.Flatten(), nn.Linear(768, 8), nn.BatchNorm1d(8)))
    options = run | {"method": "source-only", "backbone": network}
    graphs = torch._dynamo.utils.counters["stats"]
    before = graphs["unique_graphs"]
    train(**options, compile=True, grad_checkpointing=True)
    assert graphs["unique_graphs"] > before
    train(**options | {"out": tmp_path / "plain"})
    assert first_difference(run["out"], tmp_path / "plain", 1e-4) is None
    assert load(run["out"], backbone=network).classes == ["bars", "checks", "columns"]


@pytest.mark.parametrize("cause", [lambda: torch.empty(2**60, dtype=torch.uint8), lambda: bytearray(2**60)])
def test_running_out_of_memory_names_the_options_that_help(run, monkeypatch, cause):
    monkeypatch.setattr(TwoPasses, "before_epoch", lambda *_: cause())
    with pytest.raises(DazooError, match=r"Out of memory on cpu.*--grad-checkpointing.*--batch"):
        train(**run)


def test_curves_have_each_step_once_after_a_resume(run):
    interrupted(run | {"tensorboard": True})
    points = [json.loads(line) for line in (run["out"] / "curves.jsonl").read_text().splitlines()]
    assert [point["step"] for point in points] == [1, 2, 3, 4]
    assert any(run["out"].glob("tensorboard/events.*"))


def test_the_checkpoint_writer_takes_every_type_and_layout(tmp_path):
    weight = torch.arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    tensors = {"last": weight, "alias": weight, "slice": weight[1, :, ::2], "none": torch.zeros(0, 3)}
    for dtype in (torch.bool, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64):
        tensors |= {f"{dtype}": torch.arange(3).to(dtype), f"one {dtype}": torch.tensor(1, dtype=dtype)}
    save_tensors(tmp_path / "file", tensors, {"facts": {"é": [1]}})
    read, metadata = load_tensors(tmp_path / "file")
    torch.testing.assert_close(read, tensors, rtol=0, atol=0)
    assert metadata == {"facts": {"é": [1]}}
