import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_miro.method import MIRO, gaussian_misfit

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method


def test_misfit_on_a_worked_example():
    maps = torch.tensor([[[1.0, 2], [3, 2]]])  # one image, two places, two channels
    expected = ((1 + 9) / 2 / 1 + math.log(1) + 4 / 4 + math.log(4)) / 2 / 2
    assert gaussian_misfit(maps, torch.zeros_like(maps), torch.tensor([1.0, 4])) == pytest.approx(expected)


def test_every_stage_is_drawn_towards_the_first_weights():
    images, labels = tiny_images(6), torch.arange(6) % 3
    method, before, pretrained = (tiny_method(MIRO, neck=0, weight=0.3) for _ in range(3))
    for weight in (*method.backbone.parameters(), *before.backbone.parameters()):
        weight.data += 0.1
    (gradients,) = Stepper(method).take(images, labels).gradients
    loss = F.cross_entropy(before(images), labels)
    for depth, spread in enumerate(before.spreads):  # depth 0 is the stem, which is empty here
        variance = (F.softplus(spread) + 1e-5).view(-1, 1, 1)
        assert variance.flatten().tolist() == pytest.approx([0.1] * len(spread))
        gap = before.backbone.layers[:depth](images) - pretrained.backbone.layers[:depth](images).detach()
        loss += 0.3 * (gap**2 / variance + variance.log()).mean() / 2
    assert "spreads.4" in gradients
    assert_gradient(gradients, loss, before)
