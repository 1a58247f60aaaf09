"""Helpers for the tests of plugins: the conformance kit, toy data and reference checks, from the `devkit` plugin."""

from typing import Any

from dazoo_core.plugins.extensions import extension


def __getattr__(name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(extension("testing"), name)
