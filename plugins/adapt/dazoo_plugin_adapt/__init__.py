"""Two folders in, an adapted model out. From Python: `from dazoo_plugin_adapt import adapt`."""

import pkgutil
from typing import TYPE_CHECKING, Any

from dazoo_core import BackboneSpec, CommandSpec, hookimpl

if TYPE_CHECKING:
    from dazoo_plugin_adapt.config import AdaptConfig as AdaptConfig
    from dazoo_plugin_adapt.outcome import Adaptation as Adaptation
    from dazoo_plugin_adapt.pipeline import adapt as adapt

_LAZY = {"adapt": "pipeline", "AdaptConfig": "config", "Adaptation": "outcome"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_LAZY[name]}:{name}")


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    summary = "Make a model for unlabelled images, and judge it."
    return [CommandSpec("adapt", f"{__name__}.command:adapt_command", summary)]


@hookimpl
def dazoo_backbones() -> list[BackboneSpec]:
    return [BackboneSpec("joined", f"{__name__}.joined:build", "Several backbones side by side, as joined:A+B")]
