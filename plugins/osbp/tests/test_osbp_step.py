"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_osbp.method import OSBP

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_the_head_pulls_unknown_to_a_half_and_the_features_push_it_from_its_mean():
    method, before = (tiny_method(OSBP, neck=0) for _ in range(2))
    (gradients,) = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    task = F.cross_entropy(before.head(before.embed(SOURCE)), LABELS)
    unknown = before.head(before.embed(TARGET)).softmax(1)[:, -1]
    pull, push = (F.binary_cross_entropy(unknown, torch.full_like(unknown, t)) for t in (0.5, unknown.mean().item()))
    assert_gradient(gradients, task + pull, before, under="head")
    assert_gradient(gradients, task - 2 * ramp(0.2, 5) * push, before, under="backbone")
