"""Choosing the device and precision, and setting the process up for training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import nn

from dazoo_core.errors import DazooError
from dazoo_core.nn.kernels import channels_last, cpu_abilities, fast_cpu_products
from dazoo_core.training.memory import few_page_faults


@dataclass(frozen=True)
class Precision:
    """The type of weights, and the types that the backbone computes in, if lower."""

    dtype: torch.dtype = torch.float32
    training: torch.dtype | None = None
    evaluation: torch.dtype | None = None


def choose_device(name: str = "auto") -> torch.device:
    """The device of that name; under `torchrun`, this process's GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:120]
        raise DazooError(f"Cannot use the device {name!r} ({cause}). Use --device cpu or auto.") from error
    return device


def choose_precision(name: str, device: torch.device) -> Precision:
    """`auto` evaluates in fp32, so that a run's predictions are those of its saved and exported model."""
    if name == "auto":
        return Precision(training=torch.bfloat16 if _gains_from_bf16(device) else None)
    lower = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(name)
    return Precision(torch.float64 if name == "fp64" else torch.float32, lower, lower)


def _gains_from_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    abilities = cpu_abilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def place(module: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Move a network to where it runs."""
    channels_last(module.to(device, dtype))


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random state back after it."""
    with forked_random_state(device):
        torch.default_generator.manual_seed(seed)
        if device and device.type != "cpu":
            torch.get_device_module(device).manual_seed(seed)
        yield


@contextmanager
def forked_random_state(device: torch.device | None) -> Iterator[None]:
    """Undo the block's draws from torch's generators."""
    with torch.random.fork_rng([device] if device and device.type == "cuda" else []):
        yield


@contextmanager
def cpu_threads(count: int | None) -> Iterator[None]:
    """Use that many threads inside the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def tuned_for(device: torch.device, large: bool = False) -> Iterator[None]:
    """Process-wide speed settings, for the length of the block only. `large` work must spare memory."""
    if device.type == "cuda":
        before = torch.backends.cudnn.benchmark
        torch.backends.cudnn.benchmark = True
        try:
            with torch.cuda.device(device):
                yield
        finally:
            torch.backends.cudnn.benchmark = before
    elif device.type == "cpu":
        with few_page_faults(large), fast_cpu_products():
            yield
    else:
        yield
