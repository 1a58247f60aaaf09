"""`joined:A+B`: several backbones' features side by side."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from torch import Tensor, nn

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_core.config import height_width
from dazoo_core.interfaces import Normalise
from dazoo_core.run import SplitBackbone, build_backbone

_SMALLEST = ("digit-net", "digit-net")


def joined_name(names: Sequence[str]) -> str:
    """The backbone that joins these, or the only one itself."""
    return names[0] if len(names) == 1 else f"joined:{'+'.join(names)}"


def part_widths(backbone: SplitBackbone) -> list[int]:
    """How many of a backbone's features each of its parts gives. One that is not joined has a single part."""
    parts = (backbone.architecture or {}).get("parts") if backbone.name.startswith("joined:") else None
    return [part["width"] for part in parts] if parts else [backbone.encoder.width]


class _Joined(nn.Module):
    def __init__(self, parts: Sequence[Backbone]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(nn.Sequential(Normalise(part.mean, part.std), part.network) for part in parts)

    def forward(self, images: Tensor) -> Tensor:
        return self.join([part(images) for part in self.parts])

    def join(self, features: Sequence[Tensor]) -> Tensor:
        """With `parts`, this lets the core run and cache each backbone alone."""
        joined = torch.cat([F.normalize(part, dim=1) for part in features], dim=1)
        return joined * math.sqrt(joined.shape[1] / len(self.parts))


def build(request: BackboneRequest) -> Backbone:
    """Each part normalises the pixels in its own way, and its features are scaled to one length, so all count alike.

    All parts take images of one size: by default, the first one's. The first part that can embed text does.
    """
    if request.weights not in (None, "random"):
        raise DazooError("One weights file cannot fill joined backbones. Use their published weights.")
    described = request.architecture["parts"] if request.architecture else _named(request)
    parts: list[Backbone] = []
    for seed, part in enumerate(described):
        size = parts[0].size if parts else request.size
        parts.append(build_backbone(part["name"], size, request.weights, seed, part.get("architecture")))
    network = _Joined(parts).eval()
    widths = [
        part.get("width") or _width(layers, parts[0]) for part, layers in zip(described, network.parts, strict=True)
    ]
    saved = [
        {"name": part.name, "architecture": part.architecture, "width": width}
        for part, width in zip(parts, widths, strict=True)
    ]
    name, pretrained = joined_name([part.name for part in parts]), all(part.pretrained for part in parts)
    fields = name, network, parts[0].size, (0.0,) * 3, (1.0,) * 3, pretrained, {"parts": saved}
    for at, reader in enumerate(parts):
        if isinstance(reader, ImageTextBackbone):
            embed, beside = reader.embed_text, (sum(widths[:at]), sum(widths[at + 1 :]))
            return ImageTextBackbone(*fields, embed_text=lambda sentences: F.pad(embed(sentences), beside))  # noqa: B023
    return Backbone(*fields)


def _named(request: BackboneRequest) -> list[Mapping[str, Any]]:
    names = [name.strip() for name in request.model.split("+") if name.strip()]
    if not names and request.weights == "random":
        names = list(_SMALLEST)
    if len(names) < 2:
        raise DazooError("Name two or more backbones to join, as in joined:resnet50.tv_in1k+convnext_tiny.fb_in22k.")
    return [{"name": name} for name in names]


@torch.no_grad()
def _width(layers: nn.Module, first: Backbone) -> int:
    try:
        return layers(torch.zeros(1, 3, *height_width(first.size))).shape[1]
    except (RuntimeError, AssertionError, ValueError) as error:
        raise DazooError(f"Not every backbone takes the images of {first.name} ({error}). Give a --size.") from error
