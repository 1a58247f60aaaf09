"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_mdd.method import MDD

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_the_adversary_lowers_the_disparity_and_the_features_raise_it():
    method, before = (tiny_method(MDD, neck=8, dropout=0, weight=0.7) for _ in range(2))
    (gradients,) = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    features = before.embed(torch.cat([SOURCE, TARGET]))
    logits = before.head(features)
    on_source, on_target = before.adversary(features).softmax(1)[range(12), logits.argmax(1)].chunk(2)
    disparity = -0.7 * (4 * on_source.log() + (1 - on_target).log()).mean()
    task = F.cross_entropy(logits[:6], LABELS)
    assert_gradient(gradients, disparity, before, under="adversary")
    assert_gradient(gradients, task, before, under="head")
    assert_gradient(gradients, task - 0.1 * ramp(0.2) * disparity, before, under="backbone")
