"""Counting a network's arithmetic, and timing how fast this device does such arithmetic."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from dazoo_core.training.devices import place, seeded, tuned_for

_TRIES, _LONG_SECONDS = 3, 0.5


class Flops(NamedTuple):
    """Floating-point operations. Devices do the two kinds at different rates."""

    convolutions: float = 0.0
    products: float = 0.0


def count_flops(run: Callable[[], object]) -> Flops:
    """The operations of a call. Its tensors need no values."""
    with FlopCounterMode(display=False) as counter:
        run()
    counts = counter.get_flop_counts().get("Global", {})
    convolutions = sum(count for operation, count in counts.items() if "convolution" in str(operation))
    return Flops(convolutions, sum(counts.values()) - convolutions)


def shortest_time(run: Callable[[], object], device: torch.device) -> float:
    """The seconds of the fastest of a few calls. On a CPU, which needs no warm-up, one long call is enough."""
    times: list[float] = []
    while len(times) < _TRIES and not (device.type == "cpu" and sum(times) > _LONG_SECONDS):
        started = time.perf_counter()
        run()
        torch.zeros(1, device=device).item()  # waits for the device
        times.append(time.perf_counter() - started)
    return min(times)


def seconds_for(flops: Flops, device: torch.device, dtype: torch.dtype | None, training: bool) -> float:
    """How long these operations take in a typical network. `dtype` is that of mixed precision."""
    return sum(count / _rate(kind, device, dtype, training) for kind, count in flops._asdict().items() if count)


@functools.cache
def _rate(kind: str, device: torch.device, dtype: torch.dtype | None, training: bool) -> float:
    """Operations a second in a block of a ResNet or of a transformer, with its norms and activations."""
    images = 4 if device.type == "cpu" else 128
    with seeded(0, device):
        if kind == "convolutions":
            block = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.BatchNorm2d(64), nn.ReLU())
            inputs = torch.randn(images, 64, 56, 56).contiguous(memory_format=torch.channels_last)
        else:
            block = nn.Sequential(nn.LayerNorm(384), nn.Linear(384, 1024), nn.GELU(), nn.Linear(1024, 384))
            inputs = torch.randn(images, 197, 384)
    place(block.train(training), device, torch.float32)
    inputs = inputs.to(device).requires_grad_(training)

    def run() -> None:
        with torch.set_grad_enabled(training), torch.autocast(device.type, dtype, enabled=dtype is not None):
            outputs = block(inputs)
        if training:
            outputs.backward(outputs)

    uses = inputs.numel() // inputs.shape[1 if kind == "convolutions" else 2]
    weights = sum(weight.numel() for weight in block.parameters())
    with tuned_for(device):
        return 2 * weights * uses * (3 if training else 1) / shortest_time(run, device)
