"""From a method's name and options to its class, config and needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from dazoo_core.config import TUNES_ON_PIXELS, RunConfig
from dazoo_core.errors import DazooError, NotApplicableError, explain_validation, listing, unknown_name
from dazoo_core.interfaces.method import Method, MethodConfig, Needs
from dazoo_core.plugins.registry import registry
from dazoo_core.settings import reach

DEFAULT_VARIANT = "default"


@dataclass(frozen=True)
class MethodChoice:
    """A method with its options resolved."""

    name: str
    variant: str
    cls: type[Method]
    config: MethodConfig
    distribution: str
    version: str


def method_name(method: Any) -> str:
    """The name in tables of `NAME`, `NAME:VARIANT` or a class."""
    return method.partition(":")[0].lower() if isinstance(method, str) else method.__name__.lower()


def variant_name(config: RunConfig) -> str:
    """The label in tables of a run's options."""
    declared = config.method.partition(":")[2].lower() if isinstance(config.method, str) else ""
    return config.variant or declared or DEFAULT_VARIANT


def method_class(method: Any) -> tuple[type[Method], str, str]:
    """A method's class, and its distribution's name and version."""
    if isinstance(method, str):
        spec, plugin = registry().find("methods", method_name(method))
        found, origin = spec.load(), (plugin.distribution, plugin.version)
    else:
        found, origin = method, ("", "")
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise DazooError(f"{found!r} is not a method. Give a name, or a subclass of dazoo_core.Method.")
    return found, *origin


def choose_method(config: RunConfig, inherited: Mapping[str, Any] = {}) -> MethodChoice:
    """Options override the variant's, which override `inherited` ones and the tune mode's defaults."""
    cls, distribution, version = method_class(config.method)
    name, options = method_name(config.method), cls.config_class()
    variant = config.method.partition(":")[2].lower() if isinstance(config.method, str) else ""
    if variant not in ("", DEFAULT_VARIANT, *cls.variants):
        raise unknown_name(f"variant of {name}", variant, cls.variants)
    given = {key.replace("-", "_"): value for key, value in config.options.items()}
    for key in given.keys() - options.model_fields.keys():
        raise unknown_name(f"option of {name}", key, options.model_fields)
    defaults = options.head_defaults if config.tune == "head" else {}
    try:
        resolved = options(**{**defaults, **inherited, **cls.variants.get(variant, {}), **given})
    except ValidationError as error:
        raise DazooError(explain_validation(error, f"{name}.")) from error
    return MethodChoice(name, variant_name(config), cls, resolved, distribution, version)


def method_needs(method: MethodChoice, config: RunConfig) -> Needs:
    """The method's needs, or `NotApplicableError` if the setting, sources or tune mode cannot meet them."""
    name, settings = method.name, reach(method.cls.settings)
    if config.setting not in settings:
        raise NotApplicableError(
            f"{name} does not support the {config.setting} setting. Use --setting with one of: {listing(settings)}."
        )
    needs = method.cls.needs_for(method.config, config.setting)
    if needs.target and config.setting == "generalization":
        raise NotApplicableError(f"{name} reads the target, which generalization forbids. Use another --setting.")
    if needs.target and config.setting == "online" and "online" not in method.cls.settings:
        raise NotApplicableError(f"{name} reads the whole target, which a stream forbids. Use another --setting.")
    if not config.start and len(set(config.source)) < needs.sources:
        raise NotApplicableError(
            f"{name} needs at least {needs.sources} source domain{'s' * (needs.sources > 1)}, "
            f"but got {len(set(config.source))}. Name them with --source A,B."
        )
    if needs.pixels and config.tune not in TUNES_ON_PIXELS:
        raise NotApplicableError(f"{name} works on pixels, so it cannot use a frozen trunk. Use --tune all.")
    if (needs.inner_layers or needs.batch_norm) and config.tune == "head":
        raise NotApplicableError(f"{name} acts inside the backbone, which --tune head freezes. Use --tune all.")
    if needs.trainable_features and config.tune == "head" and not method.config.neck:
        raise NotApplicableError(f"{name} moves features, and --tune head with no neck fixes them. Keep the neck.")
    return needs
