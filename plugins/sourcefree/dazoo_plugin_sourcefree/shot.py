"""SHOT."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import refine_centres
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Needs, Stage, Update, Updates, entropy, information
from dazoo_core.nn import TrainingState
from dazoo_plugin_sourcefree.base import SourceFree, SourceFreeConfig


class SHOTConfig(SourceFreeConfig):
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    weight: float = Field(default=0.3, ge=0, description="The weight of the loss on pseudo-labels.")
    epochs: int = Field(default=15, gt=0, description="How many times the pseudo-labels are made anew.")
    rare: int = Field(
        default=10, ge=0, description="Partial setting: a class that is predicted at most this often gets no centre."
    )


def centroid_labels(features: Tensor, logits: Tensor, rare: int | None = None) -> Tensor:
    """Each row's nearest class centre by cosine: centres weighted by the predictions, then refined once.

    Args:
        features: `(n, width)`.
        logits: `(n, classes)`.
        rare: A class that is predicted at most this often gets no centre. If that leaves none, as on a tiny
            target, every predicted class keeps its centre. By default, all classes have one.

    Returns:
        `(n,)` class numbers.
    """
    classes = torch.arange(logits.shape[1], device=logits.device)
    if rare is not None:
        counts = logits.argmax(1).bincount(minlength=len(classes))
        classes = classes[counts > (rare if counts.max() > rare else 0)]
    features = F.normalize(F.pad(features, (0, 1), value=1))
    centres = logits.log_softmax(1).softmax(0).T[classes] @ features
    return classes[refine_centres(features, centres, rounds=1)[1]]


class SHOT(SourceFree, TrainingState):
    """Liang et al., "Do We Really Need to Access the Source Data? Source Hypothesis Transfer for Unsupervised
    Domain Adaptation", ICML 2020.

    With the head frozen, the features minimise `mean H(p) - H(mean p) + weight * CE(z, pseudo-label)` on the
    target. Each epoch takes its pseudo-labels from the nearest class centres. In the partial setting the term
    `H(mean p)` is dropped, and so are the centres of classes that are seldom predicted, as in the paper. Half of the
    steps train on the source, or none with `--start RUN`.

    Departures: the standard neck and a plain linear head, with no weight normalisation, so that it can start
    from any standard run. Outside the partial setting, even a class that is never predicted keeps its centre. The
    default batch is 32, not 64. The variant `im` is the paper's SHOT-IM.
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
            features, logits = ctx.sweep("target").values
            rare = self.config.rare if self.task.setting == "partial" else None
            self.pseudo_labels = centroid_labels(features, logits, rare)

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        logits = self(batch.target.inputs)
        probabilities = logits.softmax(1)
        partial = self.task.setting == "partial"
        losses = {
            "information": entropy(probabilities).mean() if partial else -information(probabilities),
            "target": self.config.weight * F.cross_entropy(logits, self.pseudo_labels[batch.target.indices]),
        }
        yield Update(losses, ["features"])
