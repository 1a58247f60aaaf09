"""`dazoo list` and `dazoo info`: what is installed. Only backbones and `describe` import torch."""

import dataclasses
import inspect
from typing import Any

from dazoo_core.errors import DazooError, unknown_name
from dazoo_core.plugins.extensions import extension
from dazoo_core.plugins.registry import KINDS, Kind, Plugin, first_party, registry
from dazoo_core.settings import reach

LISTS = ("methods", "backbones", "datasets", "metrics", "launchers", "plugins")


def available(kind: str) -> list[dict[str, Any]]:
    """List what is installed.

    Args:
        kind: `methods`, `backbones`, `datasets`, `metrics`, `launchers` or `plugins`.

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
        return [entry | _checked_against(entry) for entry in found]
    if kind == "backbones":
        import timm

        found += [{"name": name, "summary": "", "package": "timm"} for name in timm.list_pretrained()]
    return found


def describe(name: str) -> dict[str, Any]:
    """Gather what `dazoo info` shows.

    Args:
        name: A method, backbone, data set, metric or launcher.

    Returns:
        Its facts by name, such as a method's `options` and what it was `checked_against`.

    Example:
        >>> describe("source-only")["default_batch"]
        32
    """
    kinds: list[Kind] = [kind for kind in KINDS if kind in LISTS and name.lower() in registry().names(kind)]
    if not kinds:
        return _describe_timm_model(name)
    spec, plugin = registry().find(kinds[0], name)
    loaded = spec.load()
    facts = {"kind": kinds[0][:-1], **_summary(spec, plugin), "about": inspect.getdoc(loaded) or ""}
    if kinds[0] == "launchers":
        fields = loaded.model_fields.items()
        return facts | {"options": [{"name": k, "default": f.default, "description": f.description} for k, f in fields]}
    if kinds[0] != "methods":
        return facts
    config = loaded.config_class()
    return facts | {
        **_checked_against(facts, in_full=True),
        "runs_in": list(reach(loaded.settings)),
        "needs": dataclasses.asdict(loaded.needs),
        "default_steps": loaded.default_steps,
        "default_batch": loaded.default_batch,
        "variants": {variant: dict(options) for variant, options in loaded.variants.items()},
        "options": [
            {"name": key, "default": field.default, "with_tune_head": config.head_defaults.get(key, field.default)}
            | {"description": field.description or _inherited_description(config, key)}
            for key, field in config.model_fields.items()
        ],
    }


def not_installed(kind: Kind) -> dict[str, list[str]]:
    """The first-party names of a kind that are missing here, by the package that has them."""
    missing: dict[str, list[str]] = {}
    installed = registry().names(kind)
    for name, folder in first_party(kind).items():
        if name not in installed:
            missing.setdefault(f"dazoo-plugin-{folder}", []).append(name)
    return missing


def _checked_against(method: dict[str, Any], in_full: bool = False) -> dict[str, str]:
    if "checked_against" not in registry().names("extensions"):
        return {"checked_against": "unknown without dazoo-plugin-results"}
    return {"checked_against": extension("checked_against")(method["name"], method["package"], in_full)}


def _state(plugin: Plugin) -> str:
    return plugin.error or "; ".join(registry().clashes(plugin)) or "ok"


def _summary(spec: Any, plugin: Any) -> dict[str, Any]:
    fields = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec) if field.name != "target"}
    return fields | {"package": plugin.distribution}


def _inherited_description(config: type, key: str) -> str:
    """A subclass that only changes a default keeps its base's description."""
    fields = (getattr(base, "model_fields", {}).get(key) for base in config.__mro__)
    return next((field.description for field in fields if field and field.description), "")


def _describe_timm_model(name: str) -> dict[str, Any]:
    import timm

    if not timm.is_model(name.partition(".")[0]):
        registry().find("methods", name)
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        raise unknown_name("weight tag", name, timm.list_pretrained(f"{name.partition('.')[0]}.*")) from None
    if config is None:
        raise DazooError(f"timm has no weights for {name}. Train it with --weights FILE or --weights random.")
    return {
        "kind": "backbone",
        "name": ".".join(filter(None, (name.partition(".")[0], config.tag))),
        "native_size": config.input_size[-1],
        "mean": config.mean,
        "std": config.std,
        "licence": config.license or "see its model card",
        "package": "timm",
    }
