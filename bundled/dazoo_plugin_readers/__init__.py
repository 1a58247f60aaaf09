"""Manifests, list files and Python objects as dazoo's input."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    def extension(module: str, name: str, summary: str) -> ExtensionSpec:
        return ExtensionSpec(name, f"{__name__}.{module}:{name}", summary)

    return [
        extension("layouts", "read_listing", "The domains of a manifest or a list file"),
        extension("layouts", "read_listings", "Manifests and list files given as --source and --target"),
        extension("layouts", "read_listed_root", "A folder of domains that may hold list files"),
        extension("objects", "read_object", "A domain from images in memory"),
        extension("objects", "read_data_options", "Images in memory as the data, source or target of a run"),
        extension("objects", "from_torch", "A data set from torch data sets"),
    ]
