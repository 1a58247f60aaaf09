"""A second set of weights for a network: a moving average of its own, or the ones that it started with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from dazoo_core.nn import TrainingState


class Teacher(TrainingState):
    """A copy of some weights, which checkpoints hold and the saved model does not.

    Args:
        weights: The student's weights. Frozen ones are not copied.

    Example:
        With `self.teacher = Teacher(self.parameters())` at the end of `build`::

            self.teacher.follow(0.99 if ctx.step else 0)
            with self.teacher.acting():
                targets = self(inputs).softmax(1)
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self.student = [weight for weight in weights if weight.requires_grad]
        for number, weight in enumerate(self.student):
            self.register_buffer(f"weight_{number}", weight.detach().clone())

    def pairs(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each of the student's weights, with the teacher's."""
        return zip(self.student, self.buffers(), strict=True)

    @torch.no_grad()
    def follow(self, momentum: float = 0.0) -> None:
        """Keep the share `momentum` of the teacher's weights, and take the rest from the student. 0 copies it."""
        torch._foreach_lerp_(list(self.buffers()), self.student, 1 - momentum)

    @torch.no_grad()
    def pull(self, share: float = 1.0) -> None:
        """Move the student that share of the way to the teacher. 1 restores it."""
        torch._foreach_lerp_(self.student, list(self.buffers()), share)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Inside the block, the network has the teacher's weights and records no gradient."""
        students = [weight.data for weight in self.student]
        try:
            for weight, teachers in self.pairs():
                weight.data = teachers
            with torch.no_grad():
                yield
        finally:
            for weight, data in zip(self.student, students, strict=True):
                weight.data = data
