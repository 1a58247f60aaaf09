"""TransCLIP."""

import math

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Context, MethodConfig, Needs
from dazoo_plugin_zeroshot.zero_shot import ZeroShot

# The authors' constants: a class's first mean is that of its 8 surest images, and a round has 5 updates of q.
_FIRST_IMAGES, _UPDATES = 8, 5
# Rows at a time, so that memory grows with the target and not with its square.
_BLOCK = 512


class TransCLIPConfig(MethodConfig):
    neighbours: int = Field(default=3, gt=0, description="How many neighbours each image is linked to.")
    rounds: int = Field(default=10, ge=0, description="How many times the Gaussians are fitted anew.")
    temperature: float = Field(default=50, gt=0, description="Divides the Gaussians' log-likelihoods.")


def log_likelihoods(rows: Tensor, means: Tensor, variance: Tensor) -> Tensor:
    """`-sum((f - mean)^2 / variance) / 2` as `(n, classes)`, but for a term that is the same for all classes."""
    return (rows / variance) @ means.T - (means.square() / variance).sum(1) / 2


def fit_gaussians(rows: Tensor, assignments: Tensor) -> tuple[Tensor, Tensor]:
    """Unit-length class means and one diagonal variance, from `(n, d)` rows and `(n, classes)` soft assignments."""
    sums = assignments.T @ rows
    means = F.normalize(sums)
    squares = rows.square().sum(0) - 2 * (sums * means).sum(0) + assignments.sum(0) @ means.square()
    return means, (squares / len(rows)).clamp_min(1e-8)  # a feature may be the same in every image


def nearest_others(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each unit-length row's cosines to its nearest other rows, and their indices."""
    found = []
    for start in range(0, len(rows), _BLOCK):
        cosines = rows[start : start + _BLOCK] @ rows.T
        cosines.diagonal(start).fill_(-math.inf)
        found.append(cosines.topk(min(count, len(rows) - 1)))
    return torch.cat([block.values for block in found]), torch.cat([block.indices for block in found])


class Mixture(nn.Module):
    """The Gaussians that were fitted to a target, as a correction of any image's zero-shot logits."""

    means: Tensor
    variance: Tensor

    def __init__(self, config: TransCLIPConfig) -> None:
        super().__init__()
        self.config = config
        for name in ("means", "variance"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, rows: Tensor, logits: Tensor) -> None:
        """Alternate between the assignments and the Gaussians, from unit-length rows and their zero-shot logits."""
        config, assignments = self.config, logits.softmax(1)
        cosines, nearest = nearest_others(rows, config.neighbours)
        surest = assignments.T.topk(min(_FIRST_IMAGES, len(rows)))
        self.means = F.normalize((surest.values[..., None] * rows[surest.indices]).sum(1))
        self.variance = torch.full_like(rows[0], 1 / rows.shape[1])
        for _ in range(config.rounds):
            evidence = logits + self(rows)
            for _ in range(_UPDATES):
                votes = (cosines[..., None] * assignments[nearest]).sum(1)
                votes.index_put_((nearest,), cosines[..., None] * assignments[:, None], accumulate=True)
                assignments = (evidence + votes / (2 * config.neighbours)).softmax(1)
            self.means, self.variance = fit_gaussians(rows, assignments)

    def forward(self, rows: Tensor) -> Tensor:
        return log_likelihoods(rows, self.means, self.variance) / self.config.temperature


class TransCLIP(ZeroShot):
    """Zanella et al., "Boosting Vision-Language Models with Transduction", NeurIPS 2024.

    No gradients and no source images. From the zero-shot probabilities `p` of the whole target, it alternates between
    `q = softmax(log p + Gaussian log-likelihood / 50 + (W + W^T) q / 6)` and one Gaussian for each class, with a shared
    diagonal variance. `W` holds each image's cosines to its three nearest neighbours.

    Departures: the last update of `q` has no term of the neighbours, which act only through the Gaussians that they
    shaped. That update is the saved model, so it answers new images and holds nothing of any single image.
    """

    config: TransCLIPConfig
    settings = ("source-free",)
    needs = Needs(target_views=("plain",), class_embeddings=True)

    def build(self) -> None:
        super().build()
        self.mixture = Mixture(self.config)

    def before_epoch(self, ctx: Context) -> None:
        features = ctx.sweep("target", self.embed).values[0]
        with torch.no_grad():
            self.mixture.fit(F.normalize(features), self.head(features))

    def classify(self, features: Tensor) -> Tensor:
        return self.head(features) + self.mixture(F.normalize(features))
