"""Knowing a stored run again: by its code without the comments, and under new names for its data and weights."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("source_digest", f"{__name__}.source_code:source_digest", "A hash of what some code does"),
        ExtensionSpec("renaming", f"{__name__}.renaming:Renaming", "A command's names for a grid's stored runs"),
    ]
