"""What only a GPU can show. `pytest -m gpu` runs these, and they skip without one."""

import signal

import pytest
import torch

from dazoo_core import DazooError, Method, available, bench, evaluate, train
from dazoo_core.testing import first_difference, toy_run
from dazoo_core.training.interrupts import Interrupted

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
EXACT = {"device": "cuda", "precision": "fp64", "freeze_bn": True, "select": "last"}


@pytest.mark.parametrize("precision", ["fp32", "auto", "fp16"])
@pytest.mark.parametrize("method", [method["name"] for method in available("methods")])
def test_every_method_trains(method, precision, tmp_path):
    result = train(toy_run(method, tmp_path, device="cuda", precision=precision))
    assert result.environment["device"].startswith("cuda")
    assert 0 <= result.scores["blue"][result.headline] <= 100


@pytest.mark.parametrize(
    "options", [{"tune": "head"}, {"precision": "fp16"}, {"compile": True, "grad_checkpointing": True, "clip": 5}]
)
def test_a_gpu_s_model_has_learnt_and_runs_on_a_cpu(quick, options):
    train(**quick | {"device": "cuda", "steps": 150} | options)
    scores = evaluate(quick["out"], quick["data"] / "red", device="cpu")
    assert next(iter(scores.values()))["accuracy"] > 80


def test_a_run_resumes(quick, tmp_path):
    def stop(self, ctx):
        signal.raise_signal(signal.SIGTERM)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Method, "before_epoch", stop)
        train(**quick | EXACT)
    assert train(**quick | EXACT).resumed_from == 1
    train(**quick | EXACT | {"out": tmp_path / "whole"})
    assert first_difference(quick["out"], tmp_path / "whole", 1e-8) is None


def test_running_out_of_memory_names_the_options_that_help(quick, monkeypatch):
    monkeypatch.setattr(Method, "before_epoch", lambda *_: torch.empty(2**45, device="cuda"))
    with pytest.raises(DazooError, match=r"Out of memory on cuda.*--grad-checkpointing"):
        train(**quick | {"device": "cuda"})


def test_two_workers_give_the_scores_of_one(grid, tmp_path):
    grid |= EXACT | {"seeds": "0,1"}
    one, two = bench(**grid), bench(**grid | {"jobs": 2, "out": tmp_path / "two"})
    assert [cell.record["scores"] for cell in one] == [cell.record["scores"] for cell in two]


@two_gpus
def test_two_gpus_agree_with_one(quick, tmp_path):
    train(**quick | EXACT, procs=2)
    train(**quick | EXACT | {"out": tmp_path / "one"})
    assert first_difference(quick["out"], tmp_path / "one", 1e-8) is None
