"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_ddaig.method import DDAIG

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

IMAGES, LABELS, DOMAINS = tiny_images(6), torch.arange(6) % 3, torch.arange(6) // 3
# With so low a rate, all three updates start from the same weights.
OPTIONS = {"neck": 0, "lr": 1e-16, "channels": 4, "mix": 0.3}


def test_perturbations_keep_the_class_and_lose_the_domain_and_are_learnt_from():
    method, before = (tiny_method(DDAIG, {"sources": 2}, **OPTIONS) for _ in range(2))
    generator, label, domain = Stepper(method, step=2, steps=10).take(IMAGES, LABELS).gradients
    changed = IMAGES + 0.3 * before.dotnet(IMAGES)
    perturbed = F.cross_entropy(before(changed), LABELS)
    assert_gradient(generator, perturbed - F.cross_entropy(before.domain_network(changed), DOMAINS), before)
    assert_gradient(label, 0.7 * F.cross_entropy(before(IMAGES), LABELS) + 0.3 * perturbed, before)
    assert_gradient(domain, F.cross_entropy(before.domain_network(IMAGES), DOMAINS, label_smoothing=0.1), before)


def test_the_authors_digit_recipe_has_plain_momentum_and_drops_at_epochs_20_and_40_of_50():
    method = tiny_method(DDAIG, **DDAIG.variants["paper"] | {"drop_at": 0.4})
    factors = [method.lr_factor(SimpleNamespace(progress=epoch / 50)) for epoch in (0, 19, 20, 39, 40, 49)]
    assert factors == pytest.approx([1, 1, 0.1, 0.1, 0.01, 0.01])
    assert [optimizer.defaults["nesterov"] for optimizer in method.optimizers().values()] == [False] * 3
