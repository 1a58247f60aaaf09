import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_ovanet.method import OVANet, one_vs_all_loss, open_set_entropy, with_unknown

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method


def test_losses_on_a_worked_example():
    odds = torch.tensor([[0.8, 0.6, 0.1]]).logit()
    assert one_vs_all_loss(odds, torch.tensor([0])) == pytest.approx(-(math.log(0.8) + math.log(0.4)) / 2)
    assert open_set_entropy(torch.tensor([[0.0, 80]])) == pytest.approx(math.log(2) / 2)


def test_only_the_nearest_class_accepts_or_rejects():
    logits = torch.tensor([[2.0, 1], [2, 1]])
    assert with_unknown(logits, torch.tensor([[0.1, -9], [-0.1, 9]])).argmax(1).tolist() == [0, 2]


def test_a_step_follows_the_formula():
    source, target, labels = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
    method, before = tiny_method(OVANet), tiny_method(OVANet)
    (gradients,) = Stepper(method).take(source, labels, [target]).gradients
    before.one_vs_all.weight.data = F.normalize(before.one_vs_all.weight.data)
    accepts, on_target = (before.one_vs_all(before.embed(x)).view(6, 2, 3).softmax(1)[:, 1] for x in (source, target))
    loss = F.cross_entropy(before.head(before.embed(source)), labels)
    for row, label in zip(accepts, labels, strict=True):
        loss -= (row[label].log() + (1 - max(row[k] for k in range(3) if k != label)).log()) / 2 / 6
    assert_gradient(gradients, loss + 0.1 * torch.distributions.Bernoulli(on_target).entropy().mean(), before)
