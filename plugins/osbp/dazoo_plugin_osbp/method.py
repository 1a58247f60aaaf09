"""OSBP."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Updates, dense, ramp


class OSBPConfig(MethodConfig):
    weight: float = Field(default=1.0, ge=0, description="The weight of both target losses.")
    t: float = Field(default=0.5, gt=0, lt=1, description="The probability of unknown that the head gives the target.")
    boundary: Literal["mean", "t"] = Field(
        default="mean", description="What the features push that probability away from: its mean in the batch, or t."
    )
    push: float = Field(default=2.0, ge=0, description="How hard the features push, relative to the head's pull.")
    ramp: float = Field(default=5, ge=0, description="The steepness of the push's rise from 0; 0 for no rise.")
    above_chance: bool = Field(
        default=True, description="Compare unknown with the best known class's lead over chance, not its probability."
    )
    dropout: float = Field(default=0.5, ge=0, lt=1, description="Dropout after each of the neck's two blocks.")


def unknown_log_odds(logits: Tensor) -> Tensor:
    """`log(u / (1 - u))` for each row, where `u` is the last column of the softmax."""
    return logits[:, -1] - logits[:, :-1].logsumexp(1)


def boundary_loss(logits: Tensor, t: float | Tensor) -> Tensor:
    """The mean of `-t log(u) - (1 - t) log(1 - u)`: least when every row has `u = t`."""
    odds = unknown_log_odds(logits)
    return (F.softplus(odds) - t * odds).mean()


def corrected_for_chance(logits: Tensor) -> Tensor:
    """Raise the last logit so that it wins when `u / (1 - u) > (K q - 1) / (K - 1)`, not only when `> q`.

    `q` is the best of the `K` known classes' probability among them. It cannot fall below `1 / K`, so with few
    classes a plain argmax cannot reject even an image on which they tie.
    """
    known, classes = logits[:, :-1], logits.shape[1] - 1
    best = known.softmax(1).amax(1, keepdim=True)
    share_above_chance = (classes - 1 / best) / (classes - 1)
    return torch.cat([known, logits[:, -1:] - share_above_chance.clamp_min(1e-6).log()], dim=1)


class OSBP(Method):
    """Saito et al., "Open Set Domain Adaptation by Backpropagation", ECCV 2018.

    The head has one more output, whose probability `u` means unknown. All layers minimise `CE(z_s, y)`. On the
    target, the head minimises `BCE(u, t)` and the features maximise `BCE(u, boundary)`, so that each image drifts
    towards a known class or towards unknown. Source and target take separate passes.

    Departures, which the variant `literal` undoes. The source pulls `u` to 0, so where the domains overlap it
    settles near `t / 2`. The paper's boundary, `t`, then pushes every image towards the known classes; ours is the
    batch's mean `u`, and the push rises from 0 to twice the paper's. The paper's argmax almost never picks such a `u`
    among few classes; ours compares it with the best class's lead over chance. Both have source-only's optimizer.
    """

    config: OSBPConfig
    settings = ("open-set",)
    variants = {"literal": {"boundary": "t", "above_chance": False, "push": 1, "ramp": 0}}
    default_steps = 10_000
    head: nn.Linear

    def build(self) -> None:
        config, width = self.config, self.width
        blocks = [dense(inputs, width, config.dropout) for inputs in (self.backbone.width, width) if config.neck]
        self.neck = nn.Sequential(*blocks)
        self.head = nn.Linear(width, len(self.task.classes) + 1)

    def classify(self, features: Tensor) -> Tensor:
        logits = self.head(features)
        return corrected_for_chance(logits) if self.config.above_chance else logits

    def step(self, batch: Batch, ctx: Context) -> Updates:
        config, head = self.config, self.head
        source, target = self.embed(batch.source.inputs), self.embed(batch.target.inputs)
        with_head_fixed = F.linear(target, head.weight.detach(), head.bias.detach())
        boundary = with_head_fixed.detach().softmax(1)[:, -1].mean() if config.boundary == "mean" else config.t
        push = config.push * (ramp(ctx.progress, config.ramp) if config.ramp else 1)
        yield {
            "source": F.cross_entropy(head(source), batch.source.labels),
            "pull": config.weight * boundary_loss(head(target.detach()), config.t),
            "push": -config.weight * push * boundary_loss(with_head_fixed, boundary),
        }
