"""Faster routes to the same numbers."""

import copy
import functools
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


def channels_last(module: nn.Module) -> nn.Module:
    """Lay the convolutions' weights out channels-last, in place."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module


@torch.no_grad()
def with_batch_norm_folded(trunk: nn.Module, probe: Tensor) -> nn.Module:
    """A copy of a frozen network with each batch norm folded into the convolution declared before it.

    Declaration order only suggests the data flow, so the network itself is returned if the outputs for `probe` change.
    """
    pairs = [
        (owner, first, second)
        for owner, module in trunk.named_modules()
        for (first, conv), (second, norm) in itertools.pairwise(module.named_children())
        if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d
        if norm.track_running_stats and conv.out_channels == norm.num_features
    ]
    if not pairs:
        return trunk
    folded = copy.deepcopy(trunk)
    for owner, first, second in pairs:
        module = folded.get_submodule(owner)
        setattr(module, first, fuse_conv_bn_eval(getattr(module, first), getattr(module, second)))
        setattr(module, second, nn.Identity())
    expected = trunk(probe)
    return folded if (folded(probe) - expected).norm() <= 1e-5 * expected.norm() else trunk


@contextmanager
def fast_cpu_products() -> Iterator[None]:
    """Send fp32 matrix products to oneDNN inside the block, where that is faster and no less exact."""
    if _onednn_is_better():
        with _onednn_products():
            yield
    else:
        yield


@contextmanager
def _onednn_products() -> Iterator[None]:
    with ExitStack() as undo:
        with suppress(RuntimeError):  # the host program set precisions for each backend, which we leave alone
            for backend in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # the switch sets these too
                undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            # Permitting bf16 is torch's only switch for oneDNN, which takes the permission up only with AMX.
            torch.set_float32_matmul_precision("medium")
        yield


@functools.cache
def _onednn_is_better() -> bool:
    """MKL, torch's usual route, leaves AVX-512 unused on AMD processors, which halves its rate."""
    abilities = cpu_abilities()
    if "AMD" not in str(abilities.get("cpu_name")) or not abilities.get("avx512_bf16") or abilities.get("amx_bf16"):
        return False
    finer_than_bf16 = torch.full((256, 256), 1 + 2**-20)
    with _onednn_products(), torch.autocast("cpu", enabled=False):
        return torch.equal(finer_than_bf16 @ torch.eye(256), finer_than_bf16)


def cpu_abilities() -> dict[str, object]:
    """What torch knows of the processor. Older versions of it know nothing."""
    return getattr(torch.cpu, "get_capabilities", dict)()
