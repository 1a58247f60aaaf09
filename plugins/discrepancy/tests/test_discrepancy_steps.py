"""Whole steps against the papers' formulas, so that no term can be lost or change its sign."""

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_discrepancy.coral import CORAL
from dazoo_plugin_discrepancy.dan import DAN, JAN, joint_kernel
from dazoo_plugin_discrepancy.distances import covariance_distance, gaussian_kernel, mmd, moment_distance
from dazoo_plugin_discrepancy.mcd import M3SDA, MCD
from dazoo_plugin_discrepancy.mfsan import MFSAN

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
BOTH = torch.cat([SOURCE, TARGET])
# With so low a rate, every update of a step starts from the same weights.
STILL = {"neck": 0, "lr": 1e-14}


def one_step(cls, task, **options):
    """Each update's gradients, and the method as it was before them."""
    method, before = (tiny_method(cls, task, **STILL | options, weight=0.7) for _ in range(2))
    return Stepper(method, step=2, steps=10).take(SOURCE, LABELS, [TARGET]).gradients, before


@pytest.mark.parametrize(
    ("cls", "task", "distance"),
    [
        (DAN, {}, lambda features, logits: mmd(gaussian_kernel(features), 6)),
        (JAN, {}, lambda features, logits: mmd(joint_kernel(features, logits, 0.92), 6)),
        (CORAL, {"target_images": 6}, lambda features, logits: covariance_distance(features[:6], features[6:])),
        (CORAL, {"sources": 2}, lambda features, logits: covariance_distance(features[:3], features[3:6])),
    ],
    ids=["dan", "jan", "coral", "coral between sources"],
)
def test_the_features_lower_the_distance(cls, task, distance):
    (gradients,), before = one_step(cls, task)
    loss = F.cross_entropy(before(SOURCE), LABELS) + 0.7 * distance(before.embed(BOTH), before(BOTH))
    assert_gradient(gradients, loss, before)


def test_mcds_classifiers_disagree_and_its_features_make_them_agree():
    (both, classifiers, *repeats), before = one_step(MCD, {}, hidden=0)
    on_source, on_target = before.head(before.embed(SOURCE)), before.head(before.embed(TARGET)).softmax(2)
    fit = sum(F.cross_entropy(logits, LABELS) for logits in on_source)
    fit -= 0.01 * sum(probabilities.mean(0).log().mean() for probabilities in on_target)
    distance = 0.7 * (on_target[0] - on_target[1]).abs().sum(1).mean()
    assert_gradient(both, fit, before)
    assert_gradient(classifiers, fit - distance, before, under="head")
    assert len(repeats) == 4
    for gradients in repeats:
        assert_gradient(gradients, distance, before, under="backbone")


def test_m3sda_also_matches_the_moments_of_all_domains():
    (both, classifiers, features), before = one_step(M3SDA, {"sources": 2}, repeats=1)
    domains = [*before.embed(SOURCE).chunk(2), before.embed(TARGET)]
    # The first classifiers of both sources come before their second ones.
    fit = sum(F.cross_entropy(before.head(domains[at % 2])[at], LABELS[:3]) for at in range(4)) / 2
    first, second = before.head(domains[2]).softmax(2).chunk(2)
    distance = 0.7 * (first - second).abs().sum(2).mean()
    assert_gradient(both, fit + 0.5 * moment_distance(domains), before)
    assert_gradient(classifiers, fit - distance, before, under="head")
    assert_gradient(features, distance, before, under="backbone")


def test_mfsan_aligns_each_source_with_the_target_and_its_classifiers_with_each_other():
    (gradients,), before = one_step(MFSAN, {"sources": 2}, neck=8, agreement=0.4)
    loss, on_target = 0, []
    for block, branch, classifier in zip(SOURCE.chunk(2), before.branches, before.classifiers, strict=True):
        features = branch(before.backbone(torch.cat([block, TARGET])))
        loss += F.cross_entropy(classifier(features[:3]), LABELS[:3]) / 2
        loss += ramp(0.2) * 0.7 * mmd(gaussian_kernel(features), 3) / 2
        on_target.append(classifier(features[3:]).softmax(1))
    assert_gradient(gradients, loss + ramp(0.2) * 0.4 * (on_target[0] - on_target[1]).abs().mean(), before)
