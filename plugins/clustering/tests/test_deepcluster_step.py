"""A whole step against the paper's formula, so that no term can be lost or change its sign."""

import copy

import torch
import torch.nn.functional as F
from dazoo_plugin_clustering.deepcluster import DeepCluster

from dazoo_core.testing import Stepper, assert_gradient, tiny_images, tiny_method

TARGET = tiny_images(12)


def test_the_network_learns_its_clusters_and_each_counts_equally():
    torch.manual_seed(0)
    method = tiny_method(DeepCluster, {"target_images": 12}, overclustering=1)
    stepper = Stepper(method, stage=0, target=TARGET)
    before = copy.deepcopy(method)
    (gradients,) = stepper.take(target=[TARGET]).gradients
    losses = F.cross_entropy(before.classifier(before.embed(TARGET)), before.assignments, reduction="none")
    assert_gradient(gradients, sum(losses[before.assignments == cluster].mean() for cluster in range(3)) / 3, before)
