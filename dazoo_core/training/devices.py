"""Choosing the device and precision, and setting the process up for training."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress

import torch
from torch import nn

from dazoo_core.errors import DazooError, unknown_name
from dazoo_core.nn.engine import Precision, channels_last
from dazoo_core.plugins.extensions import optional_extension


def choose_device(name: str = "auto") -> torch.device:
    """The device of that name; under `torchrun`, this process's GPU."""
    if name == "auto":
        apple = torch.backends.mps.is_available() and os.environ.get("WORLD_SIZE", "1") == "1"  # none can share it
        name = "cuda" if torch.cuda.is_available() else "mps" if apple else "cpu"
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
    """`auto` trains in bf16 where that is faster. It evaluates in fp32, unless an engine has checked its bf16."""
    types = {"auto": None, "fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16, "fp64": None}
    if name not in types:
        raise unknown_name("precision", name, types)
    if name == "fp64" and device.type == "mps":
        raise DazooError("Apple's GPU has no fp64. Use --device cpu, or another --precision.")
    if name == "auto":
        return Precision(training=torch.bfloat16 if _gains_from_bf16(device) else None)
    return Precision(torch.float64 if name == "fp64" else torch.float32, types[name], types[name])


def _gains_from_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    abilities = cpu_abilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def cpu_abilities() -> dict[str, object]:
    """What torch knows of the processor. Older versions of it know nothing."""
    return getattr(torch.cpu, "get_capabilities", dict)()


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
    gpus = [device] if device and device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(gpus, device_type=gpus[0].type if gpus else "cuda"):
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
def product_precision(level: str) -> Iterator[None]:
    """Set the precision of fp32 matrix products inside the block."""
    with ExitStack() as undo:
        with suppress(RuntimeError):  # the host program set precisions for each backend, which we leave alone
            # The switch sets these too.
            for backend in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # type: ignore[attr-defined]
                undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision(level)
        yield


@contextmanager
def tuned_for(device: torch.device, large: bool = False) -> Iterator[None]:
    """Process-wide speed settings, for the length of the block only. `large` work must spare memory."""
    with product_precision("highest"), ExitStack() as settings:
        if device.type == "cuda":
            settings.enter_context(torch.cuda.device(device))
            # Trying out kernels takes seconds, which only large work repays. TF32 would break the promise of fp32.
            for name, value in ("benchmark", large), ("allow_tf32", False):
                with suppress(RuntimeError):  # the host program chose by operation, which we leave alone
                    settings.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
                    setattr(torch.backends.cudnn, name, value)
        elif device.type == "cpu":
            if few_page_faults := optional_extension("few_page_faults"):
                settings.enter_context(few_page_faults(large))
            settings.enter_context((optional_extension("fast_cpu_products") or nullcontext)())
        yield
