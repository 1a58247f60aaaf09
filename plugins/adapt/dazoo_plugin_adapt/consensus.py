"""The vote among the methods that were tried. No target label is read."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from dazoo_plugin_frozen.graph import Graph
from dazoo_plugin_frozen.votes import Votes
from torch import Tensor

from dazoo_plugin_adapt.trials import MAIN, Answers

_CLEAR = 0.03
_LEAST_SHARE, _MOST_SHARE, _LEAST_WEIGHT = 0.15, 0.6, 0.005


class Ballot(NamedTuple):
    """Each method's merit and share of the vote, and the votes of all but the main one, if any count."""

    merits: dict[str, float]
    weights: dict[str, float]
    votes: Votes | None


def hold_ballot(said: Mapping[str, Answers], graph: Graph, rows: Tensor) -> Ballot:
    """Weigh methods by how often neighbours among the graph's `rows` get the same answer, beyond chance.

    Chance counts as at least the main method's. So merging two classes loses merit, and splitting one to even out
    the counts gains none.

    The other methods share 15% by merit, however many there are: enough to lower the confidence where they disagree,
    but seldom to change an answer. If one has more merit than the main method, their share grows, up to 60%.
    """
    found = {name: graph.agreement(own.numbers[rows]) for name, own in said.items()}
    least = found[MAIN][1]
    merits = {name: max(same - max(chance, least), 0) / max(1 - least, 1e-6) for name, (same, chance) in found.items()}
    others = [name for name in said if name != MAIN]
    leads = torch.tensor([(merits[name] - merits[MAIN]) / _CLEAR for name in others] or [0.0])
    shares = leads.softmax(0) * (_LEAST_SHARE + (_MOST_SHARE - _LEAST_SHARE) * leads.max().clamp(0, 1))
    voters = {name: share for name, share in zip(others, shares.tolist(), strict=False) if share >= _LEAST_WEIGHT}
    weights = dict.fromkeys(said, 0.0) | voters | {MAIN: 1 - sum(voters.values())}
    if not voters:
        return Ballot(merits, weights, None)
    numbers = torch.stack([said[name].numbers for name in voters], dim=1)
    strengths = torch.stack([share * said[name].confidence for name, share in voters.items()], dim=1)
    return Ballot(merits, weights, Votes(numbers, strengths))
