"""Joint distributions and their mutual information. Leading dimensions, such as sub-heads, are kept."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core import entropy


def mutual_information(joint: Tensor, balance: float = 1.0) -> Tensor:
    """`balance * (H(rows) + H(columns)) - H(joint)` in nats, for `(..., a, b)` matrices that sum to 1."""
    return balance * (entropy(joint.sum(-1)) + entropy(joint.sum(-2))) - entropy(joint.flatten(-2))


def view_joint(first: Tensor, second: Tensor) -> Tensor:
    """The symmetric `(..., k, k)` distribution of two views' clusters, from their `(..., n, k)` probabilities."""
    joint = first.mT @ second
    return (joint + joint.mT) / (2 * first.shape[-2])


def domain_joint(first: Tensor, second: Tensor, domains: Tensor, count: int) -> Tensor:
    """The `(..., count, k)` distribution of a row's domain and its cluster, averaged over two views."""
    membership = F.one_hot(domains, count).to(first.dtype)
    return membership.T @ (first + second) / (2 * len(domains))


def smooth(joint: Tensor, previous: Tensor, alpha: float) -> Tensor:
    """`alpha * joint + (1 - alpha) * previous`. Only the first carries gradient."""
    return alpha * joint + (1 - alpha) * previous.detach()


def harden(probabilities: Tensor, threshold: float) -> Tensor:
    """Make each row that reaches the threshold a constant one-hot. The others keep their gradient."""
    confidence, cluster = probabilities.detach().max(-1, keepdim=True)
    certain = torch.zeros_like(probabilities).scatter_(-1, cluster, 1)
    return torch.where(confidence >= threshold, certain, probabilities)
