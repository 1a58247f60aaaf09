"""The protocols of the settings beyond closed-set: which classes count, which labels are given, and in what order."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("protocol_task", f"{__name__}.tasks:protocol_task", "A task's classes and images in any setting"),
        ExtensionSpec("stream_order", f"{__name__}.target_labels:stream_order", "The order of an online stream"),
    ]
