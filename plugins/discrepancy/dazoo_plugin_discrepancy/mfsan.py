"""MFSAN."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import mean_vote
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates, dense, ramp
from dazoo_plugin_discrepancy.distances import disagreement, gaussian_kernel, mmd


class MFSANConfig(MethodConfig):
    neck: int = Field(default=256, gt=0, description="The width of each source's branch.")
    weight_decay: float = Field(default=5e-4, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The final weight of each branch's MMD.")
    agreement: float = Field(default=1.0, ge=0, description="The final weight of the classifiers' disagreement.")


class MFSAN(Method):
    """Zhu et al., "Aligning Domain-Specific Distribution and Classifier for Cross-Domain Classification from
    Multiple Sources", AAAI 2019.

    Each source has its own branch and classifier on the shared backbone. The loss is the mean over sources of
    `CE + ramp * (weight * MMD^2(that source, target) + agreement * mean |p - p_other|)`, the last on the target.
    The prediction is the classifiers' mean.

    Departures: a branch is the standard neck on pooled features, not three convolutions, so that any backbone
    fits. One update serves all sources, not one each. The MMD estimate is the unbiased one.
    """

    config: MFSANConfig
    needs = Needs(sources=2, balanced=True)
    default_steps = 15_000

    def build(self) -> None:
        sources = range(self.task.sources)
        self.branches = nn.ModuleList(dense(self.backbone.width, self.width) for _ in sources)
        self.classifiers = nn.ModuleList(nn.Linear(self.width, len(self.task.classes)) for _ in sources)

    def embed(self, inputs: Tensor) -> Tensor:
        pooled = self.backbone(inputs)
        return torch.cat([branch(pooled) for branch in self.branches], dim=1)

    def classify(self, features: Tensor) -> Tensor:
        parts = zip(self.classifiers, features.split(self.width, dim=1), strict=True)
        return mean_vote(torch.stack([classifier(block) for classifier, block in parts]))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.backbone(torch.cat([batch.source.inputs, batch.target.inputs])).chunk(2)
        on_source, on_target, distances = [], [], []
        for branch, classifier, block in zip(
            self.branches, self.classifiers, source.chunk(self.task.sources), strict=True
        ):
            features = branch(torch.cat([block, target]))
            logits = classifier(features)
            on_source.append(logits[: len(block)])
            on_target.append(logits[len(block) :])
            distances.append(mmd(gaussian_kernel(features), len(block)))
        strength = ramp(ctx.progress)
        yield {
            "source": F.cross_entropy(torch.cat(on_source), batch.source.labels),
            "mmd": strength * self.config.weight * torch.stack(distances).mean(),
            "disagreement": strength * self.config.agreement * disagreement(torch.stack(on_target)),
        }
