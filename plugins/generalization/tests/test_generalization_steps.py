"""Whole steps against the papers' formulas, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_generalization.risks import IRM, GroupDRO, VREx, invariance_penalty

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

IMAGES, LABELS = tiny_images(8), torch.arange(8) % 3


def one_step(cls, **options):
    """The gradients, the method as it was before them, and its loss on each of two sources."""
    method, before = (tiny_method(cls, {"sources": 2}, neck=0, **options) for _ in range(2))
    (gradients,) = Stepper(method).take(IMAGES, LABELS).gradients
    return gradients, before, F.cross_entropy(before(IMAGES), LABELS, reduction="none").view(2, 4).mean(1)


def test_irm_lowers_its_penalty():
    gradients, before, risks = one_step(IRM)
    penalty = invariance_penalty(before(IMAGES).view(2, 4, 3), LABELS.view(2, 4))
    assert_gradient(gradients, (risks.mean() + 100 * penalty) / 100, before)


def test_vrex_lowers_the_variance_of_the_risks():
    gradients, before, risks = one_step(VREx)
    assert_gradient(gradients, (risks.mean() + 10 * (risks[0] - risks[1]) ** 2 / 4) / 10, before)


def test_groupdro_gives_more_weight_to_the_source_with_the_higher_loss():
    gradients, before, risks = one_step(GroupDRO, rate=3)
    weights = (3 * risks.detach()).exp()
    assert_gradient(gradients, weights @ risks / weights.sum(), before)
