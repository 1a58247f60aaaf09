"""`--tune lora`: training low-rank changes to a frozen transformer."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [ExtensionSpec("lora", f"{__name__}.adapters:add_adapters", "Low-rank adapters, for --tune lora")]
