"""A tiny image-text backbone that knows the toy classes, for methods that start from class embeddings."""

from collections.abc import Sequence

import numpy as np
import torch
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from torch import Tensor, nn

from dazoo_plugin_devkit.testing.toy import CLASSES, SIDE, toy_dataset

_WIDTH, _EXAMPLES = 32, 10


def toy_text_backbone() -> ImageTextBackbone:
    """Fixed edge filters. A sentence's embedding is the mean feature of the toy class that it ends with."""
    return ImageTextBackbone("toy-text", _network(), SIDE, (0, 0, 0), (1, 1, 1), embed_text=_embed_text)


def _network() -> nn.Module:
    filters = torch.randn(_WIDTH, 3, 5, 5, generator=torch.Generator().manual_seed(0))
    with torch.random.fork_rng([]):
        convolution = nn.Conv2d(3, _WIDTH, 5, bias=False)
    convolution.weight.data = filters - filters.mean((2, 3), keepdim=True)
    return nn.Sequential(convolution, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(_WIDTH))


@torch.no_grad()
def _embed_text(sentences: Sequence[str]) -> Tensor:
    grey = toy_dataset(domains=4, classes=len(CLASSES), images=_EXAMPLES).domain("grey")
    assert grey.reader is not None
    pixels = torch.from_numpy(np.stack([np.asarray(grey.reader(at)) for at in range(len(grey))]))
    means = _network()(pixels.movedim(3, 1) / 255).view(len(CLASSES), _EXAMPLES, _WIDTH).mean(1)
    return means[[CLASSES.index(sentence.split()[-1]) for sentence in sentences]]
