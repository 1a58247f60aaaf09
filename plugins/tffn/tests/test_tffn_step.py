"""A whole step against the docstring's formulas, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_tffn.method import TFFN, filtration_consistency

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
# With so low a rate, both updates start from the same weights.
OPTIONS = {"neck": 0, "lr": 1e-14, "discriminator": 8, "dropout": 0, "confidence": 0, "student": 0.7}


def test_filtering_and_repairing_follow_their_formulas():
    method, before = (tiny_method(TFFN, {"sources": 2}, **OPTIONS) for _ in range(2))
    filtering, repairing = Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients
    features = before.embed(torch.cat([SOURCE, TARGET]))
    gates = before.filtration(features).sigmoid()
    filtered = 2 * gates * features
    source, target = filtered.chunk(2)
    wanted, given = method.class_shares + 1e-6
    taught = F.normalize(before.head(target).detach().softmax(1) * wanted / given, p=1)
    task = F.cross_entropy(before.head(source), LABELS)
    task += 0.7 * ramp(0.2) * F.cross_entropy(before.student(target), taught.argmax(1))
    domain = 0.3 * F.cross_entropy(before.discriminator(filtered), torch.tensor([0] * 3 + [1] * 3 + [2] * 6))
    consistency = filtration_consistency(gates, method.class_gates, torch.cat([LABELS, taught.argmax(1)]), 1, 0.2)
    assert_gradient(filtering, domain, before, under="discriminator")
    for part in ("backbone", "filtration"):
        assert_gradient(filtering, task + ramp(0.2) * (consistency - domain), before, under=part)
    assert_gradient(repairing, task + 0.7 * F.cross_entropy(before.student(target), taught), before)
