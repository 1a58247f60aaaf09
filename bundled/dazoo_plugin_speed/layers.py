"""Sending a network's layers by faster routes while it trains on a CPU. Its weights and their names stay."""

from typing import Any

import torch
from torch import nn

from dazoo_plugin_speed.convolutions import Conv2d, may_gain
from dazoo_plugin_speed.products import onednn_is_better

_MOST_TOKENS = 320
"""Written out, attention keeps tokens x tokens scores for the backward pass. Up to here that is a small share."""


def faster_layers(network: nn.Module) -> None:
    """Change the layers in place. Without gradient they compute as before.

    Args:
        network: On the CPU.

    Example:
        >>> faster_layers(encoder)
    """
    for layer in network.modules():
        if may_gain(layer):
            layer.__class__ = Conv2d
        elif _is_timm_attention(layer) and onednn_is_better():
            layer.register_forward_pre_hook(_choose_attention)


def _is_timm_attention(layer: nn.Module) -> bool:
    kind = type(layer)
    return (kind.__module__, kind.__name__) == ("timm.layers.attention", "Attention") and bool(layer.fused_attn)


def _choose_attention(layer: Any, inputs: tuple[Any, ...]) -> None:
    """torch's fused attention has MKL's slow products on these processors. Written out, it has oneDNN's."""
    trains_in_bf16 = layer.training and torch.is_autocast_enabled("cpu")
    layer.fused_attn = not (trains_in_bf16 and inputs and inputs[0].shape[1] <= _MOST_TOKENS)
