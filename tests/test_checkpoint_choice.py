import pytest
import torch

import dazoo_core
from dazoo_core import ComparativeRule, Metric
from dazoo_core.testing import first_difference
from dazoo_core.training.selection import label_free_rules


class Noisy(Metric):
    def __call__(self, outputs):
        return float(torch.rand(()))


class Broken(Metric):
    def __call__(self, outputs):
        raise ZeroDivisionError


class Median(ComparativeRule):
    """Its favourite changes to a checkpoint that it passed over before."""

    def trace(self, outputs):
        return ""

    def compare(self, traces):
        return [-abs(at - len(traces) // 2) for at in range(len(traces))]


def install(monkeypatch, **extra):
    for module in "run.assembly", "training.selection":
        monkeypatch.setattr(f"dazoo_core.{module}.label_free_rules", lambda *given: label_free_rules(*given) | extra)


def test_other_installed_rules_change_nothing_and_stop_nothing(quick, tmp_path, monkeypatch):
    class Jittery(dazoo_core.Method):
        def step(self, batch, ctx):
            logits = self(batch.source.inputs + torch.rand(()))
            yield {"source": torch.nn.functional.cross_entropy(logits, batch.source.labels)}

    alone = dazoo_core.train(**quick, method=Jittery)
    install(monkeypatch, noisy=Noisy(), broken=Broken())
    beside = dazoo_core.train(**quick | {"out": tmp_path / "beside"}, method=Jittery)
    assert alone.selection == beside.selection
    assert first_difference(quick["out"], tmp_path / "beside") is None
    assert "noisy" in beside.history[-1]["rules"] and "broken" not in beside.history[-1]["rules"]
    with pytest.raises(ZeroDivisionError):
        dazoo_core.train(**quick | {"out": tmp_path / "broken"}, select="broken")


def test_a_comparative_rule_can_go_back_to_an_earlier_checkpoint(quick, tmp_path, monkeypatch):
    install(monkeypatch, median=Median())
    quick |= {"options": {"schedule": "constant"}}
    assert dazoo_core.train(**quick, select="median").selection["step"] == 6
    dazoo_core.train(**quick | {"out": tmp_path / "short", "steps": 6}, select="last")
    assert first_difference(quick["out"], tmp_path / "short") is None
