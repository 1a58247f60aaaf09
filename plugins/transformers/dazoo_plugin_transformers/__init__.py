"""Vision models of the transformers library as backbones."""

from dazoo_core import BackboneSpec, hookimpl


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("hf", f"{__name__}.backbone:build", "A transformers vision model, as hf:NAME or hf:FOLDER")]
