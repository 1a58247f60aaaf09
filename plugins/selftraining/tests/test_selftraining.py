import math

import pytest
import torch
from dazoo_plugin_selftraining.fixmatch import consistency_loss
from dazoo_plugin_selftraining.simpal import unanimous
from dazoo_plugin_selftraining.srdc import auxiliary_distribution, centre_logits
from hypothesis import given, settings
from hypothesis import strategies as st


def test_consistency_counts_confident_rows_and_divides_by_all():
    weak = torch.tensor([[0.02, 0.98], [0.6, 0.4]]).log().requires_grad_()
    strong = torch.tensor([[0.75, 0.25], [0.5, 0.5]]).log().requires_grad_()
    loss = consistency_loss(weak, strong, 0.95)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(4) / 2)
    assert weak.grad is None
    assert consistency_loss(weak, strong, 0.99) == 0


def test_auxiliary_distribution_follows_its_formula():
    probabilities = torch.randn(6, 4, generator=torch.Generator().manual_seed(0)).softmax(1)
    expected = probabilities / probabilities.sum(0).sqrt()
    torch.testing.assert_close(auxiliary_distribution(probabilities.log()), expected / expected.sum(1, keepdim=True))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(2, 9), st.integers(2, 30), st.sampled_from([0, 1, 1e4]), st.integers(0, 99))
def test_auxiliary_distribution_is_one_also_for_absent_classes(rows, classes, scale, seed):
    logits = scale * torch.randn(rows, classes, generator=torch.Generator().manual_seed(seed))
    torch.testing.assert_close(auxiliary_distribution(logits).sum(1), torch.ones(rows))


def test_centre_logits_follow_their_formula():
    features = torch.tensor([[1.0, 2.0]], requires_grad=True)
    logits = centre_logits(features, torch.tensor([[1.0, 2.0], [1.0, 0.0]]))
    logits.sum().backward()
    assert logits.tolist() == [pytest.approx([1, 0.2])]
    assert features.grad.isfinite().all()


def test_only_rows_on_which_all_heads_agree_get_a_label():
    answers = torch.tensor([[0, 1, 2, 2], [0, 1, 2, 0], [0, 2, 2, 0]])
    assert unanimous(torch.eye(3)[answers]).tolist() == [0, -1, 2, -1]
