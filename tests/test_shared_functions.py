"""What several families of methods take from the core."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import class_means, refine_centres, weighted_cross_entropy

from dazoo_core import Stage


def test_weighted_cross_entropy_averages_over_all_rows_and_heads():
    logits, labels = torch.randn(2, 4, 3, generator=torch.Generator().manual_seed(0)), torch.tensor([0, 2, 1, 1])
    expected = sum(F.cross_entropy(head[:2], labels[:2], reduction="sum") for head in logits) / 8
    torch.testing.assert_close(weighted_cross_entropy(logits, labels, torch.arange(4) < 2), expected)


def test_a_class_without_rows_keeps_its_fallback():
    means = class_means(torch.tensor([[1.0], [3], [5]]), torch.tensor([0, 0, 2]), torch.full((3, 1), 9.0))
    assert means.tolist() == [[2], [9], [5]]


def test_refined_centres_follow_a_shift_and_keep_their_numbers():
    angles = torch.tensor([0.6, 0.7, 0.9, 2.1, 2.2])
    features = torch.stack([angles.cos(), angles.sin()], dim=1)
    assert refine_centres(features, torch.eye(2), 0)[1].tolist() == [0, 0, 1, 1, 1]
    assert refine_centres(features, torch.eye(2), 2)[1].tolist() == [0, 0, 0, 1, 1]


def test_a_short_stage_has_fewer_epochs():
    stage = Stage(epochs=4, shortest_epoch=10)
    assert [stage.epoch_at(steps - 1, steps) + 1 for steps in (3, 19, 20, 39, 400)] == [1, 1, 2, 3, 4]
