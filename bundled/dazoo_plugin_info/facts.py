"""The facts about one installed name."""

import dataclasses
import inspect
from typing import Any

from dazoo_core import DazooError
from dazoo_core.errors import unknown_name
from dazoo_core.plugins import extension
from dazoo_core.plugins.registry import KINDS, Kind, registry
from dazoo_core.settings import reach
from dazoo_plugin_info.catalogue import available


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
    kinds: list[Kind] = [
        kind for kind in KINDS if kind not in ("commands", "extensions") and name.lower() in registry().names(kind)
    ]
    if not kinds:
        return _describe_timm_model(name)
    spec, _ = registry().find(kinds[0], name)
    loaded = spec.load()
    listed = next(entry for entry in available(kinds[0]) if entry["name"] == spec.name)
    facts = {"kind": kinds[0][:-1], **listed, "about": inspect.getdoc(loaded) or ""}
    if kinds[0] == "launchers":
        fields = loaded.model_fields.items()
        return facts | {"options": [{"name": k, "default": f.default, "description": f.description} for k, f in fields]}
    if kinds[0] != "methods":
        return facts
    if "checked_against" in registry().names("extensions"):
        facts["checked_against"] = extension("checked_against")(facts["name"], facts["package"], True)
    config = loaded.config_class()
    return facts | {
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
