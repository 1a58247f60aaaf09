"""The image classifiers of torchvision as backbones."""

from dazoo_core import BackboneSpec, hookimpl


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    summary = "A torchvision classifier, as torchvision:NAME or torchvision:NAME@FILE"
    return [BackboneSpec("torchvision", f"{__name__}.backbone:build", summary)]
