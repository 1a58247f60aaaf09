"""Adding low-rank adapters to a backbone."""

import re

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from dazoo_core import Backbone, DazooError, Encoder
from dazoo_core.config import height_width

RANK = 8
"""The usual rank: about 1% of a ViT-B's weights."""
SCALE = 8
"""What an adapter's output is multiplied by. Adapters learn at the backbone's small rate, and this makes up for it.

From peft's starting weights, one SGD step moves a layer of `d` inputs by `SCALE ** 2 * RANK / (3 * d)` of the step
that tuning it whole would take: about half for a ViT-S, where the usual scale of 2 would give a thirty-sixth.
"""


def add_adapters(backbone: Backbone) -> Encoder:
    """Freeze a backbone, and give each linear layer of its blocks a trainable change of low rank.

    The changes start at zero, so the features are at first the backbone's own.

    Args:
        backbone: A transformer, or another network whose stages have linear layers.

    Returns:
        An encoder that reads pixels. Only its adapters require gradient.

    Example:
        >>> encoder = add_adapters(build_backbone("test_vit", weights="random"))  # doctest: +SKIP
    """
    _, encoder = backbone.split("all")
    targets = _linear_layers_in_use(encoder, torch.zeros(1, 3, *height_width(backbone.size)))
    if not targets:
        raise DazooError(
            f"--tune lora adapts the linear layers of a transformer's blocks, and {backbone.name} has none. "
            "Use --tune all, head or a number of stages."
        )
    # peft takes a list of names as suffixes, so the exact names are given as one pattern.
    config = LoraConfig(r=RANK, lora_alpha=SCALE * RANK, target_modules="|".join(map(re.escape, targets)))
    inject_adapter_in_model(config, encoder.layers)
    return encoder


@torch.no_grad()
def _linear_layers_in_use(encoder: Encoder, images: Tensor) -> list[str]:
    """Some attention layers read a linear layer's weight without calling it, and would pass its adapter by."""
    called: set[nn.Module] = set()
    layers = [layer for stage in encoder.stages for layer in stage.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_hook(lambda layer, *_: called.add(layer)) for layer in layers]
    encoder.layers(images)
    for hook in hooks:
        hook.remove()
    return [name for name, layer in encoder.layers.named_modules() if layer in called]
