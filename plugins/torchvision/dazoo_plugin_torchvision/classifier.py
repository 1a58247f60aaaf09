"""A torchvision classifier with its head, class names and preprocessing."""

from fractions import Fraction
from typing import Any

from dazoo_core import Backbone, BackboneRequest
from dazoo_plugin_torchvision.backbone import head_name, resolve, whole_model


def read(request: BackboneRequest, backbone: Backbone) -> dict[str, Any]:
    """The fields of the `Classifier` that `dazoo import` takes.

    Args:
        request: The model's name, and its file of weights if it has one.
        backbone: The same model without its head.

    Returns:
        The whole model, and what the transforms of its published weights do.

    Example:
        >>> request = BackboneRequest("resnet18", weights="random")
        >>> read(request, build(request))["crop_share"]
        Fraction(7, 8)
    """
    published = resolve(request.model)[1]
    network, recipe = whole_model(request, backbone.name, backbone.size), published.transforms()
    return {
        "network": network,
        "head": network.get_submodule(head_name(network)),
        "fit": "crop",
        "filter": recipe.interpolation.value,
        "crop_share": Fraction(recipe.crop_size[0], recipe.resize_size[0]),
        "transform": recipe,
        "classes": () if request.weights else published.meta["categories"],
    }
