"""Knowing a stored run again: by its code without the comments, and under new names for its data and weights."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("code_hashes", f"{__name__}.code_hashes:code_hashes", "Hashes of the code that a run uses"),
        ExtensionSpec("renaming", f"{__name__}.renaming:Renaming", "A command's names for a grid's stored runs"),
    ]
