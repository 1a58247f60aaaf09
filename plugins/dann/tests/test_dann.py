import pytest
import torch
import torch.nn.functional as F

from dazoo_core import domain_loss, ramp, reverse_gradient
from dazoo_core.testing import assert_matches_reference, reference_case


def test_loss_and_reversed_gradient_match_the_reference():
    case = reference_case(__file__, "dann")

    def loss(f_s, f_t, disc_weight, disc_bias):
        features = reverse_gradient(torch.cat([f_s, f_t]), case["params"]["grl_coefficient"])
        return domain_loss(F.linear(features, disc_weight, disc_bias))

    assert_matches_reference(case, loss)


def test_ramp_matches_the_reference():
    case = reference_case(__file__, "grl_general")
    p = case["params"]
    found = [p["lo"] + (p["hi"] - p["lo"]) * ramp(step / p["max_iters"]) for step in case["inputs"]["steps"].tolist()]
    assert found == pytest.approx(case["expected"]["coefficients"], rel=1e-8)


def test_loss_is_finite_for_saturated_logits():
    logits = torch.tensor([[-1e4], [1e4]], requires_grad=True)
    domain_loss(logits).backward()
    assert logits.grad.flatten().tolist() == [-0.5, 0.5]
