"""The image classifiers of torchvision as backbones."""

from dazoo_core import BackboneSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    summary = "A torchvision classifier, as torchvision:NAME or torchvision:NAME@FILE"
    return [BackboneSpec("torchvision", f"{__name__}.backbone:build", summary)]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    summary = "A torchvision classifier, for dazoo import"
    return [ExtensionSpec("torchvision_classifier", f"{__name__}.classifier:read", summary)]
