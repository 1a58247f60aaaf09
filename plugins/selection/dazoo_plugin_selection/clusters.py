"""ClassAMI.

Every run scores it at every checkpoint, and importing scikit-learn takes longer than training a head. So k-means and
AMI are written here in torch, and the tests hold them to scikit-learn's.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from dazoo_core import Metric, Outputs, entropy
from dazoo_core.interfaces import FrozenFeatures

_LEAST_ROWS, _MOST_ROWS, _ROWS_A_CLUSTER = 1024, 4096, 16
_MOST_ITERATIONS = 30
_FEW_CLUSTERS, _STARTS = 32, 3


class ClassAmi(Metric):
    """ClassAMI (Musgrave et al., 2022): the adjusted mutual information of predictions and k-means clusters.

    There is one cluster for each of the model's outputs, found in the centred, normalised target features. With
    `--tune head` these are the frozen backbone's, which no method can shape to its own predictions. Otherwise they
    are those that the classifier reads.
    """

    clusters_a_class = 1

    def __call__(self, outputs: Outputs) -> float:
        rows, classes = outputs.probabilities.shape
        if rows <= classes:
            return math.nan
        count = max(classes, min(self.clusters_a_class * classes, min(rows, _MOST_ROWS) // _ROWS_A_CLUSTER))
        if frozen := outputs.frozen:
            # With one cluster a class, a single start often splits a class and joins two others.
            starts = _STARTS if count == classes <= _FEW_CLUSTERS else 1
            probabilities, clusters = outputs.probabilities[frozen.rows], _frozen_clusters(frozen, count, starts)
        else:
            some = outputs.sample(min(max(_ROWS_A_CLUSTER * count, _LEAST_ROWS), _MOST_ROWS))
            probabilities, clusters = some.probabilities, k_means(_directions(some.features), count, starts=1)
        return adjusted_mutual_information(clusters, probabilities.argmax(1))


class FineAmi(ClassAmi):
    """ClassAMI with three clusters a class, so that a class may have several modes, or be much smaller than the others.

    It uses fewer where a cluster would have under 16 images.
    """

    clusters_a_class = 3


@functools.lru_cache(maxsize=16)
def _frozen_clusters(frozen: FrozenFeatures, count: int, starts: int) -> Tensor:
    return k_means(_directions(frozen.features), count, starts)


def _directions(features: Tensor) -> Tensor:
    features = features.flatten(1).float()
    return F.normalize(features - features.mean(0), dim=1)


def k_means(points: Tensor, count: int, starts: int) -> Tensor:
    """Each point's cluster, from the best of some seeded k-means++ starts."""
    random, best = torch.Generator().manual_seed(0), []
    for _ in range(starts):
        centres, clusters = _first_centres(points, count, random), torch.full((len(points),), -1)
        for _ in range(_MOST_ITERATIONS):
            closeness, nearest = torch.addmm(-centres.square().sum(1) / 2, points, centres.T).max(1)
            if torch.equal(nearest, clusters):
                break
            clusters, sizes = nearest, nearest.bincount(minlength=count)[:, None]
            sums = torch.zeros_like(centres).index_add_(0, clusters, points)
            centres = torch.where(sizes > 0, sums / sizes, centres)
        best.append((float(closeness.sum()), clusters))
    return max(best, key=lambda start: start[0])[1]


def _first_centres(points: Tensor, count: int, random: torch.Generator) -> Tensor:
    """Greedy k-means++: of a few points drawn by squared distance, keep the one that leaves the least."""
    norms, centres = points.square().sum(1), []
    distances = torch.full_like(norms, 4 * float(norms.max()) + 1)
    for _ in range(count):
        drawn = torch.multinomial(distances + 1e-12, 2 + int(math.log(count)), replacement=True, generator=random)
        left = (norms[drawn, None] + norms - 2 * points[drawn] @ points.T).clamp_min(0).minimum(distances)
        kept = left.sum(1).argmin()
        distances = left[kept]
        centres.append(points[drawn[kept]])
    return torch.stack(centres)


def adjusted_mutual_information(one: Tensor, other: Tensor) -> float:
    """AMI with the arithmetic mean (Vinh et al., 2010). It is 0, not 1, when both sides have collapsed to one group."""
    sizes = [side.unique(return_counts=True)[1].double() for side in (one, other, one * (other.max() + 1) + other)]
    first, second, joint = (float(entropy(counts[None] / len(one))) for counts in sizes)
    chance = _expected_information(sizes[0], sizes[1])
    room = (first + second) / 2 - chance
    return (first + second - joint - chance) / room if room > 1e-9 else 0.0


def _expected_information(rows: Tensor, columns: Tensor) -> float:
    """The mean mutual information of random tables with these margins. Each pair of sizes is worked out once."""
    total = rows.sum()
    (rows, row_counts), (columns, column_counts) = rows.unique(return_counts=True), columns.unique(return_counts=True)
    a, b = torch.cartesian_prod(rows, columns).T
    least = (a + b - total).clamp_min(1)
    lengths = (a.minimum(b) - least + 1).long()
    pair = torch.repeat_interleave(lengths)
    shared = least[pair] + torch.arange(len(pair)) - (lengths.cumsum(0) - lengths)[pair]
    a, b = a[pair], b[pair]
    log_factorials = torch.arange(1, int(total) + 2, dtype=torch.float64).lgamma()

    def log_choose(n: Tensor, k: Tensor) -> Tensor:
        return log_factorials[n.long()] - log_factorials[k.long()] - log_factorials[(n - k).long()]

    chance = (log_choose(a, shared) + log_choose(total - a, b - shared) - log_choose(total, b)).exp()
    repeats = torch.outer(row_counts, column_counts).flatten()[pair]
    return float((repeats * chance * shared / total * (total * shared / (a * b)).log()).sum())
