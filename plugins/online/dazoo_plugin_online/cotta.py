"""CoTTA."""

import math
from dataclasses import replace

import numpy as np
import torch
from dazoo_plugin_parts.modes import without_tracking
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Needs, Update, Updates
from dazoo_core.interfaces import Answer
from dazoo_core.settings import Setting
from dazoo_plugin_online.base import MILD_VIEW, Tuning, TuningConfig
from dazoo_plugin_online.losses import symmetric_cross_entropy

# The authors' thresholds for 10, 100 and 1000 classes.
_THRESHOLDS = (0.92, 0.72, 0.1)


class CoTTAConfig(TuningConfig):
    target_lr: float = Field(default=0.01, gt=0)
    teacher: float = Field(default=0.999, ge=0, lt=1, description="The momentum of the teacher's moving average.")
    restore: float = Field(default=0.001, ge=0, le=1, description="A weight's chance of returning to the source's.")
    views: int = Field(default=8, gt=0, description="How many augmented views the teacher averages over in doubt.")
    confidence: float | None = Field(
        default=None, ge=0, le=1, description="Doubt is a mean confidence under this. By default it falls as K grows."
    )


class CoTTA(Tuning):
    """Wang et al., "Continual Test-Time Domain Adaptation", CVPR 2022.

    A teacher, the moving average of the student, gives the answers. If the source's model is in doubt about the
    batch, the teacher's logits are averaged over augmented views. All of the student's weights minimise the symmetric
    cross-entropy to those answers, and then each returns to the source's value with the probability `restore`. The
    saved model is the teacher.

    The recipe is the authors' for ImageNet. Departures: 8 views, not 32, without blur and noise. The threshold of
    doubt is interpolated in `log K` between the authors' three. SGD's momentum is Nesterov's.
    """

    config: CoTTAConfig

    @classmethod
    def needs_for(cls, config: CoTTAConfig, setting: Setting) -> Needs:
        return replace(cls.needs, target_views=("plain", *[MILD_VIEW] * config.views), trainable_features=False)

    def build(self) -> None:
        super().build()
        self.source, self.teacher = Teacher(self.parameters()), Teacher(self.parameters())

    def tuned_weights(self) -> list[nn.Parameter]:
        return list(self.parameters())

    def before_epoch(self, ctx: Context) -> None:
        self.source.follow()
        self.teacher.follow()

    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        plain, *augmented = batch.target.views
        answers = self._teachers_logits(plain, augmented)
        yield Answer(answers)
        with without_tracking(self):
            yield Update({"consistency": symmetric_cross_entropy(self(plain), answers).mean()}, ["stream"])
        self.teacher.follow(self.config.teacher)
        with torch.no_grad():
            for weight, start in self.source.pairs():
                weight.copy_(torch.where(torch.rand_like(start) < self.config.restore, start, weight))
        if ctx.step + 1 == ctx.steps:
            self.teacher.pull()

    def _teachers_logits(self, plain: Tensor, augmented: list[Tensor]) -> Tensor:
        threshold = self.config.confidence
        if threshold is None:
            threshold = float(np.interp(math.log10(len(self.task.classes)), (1, 2, 3), _THRESHOLDS))
        with self.teacher.acting():
            logits = self(plain)
        with self.source.acting(), without_tracking(self):
            if self(plain).softmax(1).amax(1).mean() >= threshold:
                return logits
        with self.teacher.acting(), without_tracking(self):
            return torch.stack([self(view) for view in augmented]).mean(0)
