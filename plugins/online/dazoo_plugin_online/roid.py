"""ROID."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.modes import without_tracking
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Needs, Update, Updates, entropy
from dazoo_core.interfaces import Answer
from dazoo_core.nn import TrainingState
from dazoo_plugin_online.base import MILD_VIEW, Statistics, Tuning, TuningConfig
from dazoo_plugin_online.losses import symmetric_cross_entropy


class ROIDConfig(TuningConfig):
    statistics: Statistics = "moving"
    temperature: float = Field(default=1 / 3, gt=0, description="The lower, the more the best images count.")
    pull: float = Field(default=0.01, ge=0, le=1, description="How far the weights return to the source's each step.")
    prior: bool = Field(default=True, description="Correct the answers by the batch's mean prediction.")


def image_weights(probabilities: Tensor, recent: Tensor, temperature: float) -> Tensor:
    """How much each image counts: more if it is certain, and unlike the recent predictions.

    Args:
        probabilities: `(n, classes)`, without gradient.
        recent: `(classes,)`, the moving average of earlier batches' probabilities.
        temperature: Divides the product of certainty and diversity, each scaled to [0, 1] over the batch.

    Returns:
        `(n,)` weights, which are 0 for images less diverse than the batch's mean.
    """
    diversity = _scaled(1 - F.cosine_similarity(probabilities, recent[None]))
    certainty = _scaled(-entropy(probabilities))
    return (diversity * certainty / temperature).exp() * (diversity >= diversity.mean())


def soft_likelihood_ratio(probabilities: Tensor) -> Tensor:
    """`-sum_k p_k log(p_k / (1 - p_k))` for each row. Unlike entropy it keeps pushing sure rows, up to 0.99."""
    capped = probabilities.clamp(max=0.99)
    return -(capped * (capped / (1 - capped) + 1e-5).log()).sum(1)


def corrected_for_prior(logits: Tensor) -> Tensor:
    """Centred logits times the batch's mean prediction, which is smoothed the more the flatter it is."""
    count, classes = logits.shape
    prior = logits.softmax(1).mean(0)
    smoothing = max(1 / count, 1 / classes) / prior.max()
    # The last factor changes no answer. It leaves the confidence as it was when the prior is uniform.
    return (logits - logits.mean(1, keepdim=True)) * (prior + smoothing) / (1 + classes * smoothing) * classes


def _scaled(values: Tensor) -> Tensor:
    """From the batch's least to its greatest as 0 to 1; all 0 if they are equal."""
    return (values - values.min()) / (values.max() - values.min()).clamp_min(1e-12)


class ROID(Tuning):
    """Marsden et al., "Universal Test-time Adaptation through Weight Ensembling, Diversity Weighting, and Prior
    Correction", WACV 2024.

    The answer is `corrected_for_prior`. Then the scales and shifts of normalisation layers minimise the soft
    likelihood ratio and the symmetric cross-entropy to an augmented view, both weighted by `image_weights`. After
    each step they move a hundredth of the way back to the source's.

    Departures: batch norm uses a moving average of the stream's statistics. The paper's, each batch's own, fail
    when a batch holds one class, so the authors meet such streams only with other norms; the variant `batch` has
    them. Logits are centred before the correction, which would otherwise depend on an arbitrary constant.
    """

    config: ROIDConfig
    needs = Needs(target_views=("plain", MILD_VIEW), trainable_features=True)
    variants = {"batch": {"statistics": "batch"}}

    def build(self) -> None:
        super().build()
        self.source = Teacher(self.tuned_weights())
        self.state = TrainingState()
        self.state.register_buffer("recent", torch.full((len(self.task.classes),), 1 / len(self.task.classes)))

    def before_epoch(self, ctx: Context) -> None:
        self.source.follow()

    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        config, recent = self.config, self.state.get_buffer("recent")
        plain, augmented = batch.target.views
        logits = self(plain)
        yield Answer(corrected_for_prior(logits) if config.prior else logits)
        probabilities = logits.softmax(1)
        weights = image_weights(probabilities.detach(), recent, config.temperature)
        recent.lerp_(probabilities.detach().mean(0), 0.1)
        with without_tracking(self):
            consistency = symmetric_cross_entropy(logits, self(augmented))
        losses = {"ratio": soft_likelihood_ratio(probabilities), "consistency": consistency}
        yield Update({name: (weights * loss).mean() for name, loss in losses.items()}, ["stream"])
        self.source.pull(config.pull)
