"""From a grid's `options`, `variants`, `sweep` and `search` to each method's runs and their labels."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from dazoo_core.config import GridConfig, Search
from dazoo_core.errors import DazooError, unknown_name
from dazoo_core.run.methods import DEFAULT_VARIANT, method_class, method_name
from dazoo_core.training.selection import LAST

EVERY_METHOD = "method"
RUN_OPTIONS = frozenset(
    {"steps", "batch", "size", "augment", "cached_views", "select", "evaluations", "holdout", "threshold"}
    | {"head_init", "freeze_bn", "precision", "clip"}
)
"""Options of the run that one method or variant may set for itself, unless it has its own of that name."""

_STUDY_HOLDOUT = 0.2


class OptionError(DazooError):
    """A mistake in a table of options. `key` is the path to it."""

    def __init__(self, cause: DazooError | str, *key: str) -> None:
        super().__init__(str(cause))
        self.key = key


def option_key(text: str) -> str:
    """An option's name, whatever its letter case and separators."""
    return text.strip().lower().replace("-", "_").replace(" ", "_")


def shared_defaults(config: GridConfig) -> dict[str, Any]:
    """What a search implies, unless the user says otherwise."""
    if not config.search:
        return {}
    if config.select.lower() == LAST:
        raise OptionError(
            "A search needs a rule that chooses, which 'last' is not. Drop it, or name another.", "select"
        )
    is_study = config.search == TypeAdapter(Search).validate_python("study")
    return {"select": "source-validation"} | ({"holdout": _STUDY_HOLDOUT} if is_study else {})


def check_options(config: GridConfig, methods: Sequence[Any]) -> None:
    """Refuse an option or variant that none of these methods would take."""
    owners: dict[str, set[str]] = {EVERY_METHOD: set()}
    for method in methods:
        for owner in _owners(method):
            owners.setdefault(owner, set()).update(_fields(method), RUN_OPTIONS)

    def check(owner: str, keys: Mapping[str, Any], *path: str) -> None:
        if owner.lower() not in owners:
            raise OptionError(
                unknown_name(f"method in {'--set' if path[0] == 'options' else path[0]}", owner, owners), *path
            )
        for key in keys:
            if option_key(key) not in owners[owner.lower()]:
                kind = "option" if owner == EVERY_METHOD else f"option of {owner}"
                raise OptionError(unknown_name(kind, key, owners[owner.lower()]), *path, key)

    for table in ("options", "sweep"):
        for owner, own in getattr(config, table).items():
            check(owner, own, table, owner)
    for name, variants in config.variants.items():
        check(name, {}, "variants", name)
        for label, own in variants.items():
            if f"{name.lower()}:{label}" not in owners:
                raise OptionError(
                    f"No cell uses this variant. Add '{name}:{label}' to methods.", "variants", name, label
                )
            check(name, own, "variants", name, label)
    for block, method in itertools.product(config.search, methods):
        check(method_name(method), block, "search")


def method_variants(config: GridConfig, method: Any) -> Iterator[dict[str, Any]]:
    """The `RunConfig` fields of each combination of swept and searched values."""
    name, declared = method_name(method), method.partition(":")[2] if isinstance(method, str) else ""
    named = {key.lower(): own for key, own in config.variants.items()}.get(name, {}).get(declared.replace("_", "-"))
    fields = _fields(method)
    fixed = _own(config.options, method) | _keyed(named or {})
    is_built_in = named is None or declared in method_class(method)[0].variants
    candidates = [values for block in config.search for values in _combinations(_keyed(block))]
    for swept, searched in itertools.product(_combinations(_own(config.sweep, method)), candidates or [{}]):
        if both := swept.keys() & searched.keys():
            raise OptionError(f"{min(both)} is both swept and searched. Drop one of the two.", "sweep")
        label = ",".join(filter(None, (declared, _label(swept)))) or DEFAULT_VARIANT
        label += f"/{_label(searched)}" if searched else ""
        values = fixed | swept | searched
        yield {key: value for key, value in values.items() if key not in fields} | {
            "method": method if is_built_in else name,
            "variant": label if swept or searched or not is_built_in else None,
            "options": {key: value for key, value in values.items() if key in fields},
        }


def _fields(method: Any) -> set[str]:
    return set(method_class(method)[0].config_class().model_fields)


def _owners(method: Any) -> list[str]:
    """The tables that speak of a method, the most general first."""
    return [EVERY_METHOD, method_name(method), *([method] if isinstance(method, str) else [])]


def _keyed(options: Mapping[str, Any]) -> dict[str, Any]:
    return {option_key(key): value for key, value in options.items()}


def _own(tables: Mapping[str, Mapping[str, Any]], method: Any) -> dict[str, Any]:
    by_owner = {owner.lower(): _keyed(table) for owner, table in tables.items()}
    found = {key: value for owner in _owners(method) for key, value in by_owner.get(owner, {}).items()}
    takes = _fields(method) | RUN_OPTIONS
    return {key: value for key, value in found.items() if key in takes}


def _combinations(lists: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _label(values: Mapping[str, Any]) -> str:
    """`1`, `1.0` and `"1.0"` get one label. A slash would mark a search's candidate."""

    def text(value: Any) -> str:
        try:
            return str(value).lower() if isinstance(value, bool) else f"{float(value):.12g}"
        except (TypeError, ValueError):
            return str(value).replace("/", "_")

    return ",".join(f"{key}={text(value)}" for key, value in sorted(values.items()))
