"""Faster routes to the core's numbers: for frozen networks, for training on a CPU, and for decoding."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("fast_engine", f"{__name__}.engine:FastEngine", "Checked fast passes of a frozen network"),
        ExtensionSpec("faster_layers", f"{__name__}.layers:faster_layers", "Faster training steps on a CPU"),
        ExtensionSpec("fast_cpu_products", f"{__name__}.products:fast_cpu_products", "Exact fp32 products, by oneDNN"),
        ExtensionSpec("map_blocks", f"{__name__}.processes:map_blocks", "Decode many images in several processes"),
        ExtensionSpec(
            "room_to_compile", f"{__name__}.compiling:room_to_compile", "Let torch compile one more backbone"
        ),
    ]
