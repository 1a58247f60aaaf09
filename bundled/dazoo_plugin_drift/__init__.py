"""The note that `dazoo predict` gives when images have drifted from those that a model was fitted to."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("summarise_run", f"{__name__}.runs:summarise_run", "What a run stores to notice drift"),
        ExtensionSpec("note_drift", f"{__name__}.note:note_drift", "What predict says of images that have drifted"),
    ]
