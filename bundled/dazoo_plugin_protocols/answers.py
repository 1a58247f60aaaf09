"""What is scored in the online setting."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from dazoo_core import DazooError, Outputs, Task
from dazoo_core.nn import TrainingState


class Answers(TrainingState):
    """The logits that an online method gave each target image when it arrived. NaN stands for none yet."""

    logits: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.register_buffer("logits", torch.full((task.target_images, len(task.classes)), math.nan))

    def record(self, indices: Tensor, logits: Tensor) -> None:
        """Note the answers for some images, except those that have one."""
        earlier = self.logits[indices]
        self.logits[indices] = torch.where(earlier.isnan(), logits.detach(), earlier)

    def outputs(self, classes: Sequence[str]) -> Outputs:
        """The answers as a model's outputs, without features."""
        probabilities = self.logits.cpu().softmax(dim=1)
        if not probabilities.sum().isfinite():
            raise DazooError("Some of the stream's answers are missing or NaN. Yield an Answer, or lower the rate.")
        return Outputs(probabilities, probabilities.argmax(dim=1), probabilities[:, :0], classes)
