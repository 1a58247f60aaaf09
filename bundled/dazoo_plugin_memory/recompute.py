"""Gradient checkpointing that leaves a run's weights and statistics exactly as they are without it."""

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from dazoo_core import Encoder


def recompute_activations(encoder: Encoder) -> None:
    """Turn gradient checkpointing on for each trainable stage of a backbone."""
    for stage in encoder.stages:
        recompute_in_backward(stage)


def recompute_in_backward(stage: nn.Module) -> None:
    """Have the stage keep only its input for the backward pass. Its hooks still run once."""
    stage.forward = functools.partial(_forward, stage)


def _forward(stage: nn.Module, *inputs: Any, **options: Any) -> Any:
    forward = functools.partial(type(stage).forward, stage)
    if not torch.is_grad_enabled():
        return forward(*inputs, **options)
    if torch.compiler.is_compiling():  # the compiler itself updates statistics once
        return checkpoint(forward, *inputs, use_reentrant=False, **options)
    modes = {layer: layer.training for layer in stage.modules()}
    calls = itertools.count()

    def run(*inputs: Any) -> Any:
        with _replaying(modes) if next(calls) else nullcontext():
            return forward(*inputs, **options)

    return checkpoint(run, *inputs, use_reentrant=False)


@contextmanager
def _replaying(modes: dict[nn.Module, bool]) -> Iterator[None]:
    """Layers take the modes of their first pass, and batch norm counts the batch on copies of its statistics."""
    present = {layer: layer.training for layer in modes}
    norms = [layer for layer, training in modes.items() if training and hasattr(layer, "running_mean")]
    statistics = [(layer, *named) for layer in norms for named in layer.named_buffers(recurse=False)]
    try:
        for layer, training in modes.items():
            layer.training = training
        for layer, name, buffer in statistics:
            setattr(layer, name, buffer.clone())
        yield
    finally:
        for layer, training in present.items():
            layer.training = training
        for layer, name, buffer in statistics:
            setattr(layer, name, buffer)
