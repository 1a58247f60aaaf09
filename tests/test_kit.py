"""Each check of the kit fails on a method with the fault that it looks for."""

import sys
import textwrap

import pytest

from dazoo_core import use_plugin_file
from dazoo_core.plugins.registry import PLUGIN_FILES, registry
from dazoo_core.testing import assert_conforms, checks_for

START = '''
import random
import torch
import torch.nn.functional as F
from dazoo_core import Method

class Faulty(Method):
    """Has one fault."""

    count = 0

    def extra(self, batch, features):
        return 0

    def step(self, batch, ctx):
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        loss = F.cross_entropy(source.logits, batch.source.labels)
        yield {"loss": loss + self.extra(batch, target.features)}
'''

FAULTS = {
    "declares": ("__doc__ = None", "no docstring"),
    "learns": ("def lr_factor(self, ctx): return 0", "easy toy shift"),
    "adapts": ("", "It does not adapt"),
    "backbones": ("def extra(self, batch, f): return batch.source.inputs[:, :, 0, 0].mean()", "declare in Needs"),
    "repeats": ("def extra(self, batch, f): return random.random() * f.mean()", "torch's global generator"),
    "resumes": ("def extra(self, batch, f):\n    self.count += 1\n    return self.count * f.mean()", "in buffers"),
    "processes": ("def extra(self, batch, f): return batch.target.inputs.std() * f.mean()", "ctx.gather"),
    "bf16": (
        "def extra(self, batch, f):\n"
        "    with self.backbone.autocast(f):\n"
        "        return (F.linear(f.new_ones(1), f.new_ones(1, 1)) + 1e-3 - 1).log().sum()",
        "outside autocast",
    ),
    "saves": (
        "def embed(self, inputs): return super().embed(inputs - inputs.mean(0))",
        "neither random numbers nor batch statistics",
    ),
}


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setenv(PLUGIN_FILES, "")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    registry.cache_clear()


def test_every_check_has_a_fault():
    assert set(checks_for("source-only")) == {*FAULTS, "listing"}


@pytest.mark.parametrize("check", [pytest.param(c, marks=[pytest.mark.slow] * (c == "processes")) for c in FAULTS])
def test_a_faulty_method_fails_with_a_remedy(check, tmp_path):
    fault, remedy = FAULTS[check]
    (tmp_path / "faulty.py").write_text(START + textwrap.indent(fault, "    "))
    use_plugin_file(tmp_path / "faulty.py")
    with pytest.raises(AssertionError, match=remedy):
        assert_conforms("faulty", check)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "function", "broken"),
    [
        ("dann", "reverse_gradient", lambda features, strength: features),
        ("mcc", "class_confusion", lambda logits, temperature: logits.softmax(1).amax(1).mean()),
    ],
    ids=["no reversal", "a turned sign"],
)
def test_a_method_whose_term_is_broken_does_not_adapt(name, function, broken, monkeypatch):
    monkeypatch.setattr(pytest.importorskip(f"dazoo_plugin_{name}.method"), function, broken)
    with pytest.raises(AssertionError, match="It does not adapt"):
        assert_conforms(name, "adapts")


def test_a_plugin_that_imports_torch_fails_the_listing_check(tmp_path, monkeypatch):
    hook = "@hookimpl\ndef dazoo_methods(): return [MethodSpec('heavy', Faulty)]"
    (tmp_path / "heavy.py").write_text(f"{START}\nfrom dazoo_core import MethodSpec, hookimpl\n{hook}")
    (about := tmp_path / "heavy-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: heavy\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[dazoo]\nheavy = heavy\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    registry.cache_clear()
    with pytest.raises(AssertionError, match="imports torch"):
        assert_conforms("heavy", "listing")
