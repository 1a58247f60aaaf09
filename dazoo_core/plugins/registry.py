"""Discovery of installed plugins through the `dazoo` entry-point group."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from dazoo_core.errors import DazooError, explain, unknown_name
from dazoo_core.plugins import hooks
from dazoo_core.plugins.specs import Spec

__all__ = ["API_VERSION", "KINDS", "ONLY_PLUGINS", "PLUGIN_FILES", "Kind", "Plugin", "registry", "singular"]

Kind = str
KINDS = tuple(name.removeprefix("dazoo_") for name in vars(hooks) if name.startswith("dazoo_"))
"""What plugins can offer, such as `methods`: one kind for each hook."""

API_VERSION = 1
"""Raised only by a release that breaks the manual's plugins. A plugin states its version as `DAZOO_API`."""

PLUGIN_FILES = "DAZOO_PLUGIN_FILES"
"""The environment variable that lists single-file plugins, so that worker processes load them too."""

ONLY_PLUGINS = "DAZOO_PLUGINS"
"""The environment variable that, if set, names the only plugins to load beside the bundled ones.

The value `builtins` leaves those out too: it is the core alone.
"""


@dataclass
class Plugin:
    """One entry point, and what it offers or why it could not load."""

    name: str
    distribution: str
    version: str
    offers: dict[Kind, list[Any]] = field(default_factory=dict)
    error: str | None = None


class Registry:
    """Everything on offer, by kind and name."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self.files: dict[str, Plugin] = {}
        self._manager = pluggy.PluginManager("dazoo")
        self._manager.add_hookspecs(hooks)

    def add(self, plugin: Plugin, load: Callable[[], ModuleType]) -> None:
        """Import a plugin and ask what it offers. A failure is recorded, so that the others still load."""
        self.plugins.append(plugin)
        try:
            module = load()
            if (wanted := getattr(module, "DAZOO_API", 1)) != API_VERSION:
                raise DazooError(
                    f"incompatible: it is written for plugin API {wanted}, and this dazoo has {API_VERSION}"
                )
            self._manager.register(module, f"{plugin.distribution}:{plugin.name}")
            plugin.offers = {kind: self._ask(module, kind) for kind in KINDS}
        except (Exception, SystemExit) as error:
            plugin.error = explain(error)

    def add_file(self, path: str) -> Plugin:
        """Run a single-file plugin, in place of an earlier version of it."""
        self.remove_file(path)
        plugin = self.files[path] = Plugin(Path(path).stem, path, "")
        self.add(plugin, lambda: self.find("extensions", "import_plugin_file")[0].load()(Path(path)))
        return plugin

    def remove_file(self, path: str) -> None:
        """Stop offering what a single-file plugin defines."""
        if plugin := self.files.pop(path, None):
            self.plugins.remove(plugin)
            self._manager.unregister(name=f"{plugin.distribution}:{plugin.name}")

    def _ask(self, module: object, kind: Kind) -> list[Any]:
        others = [other for other in self._manager.get_plugins() if other is not module]
        answers = self._manager.subset_hook_caller(f"dazoo_{kind}", others)()
        specs = [spec for answer in answers for spec in answer]
        if not all(isinstance(spec, Spec) for spec in specs):
            raise TypeError(f"dazoo_{kind}() must return a list of specs")
        return specs

    def offers(self, kind: Kind) -> list[tuple[Any, Plugin]]:
        """Each spec of a kind with its plugin, sorted by name."""
        found = [(spec, plugin) for plugin in self.plugins for spec in plugin.offers.get(kind, ())]
        return sorted(found, key=lambda pair: pair[0].name)

    def names(self, kind: Kind) -> list[str]:
        """The names on offer, sorted."""
        return sorted({spec.name for spec, _ in self.offers(kind)})

    def find(self, kind: Kind, name: str) -> tuple[Any, Plugin]:
        """The spec of that name with its plugin, or an error that says what to do."""
        found = [pair for pair in self.offers(kind) if pair[0].name.casefold() == name.casefold()]
        if len(found) > 1:
            owners = " and ".join(plugin.distribution for _, plugin in found)
            raise DazooError(f"The {singular(kind)} {name!r} is claimed by {owners}. Uninstall one of them.")
        if not found:
            raise self._missing(kind, name)
        return found[0]

    def _missing(self, kind: Kind, name: str) -> DazooError:
        if "explain_missing" in self.names("extensions"):
            return self.find("extensions", "explain_missing")[0].load()(kind, name)
        if only := os.environ.get(ONLY_PLUGINS):
            return DazooError(f"No plugin in {ONLY_PLUGINS}={only} has the {singular(kind)} {name!r}. Unset it.")
        return unknown_name(singular(kind), name, self.names(kind))


def singular(kind: Kind) -> str:
    """What one offer of a kind is called, such as `method`."""
    return kind.removesuffix("s")


_discovering: list[Registry] = []


@functools.cache
def registry() -> Registry:
    """The installed plugins, discovered once. A plugin that asks while it is being imported gets those so far."""
    if _discovering:
        return _discovering[0]
    _discovering.append(found := Registry())
    try:
        _discover(found)
    finally:
        _discovering.clear()
    return found


def _discover(found: Registry) -> None:
    only = os.environ.get(ONLY_PLUGINS, "").lower().replace(",", " ").split()
    plugins = []
    for point in metadata.entry_points(group="dazoo"):
        about = point.dist.metadata if point.dist else {"Name": point.name, "Version": ""}
        is_bundled = about["Name"] == "dazoo" and only != ["builtins"]
        if not only or is_bundled or point.name.lower() in ("builtins", *only):
            plugins.append((Plugin(point.name, about["Name"], about["Version"]), point.module))
    # Those that come with the core load first, since any other may build on them.
    for plugin, module in sorted(plugins, key=lambda pair: (pair[0].distribution != "dazoo", pair[0].name)):
        found.add(plugin, functools.partial(importlib.import_module, module))
    for file in filter(None, os.environ.get(PLUGIN_FILES, "").split(os.pathsep)):
        found.add_file(file)
