"""Whole steps against the papers' formulas, so that no term can be lost or change its sign."""

import copy

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_selftraining.fixmatch import FixMatch
from dazoo_plugin_selftraining.simpal import SImpAl
from dazoo_plugin_selftraining.srdc import SRDC, auxiliary_distribution

from dazoo_core import ramp
from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

SOURCE, TARGET, LABELS = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3


def test_fixmatch_teaches_the_strong_view_the_weak_views_answers():
    method, before = (tiny_method(FixMatch, neck=0, weight=0.7, confidence=0) for _ in range(2))
    strong = tiny_images(6, seed=2)
    (gradients,) = Stepper(method).take(SOURCE, LABELS, [TARGET, strong]).gradients
    loss = F.cross_entropy(before(SOURCE), LABELS) + 0.7 * F.cross_entropy(before(strong), before(TARGET).argmax(1))
    assert_gradient(gradients, loss, before)


def test_simpal_learns_the_target_images_on_which_its_classifiers_agree():
    method, before = (tiny_method(SImpAl, {"sources": 2}, neck=0) for _ in range(2))
    (gradients,) = Stepper(method, target=TARGET).take(SOURCE, LABELS, [TARGET]).gradients
    on_source, on_target = before.head(before.embed(SOURCE)), before.head(before.embed(TARGET))
    answers, others = on_target.argmax(2)
    agreed = answers == others
    assert 0 < agreed.sum() < 6
    loss = sum(F.cross_entropy(logits, LABELS) for logits in on_source)
    loss += sum(F.cross_entropy(logits[agreed], answers[agreed], reduction="sum") / 6 for logits in on_target)
    assert_gradient(gradients, loss / 2, before)


@pytest.mark.parametrize("first_epoch", [True, False])
def test_srdc_clusters_the_target_by_its_head_and_by_its_centres(first_epoch):
    method, step = tiny_method(SRDC, neck=0, weight=0.7), 20 if first_epoch else 60
    stepper = Stepper(method, step=step, steps=100, target=TARGET, source=(SOURCE, LABELS))
    before = copy.deepcopy(method)
    (gradients,) = stepper.take(SOURCE, LABELS, [TARGET]).gradients
    source, target, strength = before.embed(SOURCE), before.embed(TARGET), 0.7 * ramp(step / 100)
    weights = 1 if first_epoch else (1 + F.cosine_similarity(source.detach(), before.target_centres[LABELS])) / 2

    def near(features):
        return 1 / (1 + (features[:, None] - before.centres).square().sum(2))

    loss = 0
    for assign, share in ((before.head, 1), (near, strength)):
        goal = before.clusters if first_epoch else auxiliary_distribution(assign(target))
        loss += share * (weights * F.cross_entropy(assign(source), LABELS, reduction="none")).mean()
        loss += strength * F.cross_entropy(assign(target), goal)
    assert_gradient(gradients, loss, before)
