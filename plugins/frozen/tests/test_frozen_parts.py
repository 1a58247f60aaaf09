import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_frozen.graph import Graph
from dazoo_plugin_frozen.linear import Ridge, one_hot, ranks
from dazoo_plugin_frozen.votes import Votes
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import DazooError


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def test_left_out_scores_are_those_of_a_fit_without_the_row():
    rows, weights = noise(20, 6), noise(20, seed=1).abs() + 0.1
    labels = one_hot(torch.arange(20) % 3, 3, rows)
    left_out = Ridge(rows, labels, weights, 1e-9).left_out(5)
    for at in (5, 12, 19):
        rest = torch.arange(20) != at
        expected = Ridge(rows[rest], labels[rest], weights[rest], 1e-9).scores(rows[at : at + 1])[0]
        torch.testing.assert_close(left_out[at - 5], expected, atol=1e-5, rtol=0)


def test_logits_are_calibrated_on_new_rows():
    labels = torch.arange(4000) % 5
    rows = noise(5, 30)[labels] * 0.3 + noise(4000, 30, seed=1)
    ridge = Ridge(rows[:500], one_hot(labels[:500], 5, rows), torch.ones(500, dtype=rows.dtype), 0.5)
    confidence, answers = ridge.logits()(rows[500:]).softmax(1).max(1)
    accuracy = (answers == labels[500:]).double().mean()
    assert 0.5 < accuracy < 0.9
    assert abs(confidence.mean() - accuracy) < 0.05


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=20))
def test_ranks_count_the_better_rows_of_a_group(rows):
    groups, merit = torch.tensor(rows).T
    better = [
        sum(g == group and (m, -j) > (own, -at) for j, (g, m) in enumerate(rows))
        for at, (group, own) in enumerate(rows)
    ]
    assert ranks(groups, merit).tolist() == better


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 40), st.integers(1, 12), st.sampled_from([0, 0.5, 0.99]), st.booleans())
def test_smoothing_keeps_probabilities(count, neighbours, strength, copies):
    rows = F.normalize(noise(1 if copies else count, 4)).expand(count, 4)
    smoothed = Graph(rows, neighbours).smooth(noise(count, 3, seed=1).softmax(1), strength)
    assert (smoothed >= 0).all()
    torch.testing.assert_close(smoothed.sum(1), torch.ones(count, dtype=rows.dtype))


def test_a_graph_over_several_blocks_tells_clusters_from_halves_of_one():
    clusters = torch.arange(2100) % 3
    rows = F.normalize(3 * noise(3, 16)[clusters] + noise(2100, 16, seed=1))
    graph, halves = Graph(rows, 5), clusters.where((clusters < 2) | (torch.arange(2100) % 2 == 0), 3)
    assert graph.agreement(clusters) == pytest.approx((1, 1 / 3), abs=0.01)
    assert graph.leaks(one_hot(halves, 5, rows)).tolist() == pytest.approx([0, 0, 0.5, 0.5, 1], abs=0.05)


def test_votes_are_mixed_in_unless_barred_and_must_fit_the_target(tmp_path):
    path = Votes(torch.tensor([[1], [0], [1]]), torch.full((3, 1), 0.6)).save(tmp_path)
    own, barred = torch.tensor([[1.0, 0.0]] * 2), torch.tensor([[False, False], [False, True]])
    mixed = Votes.load(path, 3, 2).mixed(own, torch.tensor([0, 2]), barred)
    torch.testing.assert_close(mixed, torch.tensor([[0.4, 0.6], [1, 0]]))
    with pytest.raises(DazooError, match="no votes for these 4 images"):
        Votes.load(path, 4, 2)
