"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_mcc.method import MCC, class_confusion

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_all_layers_lower_the_targets_confusion():
    method, before = (tiny_method(MCC, neck=0, weight=0.7) for _ in range(2))
    (gradients,) = Stepper(method).take(SOURCE, LABELS, [TARGET]).gradients
    loss = F.cross_entropy(before(SOURCE), LABELS) + 0.7 * class_confusion(before(TARGET), 2.5)
    assert_gradient(gradients, loss, before)
