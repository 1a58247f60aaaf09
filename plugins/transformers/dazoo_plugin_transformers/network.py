"""From a model of transformers, with its output object, to a network with one vector for each image."""

import inspect
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

FEATURE_LENGTH = 10.0
"""The length of an image-text model's features. At length 1, a head would learn too slowly at the usual rates."""


class Features(nn.Module):
    """A model's own pooled output where it has one, or else its class token, or else the mean over positions.

    Args:
        model: A vision model. A classifier must have had its head taken off, so that its logits are features.
        resized: Whether images have another size than the model's position embeddings were made for.
        fixed_length: Whether to scale features to `FEATURE_LENGTH`.

    Example:
        >>> features = Features(ViTModel(ViTConfig()), resized=False, fixed_length=False)(images)  # doctest: +SKIP
    """

    def __init__(self, model: nn.Module, resized: bool, fixed_length: bool) -> None:
        super().__init__()
        self.model, self.fixed_length = model, fixed_length
        self.options = {"interpolate_pos_encoding": True} if resized and _interpolates(model) else {}
        self.has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())

    def forward(self, images: Tensor) -> Tensor:
        features = self._pooled(self.model(pixel_values=images, **self.options))
        return F.normalize(features) * FEATURE_LENGTH if self.fixed_length else features

    def _pooled(self, outputs: Any) -> Tensor:
        for name in ("logits", "image_embeds", "pooler_output"):
            if name in outputs:
                return outputs[name].flatten(1)
        states = outputs["last_hidden_state"]
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if self.has_class_token else states.mean(dim=1)


def find_heads(classifier: nn.Module) -> dict[str, nn.Linear]:
    """The last linear layers of a classifier.

    Args:
        classifier: A `...ForImageClassification` model.

    Returns:
        The layers by name. There is one, except in a distilled model, which averages two.

    Example:
        >>> list(find_heads(ViTForImageClassification(ViTConfig())))
        ['classifier']
    """
    base: Any = classifier.base_model
    inner = set(base.modules()) if base is not classifier else set()
    linear = [(name, layer) for name, layer in classifier.named_modules() if isinstance(layer, nn.Linear)]
    heads = [(name, layer) for name, layer in linear if "classifier" in name and layer not in inner] or linear[-1:]
    return {name: layer for name, layer in heads if layer.out_features == heads[-1][1].out_features}


def take_heads(classifier: nn.Module) -> None:
    """Take the last linear layers out of a classifier, which then returns what they read."""
    for name in find_heads(classifier):
        classifier.set_submodule(name, nn.Identity())


def _interpolates(model: nn.Module) -> bool:
    return "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
