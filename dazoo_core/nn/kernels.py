"""Faster routes to the same numbers."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEAST_PRODUCTS = 2**24


class _OneDnnLinear(nn.Linear):
    """Sends large fp32 products without gradient to oneDNN."""

    def forward(self, inputs: Tensor) -> Tensor:
        plain = torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu")
        if plain or not inputs.is_cpu or inputs.dtype != torch.float32:
            return F.linear(inputs, self.weight, self.bias)
        if inputs.numel() * self.out_features < _LEAST_PRODUCTS:
            return F.linear(inputs, self.weight, self.bias)
        rows = inputs.reshape(-1, self.in_features).to_mkldnn()
        return F.linear(rows, self.weight, self.bias).to_dense().view(*inputs.shape[:-1], -1)


@functools.cache
def _onednn_is_faster() -> bool:
    """MKL, torch's usual route, leaves AVX-512 unused on AMD processors, which halves its rate."""
    abilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    on_amd = "AMD" in str(abilities.get("cpu_name", ""))
    return on_amd and bool(abilities.get("avx512_f")) and torch.backends.mkldnn.is_available()


def use_fast_kernels(module: nn.Module) -> None:
    """Make convolutions channels-last, and route linear layers. Names and values of weights stay."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        elif type(layer) is nn.Linear and _onednn_is_faster():
            layer.__class__ = _OneDnnLinear
