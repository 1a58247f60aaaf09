import torch
from dazoo_plugin_mcc.method import class_confusion
from hypothesis import given, settings
from hypothesis import strategies as st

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
