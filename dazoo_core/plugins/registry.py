"""Discovery of installed plugins through the `dazoo` entry-point group."""

import functools
import importlib
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata, resources
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from dazoo_core.errors import DazooError, explain, unknown_name
from dazoo_core.plugins import hooks
from dazoo_core.plugins.specs import Spec

__all__ = ["API_VERSION", "KINDS", "PLUGIN_FILES", "Kind", "Plugin", "first_party", "registry"]

Kind = str
KINDS = tuple(name.removeprefix("dazoo_") for name in vars(hooks) if name.startswith("dazoo_"))
"""What plugins can offer, such as `methods`: one kind for each hook."""

API_VERSION = 1
"""Raised only by a release that breaks plugins. A plugin states the version it was written for as `DAZOO_API`."""

PLUGIN_FILES = "DAZOO_PLUGIN_FILES"
"""The environment variable that lists single-file plugins, so that worker processes load them too."""

ONLY_PLUGINS = "DAZOO_PLUGINS"
"""The environment variable that, if set, names the only installed plugins to load. `builtins` is the core alone."""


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
            raise DazooError(f"The {_singular(kind)} {name!r} is claimed by {owners}. Uninstall one of them.")
        if not found:
            raise self._missing(kind, name)
        return found[0]

    def clashes(self, plugin: Plugin) -> list[str]:
        """A sentence for each of a plugin's names that another one claims too."""
        return [
            f"the {_singular(kind)} {spec.name!r} is also claimed by {other.distribution}"
            for kind, offered in plugin.offers.items()
            for spec, other in self.offers(kind)
            if other is not plugin and spec.name.casefold() in {mine.name.casefold() for mine in offered}
        ]

    def _missing(self, kind: Kind, name: str) -> DazooError:
        folder = first_party(kind).get(name.casefold())
        for plugin in self.plugins:
            if plugin.error and plugin.name in (name, folder):
                return DazooError(f"{plugin.distribution} cannot load ({plugin.error}). Upgrade or repair it.")
        if only := os.environ.get(ONLY_PLUGINS):
            return DazooError(f"No plugin in {ONLY_PLUGINS}={only} has the {_singular(kind)} {name!r}. Unset it.")
        if folder:
            # Those that it builds on are named too, or pip would look for them on an index.
            paths = " ".join(
                f"./plugins/{each}" for each in (folder, *_directory().get(folder, {}).get("requires", ()))
            )
            subject = "This feature" if kind == "extensions" else f"The {_singular(kind)} {name!r}"
            return DazooError(
                f"{subject} is in dazoo-plugin-{folder}, which is not installed. "
                f"In a clone of dazoo, run: pip install . {paths}"
            )
        return unknown_name(_singular(kind), name, self.names(kind))


def _singular(kind: Kind) -> str:
    return kind.removesuffix("s").replace("_", " ")


def first_party(kind: Kind) -> dict[str, str]:
    """The first-party plugin that offers each name, installed or not."""
    return {name: plugin for plugin, offers in _directory().items() for name in offers.get(kind, ())}


def _directory() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(resources.files(__package__).joinpath("first_party.toml").read_text("utf-8"))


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
    needed = ["identity"] if set(only) - {"builtins"} else []  # it notices an edit to another plugin's code
    plugins = []
    for point in metadata.entry_points(group="dazoo"):
        about = point.dist.metadata if point.dist else {"Name": point.name, "Version": ""}
        if not only or point.name.lower() in ("builtins", *only, *needed):
            plugins.append((Plugin(point.name, about["Name"], about["Version"]), point.module))
    # Those that come with the core load first, since any other may build on them.
    for plugin, module in sorted(plugins, key=lambda pair: (pair[0].distribution != "dazoo", pair[0].name)):
        found.add(plugin, functools.partial(importlib.import_module, module))
    for file in filter(None, os.environ.get(PLUGIN_FILES, "").split(os.pathsep)):
        found.add_file(file)
