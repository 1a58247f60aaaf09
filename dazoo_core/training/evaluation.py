"""Passes over a whole set of images, without gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from dazoo_core.data.feed import Images
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.metric import Outputs
from dazoo_core.nn.parallel import rank, sharded_batches, world_size
from dazoo_core.progress import progress_bar
from dazoo_core.training.devices import forked_random_state
from dazoo_core.training.distributed import align_buffers, from_every_process


def sweep(method: Method, images: Images, function: Callable[[Tensor], Any] | None = None) -> tuple[Tensor, ...]:
    """A function's values, on the CPU, for each image once.

    Processes take blocks in turn. The method's modes and torch's random state are left as they were.
    """

    def features_and_logits(inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = method.embed(inputs)
        return features, method.classify(features)

    align_buffers(method)
    modes = [(module, module.training) for module in method.modules()]
    every_block = images.shared_blocks()
    my_blocks = every_block[rank() :: world_size()]
    lengths = [len(block) for block in my_blocks]
    columns: list[Tensor] = []
    done = 0
    try:
        method.eval()
        with (
            torch.no_grad(),
            sharded_batches(False),
            forked_random_state(images.pipeline.device),
            progress_bar("Evaluating", sum(lengths)) as advance,
        ):
            for inputs in images.inputs(my_blocks):
                values = (function or features_and_logits)(inputs)
                values = (values,) if isinstance(values, Tensor) else tuple(values)
                # Filled in place: joining blocks would hold a large domain's outputs twice.
                columns = columns or [
                    torch.empty((sum(lengths), *value.shape[1:]), dtype=value.dtype) for value in values
                ]
                for column, value in zip(columns, values, strict=True):
                    column[done : done + len(inputs)] = value
                done += len(inputs)
                advance(len(inputs))
    finally:
        for module, mode in modes:
            module.training = mode
    if world_size() == 1:
        return tuple(columns)
    by_block = zip(*(column.split(lengths) for column in columns), strict=True)
    shares = from_every_process([[part.clone() for part in block] for block in by_block])
    ordered = (shares[at % len(shares)][at // len(shares)] for at in range(len(every_block)))
    return tuple(torch.cat(column) for column in zip(*ordered, strict=True))


def decide(probabilities: Tensor, classes: int, threshold: float | None) -> tuple[Tensor, Tensor]:
    """Each row's class number and confidence. The number `classes` means unknown.

    This is the rejection rule that all closed-set methods share in an open-set task: unknown, unless some
    class reaches `threshold`. A method with its own output for unknown is taken at its word.
    """
    confidence, predictions = probabilities.max(dim=1)
    if threshold is None or probabilities.shape[1] > classes:
        return predictions, confidence
    rejected = confidence < threshold
    return predictions.masked_fill(rejected, classes), torch.where(rejected, 1 - confidence, confidence)


def method_outputs(method: Method, images: Images, classes: Sequence[str], threshold: float | None) -> Outputs:
    """The method's outputs on some images, without labels."""
    features, probabilities = sweep(method, images)
    for logits in probabilities.split(4096):
        logits.copy_(logits.softmax(dim=1))
    if not probabilities.sum().isfinite():
        raise DazooError("The model's outputs are NaN. Lower the rate (--set method.lr=...) or add --clip 1.")
    return Outputs(probabilities, decide(probabilities, len(classes), threshold)[0], features, classes)
