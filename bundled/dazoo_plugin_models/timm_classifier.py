"""A timm classifier with its head and its preprocessing."""

from typing import Any

import timm
import timm.data
from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset
from torch import nn

from dazoo_core import Backbone, BackboneRequest, DazooError
from dazoo_core.config import height_width

_FITS = {"center": "crop", "squash": "squash", "border": "pad"}


def read(request: BackboneRequest, backbone: Backbone) -> dict[str, Any]:
    """The fields of a `Classifier` for a timm model.

    Args:
        request: The model's name, and its file of weights if it has one.
        backbone: The same model without its head.

    Returns:
        The whole model, and what `timm.data.create_transform` does for it.

    Example:
        >>> read(BackboneRequest("resnet18.tv_in1k"), build_backbone("resnet18.tv_in1k"))["crop_share"]
        0.875
    """
    settings: Any = backbone.network.pretrained_cfg
    options: dict[str, Any] = {"num_classes": 2} if request.weights else {"pretrained": True}
    if settings.get("fixed_input_size") and height_width(backbone.size) != tuple(settings["input_size"][1:]):
        options["img_size"] = backbone.size
    try:
        network: Any = timm.create_model(request.model, **options)
    except (OSError, RuntimeError) as error:
        raise DazooError(f"Cannot get the classifier of {backbone.name} ({error}). Check the network.") from error
    data = timm.data.resolve_data_config(model=network)
    return {
        "network": network,
        "head": network.get_classifier(),
        "fit": _FITS[data["crop_mode"]],
        "filter": data["interpolation"],
        "crop_share": data["crop_pct"],
        "transform": timm.data.create_transform(**data),
        "classes": () if request.weights else _published_names(network),
    }


def _published_names(network: nn.Module) -> list[str]:
    settings: Any = network.pretrained_cfg
    if names := settings.get("label_names"):
        return list(names)
    if not (subset := infer_imagenet_subset(network)):
        return []
    imagenet = ImageNetInfo(subset)
    return [imagenet.index_to_description(at).partition(",")[0] for at in range(imagenet.num_classes())]
