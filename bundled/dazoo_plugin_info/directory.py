"""What the project's own plugins offer, installed or not, so that a missing name can say what to install."""

import os
import tomllib
from importlib import resources

from dazoo_core import DazooError
from dazoo_core.errors import unknown_name
from dazoo_core.plugins.registry import ONLY_PLUGINS, Kind, Plugin, registry, singular


def first_party(kind: Kind) -> dict[str, str]:
    """The folder in `plugins` that offers each name of a kind."""
    return {name: plugin for plugin, offers in _directory().items() for name in offers.get(kind, ())}


def explain_missing(kind: Kind, name: str) -> DazooError:
    """The error for a name that no loaded plugin offers."""
    folder = first_party(kind).get(name.casefold())
    for plugin in registry().plugins:
        if plugin.error and plugin.name in (name, folder):
            return DazooError(f"{plugin.distribution} cannot load ({plugin.error}). Upgrade or repair it.")
    if not folder:
        return unknown_name(singular(kind), name, registry().names(kind))
    subject = "This feature" if kind == "extensions" else f"The {singular(kind)} {name!r}"
    if (only := os.environ.get(ONLY_PLUGINS)) and folder not in only.lower().replace(",", " ").split():
        return DazooError(f"{subject} is in the plugin {folder}, which {ONLY_PLUGINS} leaves out. Add it there.")
    # Those that it builds on are named too, or pip would look for them on an index.
    paths = " ".join(f"./plugins/{each}" for each in (folder, *_directory()[folder].get("requires", ())))
    return DazooError(
        f"{subject} is in dazoo-plugin-{folder}, which is not installed. "
        f"In a clone of dazoo, run: pip install . {paths}"
    )


def clashes(plugin: Plugin) -> list[str]:
    """A sentence for each of a plugin's names that another one claims too."""
    return [
        f"the {singular(kind)} {spec.name!r} is also claimed by {other.distribution}"
        for kind, offered in plugin.offers.items()
        for spec, other in registry().offers(kind)
        if other is not plugin and spec.name.casefold() in {mine.name.casefold() for mine in offered}
    ]


def _directory() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(resources.files(__package__).joinpath("first_party.toml").read_text("utf-8"))
