"""Deep CORAL."""

import functools

import torch.nn.functional as F
from pydantic import Field

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates
from dazoo_core.settings import Setting
from dazoo_plugin_discrepancy.distances import covariance_distance, mean_over_pairs

_BETWEEN_SOURCES = Needs(target=False, sources=2, balanced=True, trainable_features=True)


class CORALConfig(MethodConfig):
    weight: float = Field(default=1.0, ge=0, description="The weight of the alignment loss.")
    means: bool = Field(default=True, description="Align the means too. Without it, the paper's loss.")


class CORAL(Method):
    """Sun and Saenko, "Deep CORAL: Correlation Alignment for Deep Domain Adaptation", ECCV Workshops 2016.

    `CE(z_s, y) + weight * (mean (Cov_s - Cov_t)^2 + mean (mean_s - mean_t)^2)` on the neck's features. In the
    generalization and source-free settings the distance is averaged over pairs of sources, and the target
    is not read.

    Departures, as in TLlib and DomainBed: features are aligned, not logits, and so are their means. The
    variant `paper` has the loss `|Cov_s - Cov_t|^2 / (4 d^2)`.
    """

    config: CORALConfig
    settings = ("closed-set", "generalization")
    needs = Needs(trainable_features=True)
    variants = {"paper": {"means": False}}

    @classmethod
    def needs_for(cls, config: CORALConfig, setting: Setting) -> Needs:
        return _BETWEEN_SOURCES if setting in ("generalization", "source-free", "online") else cls.needs

    def step(self, batch: Batch, ctx: Context) -> Updates:
        if self.task.target_images:
            source, target = self.joint(batch.source.inputs, batch.target.inputs)
            domains = [source.features, target.features]
        else:
            (source,) = self.joint(batch.source.inputs)
            domains = list(source.features.chunk(self.task.sources))
        distance = mean_over_pairs(functools.partial(covariance_distance, means=self.config.means), domains)
        yield {"source": F.cross_entropy(source.logits, batch.source.labels), "coral": self.config.weight * distance}
