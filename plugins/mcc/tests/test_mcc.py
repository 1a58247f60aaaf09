from types import SimpleNamespace

import pytest
import torch
from dazoo_plugin_mcc.method import MCC, MCCConfig, class_confusion
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import Encoder, Task
from dazoo_core.testing import assert_matches_reference, reference_case


def test_loss_and_gradient_match_the_reference():
    case = reference_case(__file__, "mcc")
    assert_matches_reference(case, lambda z: class_confusion(z, **case["params"]))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(2, 12), st.integers(2, 40), st.sampled_from([0, 1, 30, 300, 1e4]), st.integers(0, 99))
def test_loss_is_a_share_with_a_finite_gradient(rows, classes, scale, seed):
    logits = (scale * torch.randn(rows, classes, generator=torch.Generator().manual_seed(seed))).requires_grad_()
    loss = class_confusion(logits, 2.5)
    loss.backward()
    assert 0 <= loss <= 1
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize(("steps", "factor"), [(300, 1.15**-0.75), (10_000, 6**-0.75), (40_000, 6**-0.75)])
def test_the_rate_half_way_falls_no_faster_than_the_authors(steps, factor):
    task = Task("closed-set", ["a", "b"], 1, 8, 8, 16, "all")
    method = MCC(Encoder(torch.nn.Identity(), 4, [], True), task, MCCConfig())
    assert method.lr_factor(SimpleNamespace(steps=steps, progress=0.5)) == pytest.approx(factor)
