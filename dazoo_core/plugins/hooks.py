"""The hooks that a plugin module implements. Each is called once, when plugins are discovered.

The hook `dazoo_KIND` returns the plugin's specs of one kind. Declaring a hook here is all that makes a new kind.
"""

from collections.abc import Sequence

import pluggy

from dazoo_core.plugins import specs

# mypy: disable-error-code="empty-body"

hookimpl = pluggy.HookimplMarker("dazoo")
_hookspec = pluggy.HookspecMarker("dazoo")


@_hookspec
def dazoo_methods() -> Sequence[specs.MethodSpec]:
    """The methods that the plugin offers."""


@_hookspec
def dazoo_backbones() -> Sequence[specs.BackboneSpec]:
    """The backbones, or families of backbones, that the plugin offers."""


@_hookspec
def dazoo_datasets() -> Sequence[specs.DatasetSpec]:
    """The named data sets that the plugin can read."""


@_hookspec
def dazoo_metrics() -> Sequence[specs.MetricSpec]:
    """The metrics and selection rules that the plugin offers."""


@_hookspec
def dazoo_commands() -> Sequence[specs.CommandSpec]:
    """The commands that the plugin adds to `dazoo`."""


@_hookspec
def dazoo_launchers() -> Sequence[specs.LauncherSpec]:
    """The engines that the plugin can run a grid's cells on."""


@_hookspec
def dazoo_loggers() -> Sequence[specs.LoggerSpec]:
    """The trackers that the plugin can send runs to."""


@_hookspec
def dazoo_extensions() -> Sequence[specs.ExtensionSpec]:
    """The functions and classes that the plugin supplies to the core by name."""
