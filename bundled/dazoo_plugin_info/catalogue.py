"""`dazoo list`: what is installed. Only listing backbones imports torch."""

import dataclasses
from typing import Any

from dazoo_core.errors import unknown_name
from dazoo_core.plugins import optional_extension
from dazoo_core.plugins.registry import Kind, Plugin, registry
from dazoo_plugin_info.directory import clashes, first_party

LISTS = ("methods", "backbones", "datasets", "metrics", "launchers", "loggers", "plugins")


def available(kind: str) -> list[dict[str, Any]]:
    """List what is installed.

    Args:
        kind: `methods`, `backbones`, `datasets`, `metrics`, `launchers`, `loggers` or `plugins`.

    Returns:
        One object with a `name` for each.

    Example:
        >>> names = [method["name"] for method in available("methods")]
    """
    if kind not in LISTS:
        raise unknown_name("kind", kind, LISTS)
    if kind == "plugins":
        return [
            {"name": p.name, "package": p.distribution, "version": p.version, "state": _state(p)}
            for p in registry().plugins
        ]
    found = [_summary(spec, plugin) for spec, plugin in registry().offers(kind)]
    if kind == "methods":
        return [entry | {"checked_against": _checked_against(entry)} for entry in found]
    if kind == "backbones":
        import timm

        found += [{"name": name, "summary": "", "package": "timm"} for name in timm.list_pretrained()]
    return found


def not_installed(kind: Kind) -> dict[str, list[str]]:
    """The first-party names of a kind that are missing here, by the package that has them."""
    missing: dict[str, list[str]] = {}
    installed = registry().names(kind)
    for name, folder in first_party(kind).items():
        if name not in installed:
            missing.setdefault(f"dazoo-plugin-{folder}", []).append(name)
    return missing


def _checked_against(method: dict[str, Any]) -> str:
    if not (checked_against := optional_extension("checked_against")):
        return "unknown without dazoo-plugin-results"
    return checked_against(method["name"], method["package"], False)


def _state(plugin: Plugin) -> str:
    return plugin.error or "; ".join(clashes(plugin)) or "ok"


def _summary(spec: Any, plugin: Any) -> dict[str, Any]:
    fields = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec) if field.name != "target"}
    return fields | {"package": plugin.distribution}
