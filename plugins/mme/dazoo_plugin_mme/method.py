"""MME."""

import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import reverse_gradient
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates, dense, entropy


class MMEConfig(MethodConfig):
    head_defaults = {"neck": 256}

    neck: int = Field(default=512, ge=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    decay: float = Field(default=5, ge=0)
    decay_steps: int = Field(default=50_000, ge=0)
    weight: float = Field(default=0.1, ge=0, description="The weight of the entropy of unlabelled images.")
    temperature: float = Field(default=0.05, gt=0, description="Divides the products of features and prototypes.")


class MME(Method):
    """Saito et al., "Semi-supervised Domain Adaptation via Minimax Entropy", ICCV 2019.

    The logits are `W f / |f| / temperature`, so the rows of `W` are prototypes. Each step has two updates. The first
    minimises the cross-entropy of a batch that is half source and half shots. In the second, on unlabelled target
    images, the prototypes raise `weight * mean H(p)` and the features lower it.

    Departures: the checkpoint is chosen by `--select`, without the paper's three further labels a class, and a run
    has 20,000 steps, not up to 50,000. With `--tune head` the neck is the standard one, as source-only's is: the
    paper's single linear layer would be all that could move the features.
    """

    config: MMEConfig
    settings = ("semi-supervised",)
    needs = Needs(trainable_features=True)
    default_batch = 48

    def build(self) -> None:
        layer = dense if self.task.tune == "head" else nn.Linear
        self.neck = layer(self.backbone.width, self.width) if self.config.neck else nn.Identity()
        self.head = nn.Linear(self.width, len(self.task.classes), bias=False)

    def classify(self, features: Tensor) -> Tensor:
        return self.head(F.normalize(features)) / self.config.temperature

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield {"labelled": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
        logits = self.classify(reverse_gradient(self.embed(batch.target.inputs)))
        yield {"entropy": -self.config.weight * entropy(logits.softmax(1)).mean()}
