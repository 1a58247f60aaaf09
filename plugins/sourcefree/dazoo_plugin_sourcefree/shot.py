"""SHOT."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Needs, Stage, Update, Updates, entropy, information
from dazoo_core.nn import refine_centres
from dazoo_plugin_sourcefree.base import SourceFree, SourceFreeConfig


class SHOTConfig(SourceFreeConfig):
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    weight: float = Field(default=0.3, ge=0, description="The weight of the loss on pseudo-labels.")
    epochs: int = Field(default=15, gt=0, description="How many times the pseudo-labels are made anew.")


def centroid_labels(features: Tensor, logits: Tensor) -> Tensor:
    """Each row's nearest class centre by cosine: centres weighted by the predictions, then refined once."""
    features = F.normalize(F.pad(features, (0, 1), value=1))
    return refine_centres(features, logits.log_softmax(1).softmax(0).T @ features, rounds=1)[1]


class SHOT(SourceFree):
    """Liang et al., "Do We Really Need to Access the Source Data? Source Hypothesis Transfer for Unsupervised
    Domain Adaptation", ICML 2020.

    With the head frozen, the features minimise `mean H(p) - H(mean p) + weight * CE(z, pseudo-label)` on the
    target. Each epoch takes its pseudo-labels from the nearest class centres. In the partial setting the term
    `H(mean p)` is dropped, as in the paper. Half of the steps train on the source, or none with `--start RUN`.

    Departures: the standard neck and a plain linear head, with no weight normalisation, so that it can start
    from any standard run. The default batch is 32, not 64. The variant `im` is the paper's SHOT-IM.
    """

    config: SHOTConfig
    needs = Needs(trainable_features=True)
    variants = {"im": {"weight": 0}}
    default_steps = 5000
    pseudo_labels: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("pseudo_labels", torch.zeros(self.task.target_images, dtype=torch.long))

    def target_stages(self) -> Sequence[Stage]:
        return [Stage("adapt", source=False, epochs=self.config.epochs, shortest_epoch=25)]

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {**super().optimizers(), "features": self.optimizer(self.backbone, self.neck)}

    def before_epoch(self, ctx: Context) -> None:
        if ctx.stage.target and self.config.weight:
            self.pseudo_labels = centroid_labels(*ctx.sweep("target").values)

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        logits = self(batch.target.inputs)
        probabilities = logits.softmax(1)
        partial = self.task.setting == "partial"
        losses = {
            "information": entropy(probabilities).mean() if partial else -information(probabilities),
            "target": self.config.weight * F.cross_entropy(logits, self.pseudo_labels[batch.target.indices]),
        }
        yield Update(losses, ["features"])
