"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_afn.method import AFN

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_the_features_of_both_domains_are_drawn_outwards():
    method, before = (tiny_method(AFN, neck=8, dropout=0, delta=0.3, entropy=0.1) for _ in range(2))
    (gradients,) = Stepper(method).take(SOURCE, LABELS, [TARGET]).gradients
    lengths = sum(before.embed(images).norm(dim=1).mean() for images in (SOURCE, TARGET))
    entropy = torch.distributions.Categorical(logits=before(TARGET)).entropy().mean()
    # The stepwise loss has the gradient of -2 delta |f|.
    loss = F.cross_entropy(before(SOURCE), LABELS) - 0.05 * 2 * 0.3 * lengths + 0.1 * entropy
    assert_gradient(gradients, loss, before)
