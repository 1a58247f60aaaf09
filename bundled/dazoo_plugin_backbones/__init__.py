"""Pre-trained networks: any timm model, and weights from a local file."""

from dazoo_core import BackboneSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("timm", f"{__name__}.timm_backbone:build", "Any timm model, by its name alone")]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [ExtensionSpec("load_weights", f"{__name__}.weights:load_weights", "Fill a network from a checkpoint")]
