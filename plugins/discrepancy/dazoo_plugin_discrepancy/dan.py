"""DAN and JAN."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates
from dazoo_plugin_discrepancy.distances import gaussian_kernel, linear_mmd, mmd, squared_distances


class DANConfig(MethodConfig):
    head_defaults = {"lr": 0.01, "decay": 10}

    lr: float = Field(default=0.003, gt=0)
    decay: float = Field(default=3, ge=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The weight of the discrepancy.")
    estimator: Literal["quadratic", "linear"] = Field(
        default="quadratic", description="Compare all pairs of rows, or each row with the next."
    )


class DAN(Method):
    """Long et al., "Learning Transferable Features with Deep Adaptation Networks", ICML 2015.

    `CE(z_s, y) + weight * MMD^2(f_s, f_t)`, with a sum of five Gaussian kernels whose widths follow the
    batch's mean squared distance.

    Departures: one layer is aligned, after the standard neck, and the kernels have equal weights, not learnt
    ones. The default estimator uses all pairs; the variant `linear` has the paper's.
    """

    config: DANConfig
    needs = Needs(trainable_features=True)
    variants = {"linear": {"estimator": "linear"}}
    default_steps = 10_000

    def kernel(self, features: Tensor, logits: Tensor) -> Tensor:
        """The kernel's value for every pair of rows."""
        return gaussian_kernel(features)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        count = len(batch.source)
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        logits = self.classify(features)
        kernel = self.kernel(features, logits)
        discrepancy = linear_mmd(kernel) if self.config.estimator == "linear" else mmd(kernel, count)
        yield {"source": F.cross_entropy(logits[:count], batch.source.labels), "mmd": self.config.weight * discrepancy}


class JANConfig(DANConfig):
    sigma: float = Field(default=0.92, gt=0, description="The width of the kernel on predictions.")


def joint_kernel(features: Tensor, logits: Tensor, sigma: float) -> Tensor:
    """DAN's kernel on features times a Gaussian kernel on probabilities."""
    return gaussian_kernel(features) * (squared_distances(logits.softmax(1)) / (-2 * sigma**2)).exp()


class JAN(DAN):
    """Long et al., "Deep Transfer Learning with Joint Adaptation Networks", ICML 2017.

    DAN with its kernel multiplied by a Gaussian kernel on the predictions, so that the joint distribution of
    features and predictions is aligned.

    Departures, as in TLlib: the weight is constant, not ramped, and the default estimator uses all pairs.
    The adversarial JAN-A is left out.
    """

    config: JANConfig

    def kernel(self, features: Tensor, logits: Tensor) -> Tensor:
        return joint_kernel(features, logits, self.config.sigma)
