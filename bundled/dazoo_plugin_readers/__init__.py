"""Manifests, list files and Python objects as dazoo's input, and the account of what was read."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    def extension(module: str, name: str, summary: str) -> ExtensionSpec:
        return ExtensionSpec(name, f"{__name__}.{module}:{name}", summary)

    return [
        extension("given", "as_domain", "One domain from images in any form"),
        extension("given", "read_data", "A data set from a folder, a manifest, a benchmark's name or a dict"),
        extension("folders", "subfolders", "The folders in a folder"),
        extension("folders", "read_domain", "One domain from its folder"),
        extension("survey", "survey_task", "What a run reads and ignores"),
        extension("survey", "say_findings", "Prints such findings"),
        extension("objects", "read_data_options", "Images in memory as the data, source or target of a run"),
        extension("objects", "from_torch", "A data set from torch data sets"),
    ]
