"""Whole steps against the papers' formulas, so that no term can be lost or change its sign."""

import torch
import torch.nn.functional as F
from dazoo_plugin_adversarial.adda import ADDA
from dazoo_plugin_adversarial.bsp import BSP
from dazoo_plugin_adversarial.dctn import DCTN
from dazoo_plugin_adversarial.pada import PADA

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
# With so low a rate, every update of a step starts from the same weights.
STILL = {"neck": 0, "lr": 1e-14}


def one_step(cls, sources=1, **options):
    """Each update's gradients, and the method as it was before them."""
    options |= STILL | {"discriminator": 8, "weight": 0.7}
    method, before = (tiny_method(cls, {"sources": sources}, **options) for _ in range(2))
    if cls is PADA:
        method.class_weights.copy_(torch.tensor([1, 0.5, 0]))
    return Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients, before


def domain_losses(model, source, target):
    """The discriminator's loss on each source image and on each target image."""
    on_source, on_target = model.discriminator(torch.cat([source, target])).sigmoid()[:, 0].chunk(2)
    return -on_source.log(), -(1 - on_target).log()


def test_bsp_is_dann_with_smaller_leading_singular_values():
    (gradients,), before = one_step(BSP, penalty=0.01)
    sides = before.embed(SOURCE), before.embed(TARGET)
    domain = 0.7 * torch.cat(domain_losses(before, *sides)).mean()
    task = F.cross_entropy(before(SOURCE), LABELS) + 0.01 * sum(torch.linalg.norm(side, 2) ** 2 for side in sides)
    assert_gradient(gradients, domain, before, under="discriminator")
    assert_gradient(gradients, task - ramp(0.2) * domain, before, under="backbone")


def test_pada_is_dann_with_weighted_classes():
    (gradients,), before = one_step(PADA)
    weights = torch.tensor([1, 0.5, 0]).double()
    on_source, on_target = domain_losses(before, before.embed(SOURCE), before.embed(TARGET))
    domain = 0.7 * (weights[LABELS] * on_source + 0.5 * on_target).mean() / 2
    task = F.cross_entropy(before(SOURCE), LABELS, weights)
    assert_gradient(gradients, domain, before, under="discriminator")
    assert_gradient(gradients, task - ramp(0.2) * domain, before, under="backbone")


def test_addas_encoder_makes_the_target_pass_for_the_source():
    (first, second), before = one_step(ADDA)
    on_source, on_target = domain_losses(before, before.embed(SOURCE).detach(), before.embed(TARGET))
    assert_gradient(first, (on_source + on_target).mean() / 2, before)
    assert_gradient(second, -0.7 * (1 - (-on_target).exp()).log().mean(), before, under="backbone")


def test_dctn_confuses_each_sources_discriminator_and_learns_from_the_vote():
    (first, second), before = one_step(DCTN, sources=2, confidence=0)
    blocks, target = before.embed(SOURCE).chunk(2), before.embed(TARGET)
    on_source = torch.stack([before.discriminators(block)[at] for at, block in enumerate(blocks)]).sigmoid()
    on_target = before.discriminators(target).sigmoid()
    assert_gradient(first, -(on_source.log().mean() + (1 - on_target).log().mean()) / 2, before)
    confusion = -sum((verdicts * (1 - verdicts)).log().mean() for verdicts in (on_source, on_target)) / 4
    task = F.cross_entropy(torch.cat([before.head(block)[at] for at, block in enumerate(blocks)]), LABELS)
    guessed = sum(F.cross_entropy(logits, before(TARGET).argmax(1)) for logits in before.head(target)) / 2
    assert_gradient(second, task + ramp(0.2) * (0.7 * confusion + guessed), before)
