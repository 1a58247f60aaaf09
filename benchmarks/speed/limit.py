"""The hardware's limit: the arithmetic in a step, at the best measured rate of matrix products."""

import timeit
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

_SIDE = 2048


def product_rates() -> dict[str, float]:
    """GFLOP/s by precision, each by the fastest of torch's routes."""
    left, right = torch.randn(2, _SIDE, _SIDE)
    packed, halves = left.to_mkldnn(), (left.bfloat16(), right.bfloat16())
    routes = {"fp32": [lambda: F.linear(left, right), lambda: F.linear(packed, right)]}
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        routes["bf16"] = [lambda: F.linear(*halves)]
    return {
        name: 2 * _SIDE**3 / 1e9 / min(min(timeit.repeat(route, number=1, repeat=8)) for route in own)
        for name, own in routes.items()
    }


def step_gflop(backbone: str, size: int, images: int) -> float:
    """Three times the backbone's forward pass. torch's own count of a backward pass is wrong for grouped layers."""
    sized: dict[str, Any] = {"img_size": size} if backbone.startswith("vit") else {}
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        timm.create_model(backbone, num_classes=0, **sized)(torch.empty(images, 3, size, size))
    return 3 * counter.get_total_flops() / 1e9
