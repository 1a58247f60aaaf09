"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_dann.method import DANN

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_the_discriminator_lowers_the_domain_loss_and_the_features_raise_it():
    method, before = (tiny_method(DANN, neck=0, discriminator=8, weight=0.7) for _ in range(2))
    (gradients,) = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    on_source, on_target = before.discriminator(before.embed(torch.cat([SOURCE, TARGET]))).sigmoid().chunk(2)
    domain = -0.7 * (on_source.log() + (1 - on_target).log()).mean() / 2
    task = F.cross_entropy(before(SOURCE), LABELS)
    assert_gradient(gradients, domain, before, under="discriminator")
    assert_gradient(gradients, task, before, under="head")
    assert_gradient(gradients, task - ramp(0.2) * domain, before, under="backbone")
