"""OVANet."""

import math

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Updates, entropy


class OVANetConfig(MethodConfig):
    neck: int = Field(default=0, ge=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    weight: float = Field(default=0.1, ge=0, description="The weight of the one-vs-all entropy on the target.")


def one_vs_all_loss(odds: Tensor, labels: Tensor) -> Tensor:
    """Each image must be accepted by its own class, and rejected by the other class that likes it most.

    Args:
        odds: `(n, classes)`: the log-odds of "is this class" against "is not".
        labels: `(n,)` class numbers.

    Returns:
        `mean(-log o_y - log(1 - max over k != y of o_k)) / 2`, where `o = sigmoid(odds)`.
    """
    positive = odds.gather(1, labels[:, None])[:, 0]
    hardest_negative = odds.scatter(1, labels[:, None], -math.inf).amax(1)
    return (F.softplus(-positive) + F.softplus(hardest_negative)).mean() / 2


def open_set_entropy(odds: Tensor) -> Tensor:
    """The mean entropy of all one-vs-all decisions, from `(n, classes)` log-odds."""
    return entropy(torch.stack([odds, -odds], dim=-1).sigmoid()).mean()


def with_unknown(logits: Tensor, odds: Tensor) -> Tensor:
    """Append a logit for unknown, which wins when the best class's one-vs-all head rejects the image."""
    best, chosen = logits.max(1, keepdim=True)
    return torch.cat([logits, best - odds.gather(1, chosen)], dim=1)


class OVANet(Method):
    """Saito and Saenko, "OVANet: One-vs-All Network for Universal Domain Adaptation", ICCV 2021.

    A closed-set head names the nearest class, and that class's one-vs-all head accepts the image or answers unknown.
    The loss is `CE(z_s, y) + one_vs_all_loss(source) + weight * open_set_entropy(target)`. The one-vs-all weights
    return to unit length before every step. Source and target take separate passes.

    Departures: source images are drawn evenly, not source classes. The default batch is 32, not 36.
    """

    config: OVANetConfig
    settings = ("universal",)
    default_steps = 10_000

    def build(self) -> None:
        super().build()
        classes = len(self.task.classes)
        self.head = nn.Linear(self.width, classes, bias=False)
        self.one_vs_all = nn.Linear(self.width, 2 * classes, bias=False)

    def odds(self, features: Tensor) -> Tensor:
        """For each class, the log-odds that an image belongs to it."""
        against, in_favour = self.one_vs_all(features).chunk(2, dim=1)
        return in_favour - against

    def classify(self, features: Tensor) -> Tensor:
        return with_unknown(self.head(features), self.odds(features))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        with torch.no_grad():
            self.one_vs_all.weight.copy_(F.normalize(self.one_vs_all.weight))
        source, target = self.embed(batch.source.inputs), self.embed(batch.target.inputs)
        yield {
            "source": F.cross_entropy(self.head(source), batch.source.labels),
            "one-vs-all": one_vs_all_loss(self.odds(source), batch.source.labels),
            "entropy": self.config.weight * open_set_entropy(self.odds(target)),
        }
