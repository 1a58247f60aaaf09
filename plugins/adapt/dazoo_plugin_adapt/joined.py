"""`joined:A+B`: several backbones' features side by side."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_core.run import build_backbone

_SMALLEST = ("digit-net", "digit-net")


def joined_name(names: Sequence[str]) -> str:
    """The backbone that joins these, or the only one itself."""
    return names[0] if len(names) == 1 else f"joined:{'+'.join(names)}"


class _Joined(nn.Module):
    def __init__(self, parts: Sequence[Backbone]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(part.split("all")[1].layers for part in parts)

    def forward(self, images: Tensor) -> Tensor:
        return self.join([part(images) for part in self.parts])

    def join(self, features: Sequence[Tensor]) -> Tensor:
        """With `parts`, this lets the core run and cache each backbone alone."""
        joined = torch.cat([F.normalize(part, dim=1) for part in features], dim=1)
        return joined * math.sqrt(joined.shape[1] / len(self.parts))


def build(request: BackboneRequest) -> Backbone:
    """Each part normalises the pixels in its own way, and its features are scaled to one length, so all count alike.

    All parts take images of one size: by default, the first one's.
    """
    if request.weights not in (None, "random"):
        raise DazooError("One weights file cannot fill joined backbones. Use their published weights.")
    names = [name.strip() for name in request.model.split("+") if name.strip()]
    if not names and request.weights == "random":
        names = list(_SMALLEST)
    if len(names) < 2:
        raise DazooError("Name two or more backbones to join, as in joined:resnet50.tv_in1k+convnext_tiny.fb_in22k.")
    parts = [first := build_backbone(names[0], request.size, request.weights)]
    parts += [build_backbone(name, first.size, request.weights, seed) for seed, name in enumerate(names[1:], 1)]
    name, pretrained = joined_name([part.name for part in parts]), all(part.pretrained for part in parts)
    return Backbone(name, _Joined(parts), first.size, (0.0,) * 3, (1.0,) * 3, pretrained)
