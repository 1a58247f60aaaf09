"""A transformers vision model as a backbone."""

from typing import Any

import torch
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from dazoo_plugin_backbones.patches import check_patches
from dazoo_plugin_backbones.weights import load_weights
from torch import nn

from dazoo_core import Backbone, BackboneRequest
from dazoo_core.config import height_width
from dazoo_plugin_transformers.architecture import Architecture
from dazoo_plugin_transformers.cutting import blocks, cut_before
from dazoo_plugin_transformers.network import Features, take_heads
from dazoo_plugin_transformers.source import Source
from dazoo_plugin_transformers.text import text_encoder


class TransformersBackbone(Backbone):
    """Its stages are the model's blocks. `split` checks that a cut changes no output."""

    def stages(self) -> list[nn.Module]:
        return blocks(self.network)

    def cut(self, stage: nn.Module) -> tuple[nn.Module, nn.Module]:
        return cut_before(self.network, stage, torch.zeros(1, 3, *height_width(self.size)))


class TransformersImageText(TransformersBackbone, ImageTextBackbone):
    """SigLIP or CLIP."""


def build(request: BackboneRequest) -> Backbone:
    """A model on the Hub as `hf:NAME`, or one that `save_pretrained` wrote as `hf:FOLDER`.

    A classifier gives the features that its head reads. SigLIP and CLIP give image embeddings of length 10, and text
    embeddings that carry the rest of the temperature, so the product of the two is the zero-shot logit.

    Args:
        request: The model's name or folder, and the size and weights if they are not its own.

    Returns:
        The backbone. For SigLIP and CLIP it is an `ImageTextBackbone`.

    Example:
        >>> build(BackboneRequest("facebook/dinov2-small")).size  # doctest: +SKIP
        224
    """
    if request.architecture:
        return _rebuild(request, Architecture.model_validate(request.architecture))
    source = Source.find(request.model)
    architecture = Architecture.read(source)
    if request.weights:
        model = architecture.random_model()
    else:
        model, architecture = architecture.published_model(source)
    if architecture.is_classifier:
        take_heads(model)
    if request.weights and request.weights != "random":
        load_weights(model, request.weights, source.name)
    embed_text = text_encoder(source, request.weights) if architecture.image_text else None
    return as_backbone(source.name, model, architecture, request, embed_text)


def _rebuild(request: BackboneRequest, architecture: Architecture) -> Backbone:
    """The layers of a saved run. It holds no text tower, so only a model on the Hub still has one."""
    model = architecture.random_model()
    if architecture.is_classifier:
        take_heads(model)
    has_text = architecture.image_text and architecture.on_hub
    embed_text = text_encoder(Source(request.model, is_folder=False), None) if has_text else None
    return as_backbone(f"hf:{request.model}", model, architecture, request, embed_text)


def as_backbone(
    name: str, model: Any, architecture: Architecture, request: BackboneRequest, embed_text: Any = None
) -> Backbone:
    """Wrap a model that has its weights and no classification head."""
    size = request.size or architecture.size
    config = getattr(model.config, "vision_config", model.config)
    patch = getattr(config, "patch_size", None)
    if isinstance(patch, int) and size != architecture.size:
        check_patches(name, size, patch)
    network = Features(model, size != getattr(config, "image_size", size), architecture.image_text).eval()
    fields: dict[str, Any] = {
        "mean": architecture.mean,
        "std": architecture.std,
        "pretrained": request.weights != "random",
        "architecture": architecture.model_dump(mode="json"),
    }
    if embed_text:
        return TransformersImageText(name, network, size, **fields, embed_text=embed_text)
    return TransformersBackbone(name, network, size, **fields)
