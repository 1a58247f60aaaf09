import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_mme.method import MME

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_losses_on_a_worked_example():
    method = tiny_method(MME, neck=2)
    method.head.weight.data = torch.tensor([[1.0, 0], [0, 2], [0, 0]]).double()
    assert method.classify(torch.tensor([[3.0, 4]]).double()).tolist() == [pytest.approx([12, 32, 0])]
    method = tiny_method(MME, lr=1e-12)
    method.head.weight.data.zero_()
    losses = Stepper(method).take(SOURCE, LABELS, [TARGET]).losses
    assert losses == pytest.approx({"labelled": math.log(3), "entropy": -0.1 * math.log(3)})


def test_prototypes_raise_the_entropy_and_features_lower_it():
    method, before = (tiny_method(MME, neck=8, lr=1e-14) for _ in range(2))
    labelled, unlabelled = Stepper(method).take(SOURCE, LABELS, [TARGET]).gradients
    assert_gradient(labelled, F.cross_entropy(before(SOURCE), LABELS), before)
    entropy = torch.distributions.Categorical(logits=before(TARGET)).entropy().mean()
    for part, sign in (("head", -1), ("neck", 1), ("backbone", 1)):
        assert_gradient(unlabelled, sign * 0.1 * entropy, before, under=part)
