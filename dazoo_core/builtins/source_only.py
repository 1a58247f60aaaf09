"""The baseline."""

import torch.nn.functional as F

from dazoo_core.interfaces.method import Method, Needs, Updates
from dazoo_core.interfaces.step import Batch, Context, Stage


class SourceOnly(Method):
    """Cross-entropy on the pooled sources.

    It has the adaptation methods' neck and recipe, so that a gain over it is the method's own. The variant
    `study` is the recipe of Kim et al., "A Broad Study of Pre-training for Domain Generalization and
    Adaptation" (ECCV 2022): one linear layer and cosine decay.
    """

    settings = ("generalization",)
    needs = Needs(target=False)
    variants = {"study": {"neck": 0, "schedule": "cosine", "weight_decay": 5e-4}}

    def stages(self) -> list[Stage]:
        # From a saved run there is no source, and the baseline is that model as it is.
        return [Stage() if self.task.sources else Stage(share=0, source=False)]

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
