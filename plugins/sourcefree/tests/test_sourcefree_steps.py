"""Whole steps against the papers' formulas, so that no term can be lost or change its sign."""

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_sourcefree.shot import SHOT, centroid_labels
from dazoo_plugin_sourcefree.tent import Tent

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

TARGET = tiny_images(6, seed=1)


def entropy(probabilities):
    return torch.distributions.Categorical(probabilities).entropy().mean()


@pytest.mark.parametrize(("setting", "diversity", "rare"), [("source-free", 1, None), ("partial", 0, 2)])
def test_shot_makes_answers_sure_diverse_and_like_their_pseudo_labels(setting, diversity, rare):
    method, before = (tiny_method(SHOT, {"setting": setting}, neck=0, rare=2) for _ in range(2))
    (gradients,) = Stepper(method, target=TARGET).take(target=[TARGET]).gradients
    features, logits = before.embed(TARGET), before(TARGET)
    assert not centroid_labels(features, logits).equal(centroid_labels(features, logits, 2))
    loss = entropy(logits.softmax(1)) - diversity * entropy(logits.softmax(1).mean(0))
    assert_gradient(gradients, loss + 0.3 * F.cross_entropy(logits, centroid_labels(features, logits, rare)), before)


def test_tent_answers_and_then_lowers_the_entropy():
    method, before = (tiny_method(Tent, neck=0) for _ in range(2))
    outcome = Stepper(method).take(target=[TARGET])
    torch.testing.assert_close(outcome.answer, before(TARGET))
    assert_gradient(outcome.gradients[0], entropy(before(TARGET).softmax(1)), before)
