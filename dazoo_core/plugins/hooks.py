"""The hooks that a plugin module implements. Each is called once, when plugins are discovered."""

from collections.abc import Sequence

import pluggy

from dazoo_core.plugins.specs import BackboneSpec, CommandSpec, DatasetSpec, LauncherSpec, MethodSpec, MetricSpec

hookimpl = pluggy.HookimplMarker("dazoo")
_hookspec = pluggy.HookspecMarker("dazoo")


@_hookspec
def dazoo_methods() -> Sequence[MethodSpec]:
    """The methods that the plugin offers."""
    raise NotImplementedError


@_hookspec
def dazoo_backbones() -> Sequence[BackboneSpec]:
    """The backbones, or families of backbones, that the plugin offers."""
    raise NotImplementedError


@_hookspec
def dazoo_datasets() -> Sequence[DatasetSpec]:
    """The named data sets that the plugin can read."""
    raise NotImplementedError


@_hookspec
def dazoo_metrics() -> Sequence[MetricSpec]:
    """The metrics and selection rules that the plugin offers."""
    raise NotImplementedError


@_hookspec
def dazoo_commands() -> Sequence[CommandSpec]:
    """The commands that the plugin adds to `dazoo`."""
    raise NotImplementedError


@_hookspec
def dazoo_launchers() -> Sequence[LauncherSpec]:
    """The engines that the plugin can run a grid's cells on."""
    raise NotImplementedError
