"""Vision models of the transformers library as backbones."""

from dazoo_core import BackboneSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("hf", f"{__name__}.backbone:build", "A transformers vision model, as hf:NAME or hf:FOLDER")]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    summary = "A transformers classifier, for dazoo import"
    return [ExtensionSpec("hf_classifier", f"{__name__}.classifier:read", summary)]
