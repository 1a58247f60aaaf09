"""MCD, and M3SDA, which plays MCD's game once for each source."""

from collections.abc import Mapping

import torch
from dazoo_plugin_parts.functions import mean_vote, weighted_cross_entropy
from dazoo_plugin_parts.heads import Heads
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Update, Updates, dense
from dazoo_plugin_discrepancy.distances import disagreement, moment_distance


class MCDConfig(MethodConfig):
    head_defaults = {"lr": 0.01, "hidden": 0}

    lr: float = Field(default=0.002, gt=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    weight: float = Field(default=0.3, ge=0, description="The weight of the L1 distance between two classifiers.")
    hidden: int = Field(default=1024, ge=0, description="The width of each classifier's hidden layer; 0 for none.")
    diversity: float = Field(default=0.01, ge=0, description="The weight of the loss that keeps all classes in use.")
    repeats: int = Field(default=4, gt=0, description="Updates of the features for each one of the classifiers.")


class MCD(Method):
    """Saito et al., "Maximum Classifier Discrepancy for Unsupervised Domain Adaptation", CVPR 2018.

    With `D` the L1 distance between two classifiers' probabilities on the target, each step has three parts.
    A: everything minimises both source losses. B: the classifiers minimise them less `weight * D`. C, `repeats`
    times: the backbone and the neck minimise `weight * D`. A and B also keep the mean prediction diverse.

    Departures: `D` sums over classes, not averages, so that one weight serves any number of them. The features
    pass the standard neck, and the classifiers have at most one hidden layer. Both domains share each forward
    pass. The prediction is the mean of both classifiers.
    """

    config: MCDConfig
    needs = Needs(trainable_features=True)

    @property
    def pairs(self) -> int:
        """The number of pairs of classifiers. Each learns from its own block of the source batch."""
        return 1

    def build(self) -> None:
        super().build()
        hidden, classes = self.config.hidden, len(self.task.classes)

        def classifier() -> nn.Module:
            below = [dense(self.width, hidden, dropout=0.5)] if hidden else []
            return nn.Sequential(*below, nn.Linear(hidden or self.width, classes))

        self.head = Heads(2 * self.pairs, classifier)

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {"features": self.optimizer(self.backbone, self.neck), "classifiers": self.optimizer(self.head)}

    def classify(self, features: Tensor) -> Tensor:
        return mean_vote(self.head(features))

    def alignment(self, features: Tensor) -> dict[str, Tensor]:
        """Further losses of part A, from the source's features followed by the target's."""
        return {}

    def step(self, batch: Batch, ctx: Context) -> Updates:
        inputs, labels = torch.cat([batch.source.inputs, batch.target.inputs]), batch.source.labels
        features = self.embed(inputs)
        source, target = self._logits(features)
        yield self._fit(source, target, labels) | self.alignment(features)

        features = self.embed(inputs)  # B leaves them as they are, so the first C takes them too
        source, target = self._logits(features.detach())
        yield Update(self._fit(source, target, labels) | {"opposition": -self._distance(target)}, ["classifiers"])

        for repeat in range(self.config.repeats):
            _, target = self._logits(self.embed(inputs) if repeat else features)
            yield Update({"discrepancy": self._distance(target)}, ["features"])

    def _logits(self, features: Tensor) -> tuple[Tensor, ...]:
        """The source's and the target's, each `(2, pairs, n, classes)`."""
        return self.head(features).unflatten(0, (2, self.pairs)).chunk(2, dim=2)

    def _fit(self, source: Tensor, target: Tensor, labels: Tensor) -> dict[str, Tensor]:
        blocks = source.chunk(self.pairs, dim=2)
        paired = torch.cat([block[:, pair] for pair, block in enumerate(blocks)], dim=1)
        losses = {"source": 2 * weighted_cross_entropy(paired, labels)}
        if self.config.diversity:
            losses["diversity"] = -2 * self.config.diversity * mean_vote(target.movedim(2, 0)).mean()
        return losses

    def _distance(self, target: Tensor) -> Tensor:
        return self.config.weight * len(self.task.classes) * disagreement(target)


class M3SDAConfig(MCDConfig):
    hidden: int = Field(default=0, ge=0)
    diversity: float = Field(default=0.0, ge=0)
    moments: float = Field(default=0.5, ge=0, description="The weight of the moment distance.")


class M3SDA(MCD):
    """Peng et al., "Moment Matching for Multi-Source Domain Adaptation", ICCV 2019: the model M3SDA-beta.

    MCD with a pair of linear classifiers for each source. Part A adds `moments` times the mean distance, over
    all pairs of domains, between feature means and between feature variances.

    Departures: the moments are Dassl's. As in `mcd`, the L1 distance sums over classes, the features pass the
    standard neck and all domains share each forward pass. All classifiers vote with equal weight.
    """

    config: M3SDAConfig
    needs = Needs(sources=2, balanced=True, trainable_features=True)

    @property
    def pairs(self) -> int:
        return self.task.sources

    def alignment(self, features: Tensor) -> dict[str, Tensor]:
        source, target = features.chunk(2)
        return {"moments": self.config.moments * moment_distance([*source.chunk(self.pairs), target])}
