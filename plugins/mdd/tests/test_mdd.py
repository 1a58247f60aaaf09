import torch
from dazoo_plugin_mdd.method import disparity_loss

from dazoo_core.testing import assert_matches_reference, reference_case


def test_loss_and_gradient_match_the_reference():
    case = reference_case(__file__, "mdd")

    def loss(z_s, z_t, z_s_adv, z_t_adv):
        return disparity_loss(torch.cat([z_s, z_t]), torch.cat([z_s_adv, z_t_adv]), **case["params"])

    assert_matches_reference(case, loss, atol=1e-4)  # the reference has an epsilon inside its logarithm


def test_loss_is_finite_when_the_adversary_agrees_with_certainty():
    logits = torch.tensor([[1e4, 0.0, 0.0]] * 2, requires_grad=True)
    loss = disparity_loss(logits, logits, margin=4)
    loss.backward()
    assert loss.isfinite()
    assert logits.grad[1].tolist() == [1, -0.5, -0.5]
