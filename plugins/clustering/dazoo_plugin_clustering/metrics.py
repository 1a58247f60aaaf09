"""Scores of a clustering against classes, in percent. None depends on how either is numbered."""

from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from dazoo_core import Metric, Outputs


class ClusterAccuracy(Metric):
    """The share of images that the best one-to-one matching of clusters to classes gets right.

    If there are more clusters than classes, or fewer, the images of those left unmatched count as wrong.
    """

    def __call__(self, outputs: Outputs) -> float:
        counts = contingency_matrix(outputs.truth.numpy(), outputs.predictions.numpy())
        return float(100 * counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


class NormalisedMutualInformation(Metric):
    """The mutual information of clusters and classes, over the arithmetic mean of their entropies."""

    def __call__(self, outputs: Outputs) -> float:
        return 100 * float(normalized_mutual_info_score(outputs.truth.numpy(), outputs.predictions.numpy()))


class AdjustedRandIndex(Metric):
    """How far clusters and classes agree on which pairs of images belong together. Chance is 0."""

    def __call__(self, outputs: Outputs) -> float:
        return 100 * float(adjusted_rand_score(outputs.truth.numpy(), outputs.predictions.numpy()))
