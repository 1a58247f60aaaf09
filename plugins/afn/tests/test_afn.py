import pytest
import torch
from dazoo_plugin_afn.method import NormPreservingDropout, hard_norm_loss, stepwise_norm_loss

from dazoo_core.testing import assert_matches_reference, reference_case


def test_stepwise_loss_and_gradient_match_the_reference():
    case = reference_case(__file__, "safn")
    assert_matches_reference(case, lambda f: stepwise_norm_loss(f, **case["params"]))


def test_hard_loss_on_a_worked_example():
    assert hard_norm_loss(torch.tensor([[3.0, 4.0], [5.0, 12.0]]), radius=25) == (9 - 25) ** 2


def test_gradient_is_finite_at_zero():
    features = torch.zeros(2, 3, requires_grad=True)
    (stepwise_norm_loss(features, 1.0) + hard_norm_loss(features, 25)).backward()
    assert features.grad.isfinite().all()


def test_dropout_keeps_the_squared_norm():
    torch.manual_seed(0)
    assert NormPreservingDropout(0.5)(torch.ones(100_000)).square().mean() == pytest.approx(1, abs=0.02)
