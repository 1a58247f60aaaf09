"""Image-text backbones from open_clip."""

from dazoo_core import BackboneSpec, hookimpl


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("clip", f"{__name__}.backbone:build", "An open_clip model, as clip:ViT-B-32.openai")]
