"""How the small network trains."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_core import Augmentation, Batch, Context, Method, Needs, Stage, Updates

RECIPE = {"neck": 0, "optimizer": "adamw", "lr": 1e-3, "weight_decay": 0.01, "schedule": "cosine", "warmup": 0.1}
"""The usual fine-tuning of a small network. Pre-trained layers learn at a tenth of this rate."""

_PENALTY = 0.5  # of the ridge, for features of length 1: half the weight of one image
_LOGIT_SCALE = 8  # a ridge's outputs lie near 0 and 1; at this scale a clear answer has a probability of about 0.99


def ridge(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The `(classes, width)` weights and the biases of a ridge regression from features to one-hot labels."""
    centre = features.mean(dim=0)
    rows, targets = features - centre, F.one_hot(labels, classes).to(features)
    gram = (rows.T @ rows).double()
    gram.diagonal().add_(_PENALTY * gram.trace() / len(rows) + torch.finfo(torch.float32).eps)
    weight = torch.linalg.solve(gram, (rows.T @ targets).double()).T.to(features)
    return weight, targets.mean(dim=0) - weight @ centre


class Student(Method):
    """Fits the head on frozen features, and then tunes all layers, with the teacher's answers as labels.

    That order is from Kumar et al., "Fine-Tuning can Distort Pretrained Features and Underperform Out-of-Distribution"
    (ICLR 2022). Under a new, random head, a few hundred images cost the network more than they teach it.
    """

    # The teacher answered for the plain image, and a flip or another colour may change the class. A crop seldom does.
    needs = Needs(target=False, source_views=(Augmentation(area=(0.6, 1)),))
    head: nn.Linear

    def stages(self) -> Sequence[Stage]:
        return [Stage(target=False)]

    @torch.no_grad()
    def before_epoch(self, ctx: Context) -> None:
        if self.backbone.pretrained:
            seen = ctx.sweep("source", self.embed)
            assert seen.labels is not None
            weight, bias = ridge(seen.values[0].cpu(), seen.labels.cpu(), len(self.task.classes))
            self.head.weight.copy_(_LOGIT_SCALE * weight)
            self.head.bias.copy_(_LOGIT_SCALE * bias)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield {"answers": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
