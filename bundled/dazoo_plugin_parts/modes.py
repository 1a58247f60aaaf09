"""Contexts for forward passes that are neither plain training nor plain evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from dazoo_core import Encoder

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@contextmanager
def without_dropout(network: nn.Module) -> Iterator[None]:
    """Turn dropout and drop-path off inside the block. Batch norm and the backbone's precision stay as they are."""
    layers = [layer for layer in network.modules() if not isinstance(layer, (*_BATCH_NORMS, Encoder))]
    with _changed(layers, "training", False):
        yield


@contextmanager
def without_tracking(network: nn.Module) -> Iterator[None]:
    """Inside the block, a batch norm that uses the batch's statistics leaves its running ones alone."""
    layers: list[nn.Module] = [layer for layer in network.modules() if isinstance(layer, _BATCH_NORMS)]
    with _changed(layers, "track_running_stats", False):
        yield


@contextmanager
def _changed(layers: list[nn.Module], flag: str, value: bool) -> Iterator[None]:
    before = [getattr(layer, flag) for layer in layers]
    try:
        for layer in layers:
            setattr(layer, flag, value)
        yield
    finally:
        for layer, earlier in zip(layers, before, strict=True):
            setattr(layer, flag, earlier)
