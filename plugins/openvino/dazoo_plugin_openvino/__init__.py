"""Frozen backbones on a CPU, through OpenVINO."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [ExtensionSpec("convert_network", f"{__name__}.engine:convert_network", "A faster frozen pass on a CPU")]
