"""`--head-init`: starting a method's head from one embedding for each class."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("without_neck", f"{__name__}.heads:without_neck", "A run's method with no layer before its head"),
        ExtensionSpec("class_embeddings", f"{__name__}.heads:class_embeddings", "The rows that --head-init names"),
        ExtensionSpec("start_head", f"{__name__}.heads:start_head", "Put those rows into a method's head"),
    ]
