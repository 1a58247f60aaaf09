import math

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_daln.method import DALN, nuclear_discrepancy

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method


def test_discrepancy_on_a_worked_example():
    # The identity has the singular values 1 and 1, and a matrix of halves has 1 and 0.
    assert nuclear_discrepancy(50 * torch.eye(2), torch.zeros(2, 2)) == pytest.approx((2 - 1) / 2, abs=1e-6)


def test_the_head_widens_the_sources_lead_and_the_features_close_it():
    source, target, labels = tiny_images(6), tiny_images(6, seed=1), torch.arange(6) % 3
    method, before = (tiny_method(DALN, neck=0, weight=0.7) for _ in range(2))
    (gradients,) = Stepper(method, step=2, steps=10).take(source, labels, [target]).gradients
    norms = [torch.linalg.matrix_norm(before(images).softmax(1), "nuc") for images in (source, target)]
    task, lead = F.cross_entropy(before(source), labels), 0.7 * (norms[0] - norms[1]) / 6
    assert_gradient(gradients, task - lead, before, under="head")
    assert_gradient(gradients, task + (2 / (1 + math.exp(-10 * 0.2)) - 1) * lead, before, under="backbone")
