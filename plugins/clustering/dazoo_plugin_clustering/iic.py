"""IIC, and the network that ACIDS shares with it."""

from collections.abc import Sequence
from typing import Final, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, DazooError, Needs, Stage, Updates, dense
from dazoo_core.interfaces import Rows
from dazoo_plugin_clustering.base import Clustering, ClusteringConfig
from dazoo_plugin_clustering.losses import mutual_information, view_joint

MAX_CLUSTERS = 1000
VIEWS: Final = ("weak", "strong")
_MOMENTUM = 0.1


class IICConfig(ClusteringConfig):
    head_defaults = {"overclustering": 0, "sub_heads": 10, "lr": 0.01, "schedule": "cosine"}

    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    lr: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["inverse", "cosine", "constant"] = "constant"
    sub_heads: int = Field(default=5, gt=0, le=64, description="Clusterings learnt side by side. The best answers.")
    overclustering: int = Field(
        default=5, ge=0, le=10, description="A second head has this many times --clusters; 0 for none."
    )
    scale: float = Field(
        default=16.0, ge=0, description="Logits are about this many times a cosine; 0 for plain linear heads."
    )
    alternate: bool = Field(default=False, description="Train the two heads in alternate passes, not together.")
    balance: float = Field(default=1.0, gt=0, description="Above 1, favours clusters of equal size more.")


class SubHeads(nn.Linear):
    """Independent linear classifiers, from `(n, width)` features to `(sub_heads, n, clusters)` logits.

    With a `scale`, every weight vector has one fixed length. It then gains confidence only by turning towards the
    directions in which the features vary most, and cannot sharpen an arbitrary split by growing.
    """

    merit: Tensor

    def __init__(self, width: int, clusters: int, count: int, scale: float) -> None:
        super().__init__(width, count * clusters)
        self.clusters, self.length = clusters, scale / width**0.5
        nn.init.normal_(self.weight, std=0.01)
        nn.init.zeros_(self.bias)
        self.register_buffer("merit", torch.zeros(count))

    def forward(self, features: Tensor) -> Tensor:
        weight = self.length * F.normalize(self.weight) if self.length else self.weight
        return F.linear(features, weight, self.bias).unflatten(1, (-1, self.clusters)).transpose(0, 1)

    def best(self, features: Tensor) -> Tensor:
        """The logits of the sub-head with the most information in recent steps."""
        return self(features).index_select(0, self.merit.argmax(0, keepdim=True))[0]


class IIC(Clustering):
    """Ji et al., "Invariant Information Clustering", ICCV 2019.

    `-MI(P)`, where `P = p^T p'` is the joint distribution of the clusters of a weak and a strong view. The loss
    couples the whole batch, and wants one much larger than the number of clusters. It reads no source.

    Departures: the heads read standardised features with weights of fixed length, both heads train in every step,
    the rate is higher, and images do not repeat in a batch. The variant `paper` has the paper's rate, free weights
    and alternating heads.
    """

    config: IICConfig
    needs = Needs(sources=0, source_views=(), target_views=VIEWS)
    variants = {"paper": {"lr": 1e-4, "alternate": True, "scale": 0.0}}
    default_batch = 162
    head: SubHeads

    def build(self) -> None:
        super().build()
        config, clusters = self.config, len(self.task.classes)
        if clusters > MAX_CLUSTERS:
            raise DazooError(
                f"{type(self).__name__} finds at most {MAX_CLUSTERS} clusters, not {clusters}. "
                "Lower --clusters, or use deepcluster or k-means."
            )
        self.neck = nn.Sequential(nn.BatchNorm1d(self.backbone.width, affine=False))
        if config.neck:
            self.neck.append(dense(self.backbone.width, self.width))
        self.head = SubHeads(self.width, clusters, config.sub_heads, config.scale)
        finer = min(config.overclustering * clusters, 2 * MAX_CLUSTERS)
        self.overclustering = SubHeads(self.width, finer, config.sub_heads, config.scale) if finer else None
        self._norms = [*self.backbone.batch_norms(), *(m for m in self.neck.modules() if isinstance(m, nn.BatchNorm1d))]
        self._track_statistics(0)

    def stages(self) -> Sequence[Stage]:
        return [Stage(source=False)]

    def classify(self, features: Tensor) -> Tensor:
        return self.head.best(features)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        views, losses = self.embed_target(batch.target, ctx), {}
        for name, head in self.active_heads(ctx, len(batch.target), self.task.target_images).items():
            losses[name] = self.cluster_loss(head, view_joint(*(head(view).softmax(-1) for view in views)))
        yield losses

    def embed_target(self, rows: Rows, ctx: Context) -> tuple[Tensor, Tensor]:
        """Both views' features. Only the target's weak view sets the statistics that predictions use."""
        weak, strong = rows.views
        self._track_statistics(_MOMENTUM if ctx.step else 1)
        features = self.embed(weak)
        self._track_statistics(0)
        return features, self.embed(strong)

    def active_heads(self, ctx: Context, batch: int, images: int) -> dict[str, SubHeads]:
        """The heads that train in this step. If they alternate, a stage's last pass is the main head's."""
        if self.overclustering is None:
            return {"clusters": self.head}
        heads = [("clusters", self.head), ("overclusters", self.overclustering)]
        passes_left = (ctx.steps - 1 - ctx.step) // max(images // batch, 1)
        return dict([heads[passes_left % 2]] if self.config.alternate else heads)

    def cluster_loss(self, head: SubHeads, joint: Tensor) -> Tensor:
        """`-MI`, averaged over the sub-heads, whose merits it updates."""
        information = mutual_information(joint, self.config.balance)
        head.merit.lerp_(information.detach(), _MOMENTUM / 2)
        return -information.mean()

    def _track_statistics(self, momentum: float) -> None:
        for layer in self._norms:
            layer.momentum = momentum  # type: ignore[assignment]
