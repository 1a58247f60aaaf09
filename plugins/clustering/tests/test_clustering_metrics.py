import itertools
import math

import pytest
import torch
from dazoo_plugin_clustering.metrics import AdjustedRandIndex, ClusterAccuracy, NormalisedMutualInformation
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import Outputs


def outputs(labels, clusters):
    unused = torch.empty(len(labels), 0)
    return Outputs(unused, torch.tensor(clusters), unused, [], torch.tensor(labels))


@pytest.mark.parametrize(
    ("labels", "clusters", "matched"),
    [
        ([0, 0, 1, 1, 2, 2], [2, 2, 0, 0, 1, 1], 6),
        # Taking the largest count first, or each cluster's majority, would give 3 or 5.
        ([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0], 4),
        ([0, 0, 0, 1, 1, 1], [0, 0, 1, 2, 2, 3], 4),
        ([0, 0, 0, 1, 1, 2], [4, 4, 4, 4, 4, 4], 3),
    ],
)
def test_cluster_accuracy_on_worked_examples(labels, clusters, matched):
    assert ClusterAccuracy()(outputs(labels, clusters)) == pytest.approx(100 * matched / len(labels))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_cluster_accuracy_is_that_of_the_best_renaming(pairs):
    best = max(sum(label == to[cluster] for label, cluster in pairs) for to in itertools.permutations(range(4)))
    assert ClusterAccuracy()(outputs(*zip(*pairs, strict=True))) == pytest.approx(100 * best / len(pairs))


def test_nmi_and_ari_on_a_worked_example():
    # One class is split in two: the information is log 2, and the entropies are log 2 and 1.5 log 2.
    split = outputs([0, 0, 1, 1], [0, 0, 1, 2])
    assert NormalisedMutualInformation()(split) == pytest.approx(100 * math.log(2) / (1.25 * math.log(2)))
    # Of 6 pairs, 2 share a class, 1 a cluster and 1 both.
    assert AdjustedRandIndex()(split) == pytest.approx(100 * (1 - 2 / 6) / (1.5 - 2 / 6))
