"""Faster routes to the same numbers."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import torch
from torch import nn


def channels_last(module: nn.Module) -> nn.Module:
    """Lay the convolutions' weights out channels-last, in place."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module


def fast_cpu_products() -> AbstractContextManager[None]:
    """Keep fp32 matrix products exact inside the block, and send them to oneDNN where that is faster."""
    # Permitting bf16 is torch's only switch for oneDNN, which takes the permission up only with AMX.
    return product_precision("medium" if _onednn_is_better() else "highest")


@contextmanager
def product_precision(level: str) -> Iterator[None]:
    """Set the precision of fp32 matrix products inside the block."""
    with ExitStack() as undo:
        with suppress(RuntimeError):  # the host program set precisions for each backend, which we leave alone
            for backend in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # the switch sets these too
                undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision(level)
        yield


@functools.cache
def _onednn_is_better() -> bool:
    """MKL, torch's usual route, leaves AVX-512 unused on AMD processors, which halves its rate."""
    abilities = cpu_abilities()
    if "AMD" not in str(abilities.get("cpu_name")) or not abilities.get("avx512_bf16") or abilities.get("amx_bf16"):
        return False
    finer_than_bf16 = torch.full((256, 256), 1 + 2**-20)
    with product_precision("medium"), torch.autocast("cpu", enabled=False):
        return torch.equal(finer_than_bf16 @ torch.eye(256), finer_than_bf16)


def cpu_abilities() -> dict[str, object]:
    """What torch knows of the processor. Older versions of it know nothing."""
    return getattr(torch.cpu, "get_capabilities", dict)()
