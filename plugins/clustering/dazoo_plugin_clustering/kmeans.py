"""k-means, as a baseline and as the last step of DeepCluster."""

import warnings
from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from pydantic import Field
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Context, DazooError, Needs, Stage, dense
from dazoo_plugin_clustering.base import Clustering, ClusteringConfig

ASSIGN = Stage("assign", share=0, source=False)
_RESTARTS = 10
_TEMPERATURE = 0.1
_SAMPLE, _SAMPLE_FOR_A_CLUSTER = 20_000, 64


def k_means(points: Tensor, clusters: int, restarts: int = 1, iterations: int = 300) -> tuple[Tensor, Tensor]:
    """The centres and each point's cluster. Many points are fitted by a sample. The seed comes from torch."""
    seed, values = int(torch.randint(2**31, ())), points.cpu().numpy()
    sample = torch.randperm(len(points))[: max(_SAMPLE, _SAMPLE_FOR_A_CLUSTER * clusters)].numpy()
    model = cluster.KMeans(clusters, n_init=restarts, max_iter=iterations, random_state=seed)
    # Threads add up the centres in any order, so repeated runs and processes would disagree.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        nearest = model.fit(values[sample]).predict(values)
    return torch.from_numpy(model.cluster_centers_).to(points), torch.from_numpy(nearest).to(points.device).long()


class NearestCentre(nn.Module):
    """Logits that fall with the squared distance of centred, normalised features to each centre."""

    mean: Tensor
    centres: Tensor

    def __init__(self, width: int, clusters: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("centres", torch.zeros(clusters, width))

    def fit(self, features: Tensor) -> None:
        self.mean = features.mean(0)
        self.centres, _ = k_means(F.normalize(features - self.mean), len(self.centres), _RESTARTS)

    def forward(self, features: Tensor) -> Tensor:
        return (2 * F.normalize(features - self.mean) @ self.centres.T - self.centres.square().sum(1)) / _TEMPERATURE


class CentreClustering(Clustering):
    """A method that ends with the stage `ASSIGN`: k-means on the target's features."""

    head: NearestCentre

    def build(self) -> None:
        super().build()
        self.neck = dense(self.backbone.width, self.width) if self.config.neck else nn.Identity()
        self.head = NearestCentre(self.width, len(self.task.classes))

    def before_epoch(self, ctx: Context) -> None:
        self.head.fit(self.target_features(ctx))

    def target_features(self, ctx: Context) -> Tensor:
        """The features of every target image."""
        (features,) = ctx.sweep("target", self.embed).values
        if not features.isfinite().all():
            raise DazooError("The features are NaN. Lower the rate (--set method.lr=...) or add --clip 1.")
        return features


class KMeansConfig(ClusteringConfig):
    neck: int = Field(default=0, ge=0, le=0, description="Always 0: nothing would train it.")


class KMeans(CentreClustering):
    """k-means on the target's centred, L2-normalised features: the best of ten k-means++ starts.

    It trains nothing and reads no source. The confidence is a softmax over distances, and is not calibrated.
    """

    config: KMeansConfig
    needs = Needs(sources=0, source_views=(), target_views=("plain",))

    def stages(self) -> Sequence[Stage]:
        return [ASSIGN]

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {}
