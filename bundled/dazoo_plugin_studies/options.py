"""Tables of options by method, as `--set METHOD.OPTION=VALUE` gives them to a grid."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dazoo_core.errors import DazooError, unknown_name
from dazoo_core.run import method_class, method_name

EVERY_METHOD = "method"
RUN_OPTIONS = frozenset(
    {"steps", "batch", "size", "augment", "cached_views", "select", "evaluations", "holdout", "threshold"}
    | {"head_init", "freeze_bn", "precision", "clip"}
)
"""Options of the run that one method or variant may set for itself, unless the method has an option of that name."""


class OptionError(DazooError):
    """A mistake in a table of options. `key` is the path to it."""

    def __init__(self, cause: DazooError | str, *key: str) -> None:
        super().__init__(str(cause))
        self.key = key


def option_key(text: str) -> str:
    """An option's name, whatever its letter case and separators."""
    return text.strip().lower().replace("-", "_").replace(" ", "_")


def check_table(methods: Sequence[Any], owner: str, keys: Iterable[str], *path: str) -> None:
    """Refuse a table that speaks of none of the methods, or has a key that they do not take. `path` leads to it."""
    takes: dict[str, set[str]] = {EVERY_METHOD: set()}
    for method in methods:
        for name in _owners(method):
            takes.setdefault(name, set()).update(_fields(method), RUN_OPTIONS)
    if owner.lower() not in takes:
        place = "--set" if path[0] == "options" else path[0]
        raise OptionError(unknown_name(f"method in {place}", owner, takes), *path)
    for key in keys:
        if option_key(key) not in takes[owner.lower()]:
            kind = "option" if owner == EVERY_METHOD else f"option of {owner}"
            raise OptionError(unknown_name(kind, key, takes[owner.lower()]), *path, key)


def options_for(method: Any, tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """What the tables set for a method. Its variant's table wins over the method's, and that over every method's."""
    by_owner = {owner.lower(): table for owner, table in tables.items()}
    found = {option_key(key): value for owner in _owners(method) for key, value in by_owner.get(owner, {}).items()}
    takes = _fields(method) | RUN_OPTIONS
    return {key: value for key, value in found.items() if key in takes}


def run_fields(method: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The `RunConfig` fields that give a method these options, of which some are the run's and some the method's."""
    fields = _fields(method)
    of_method = {key: value for key, value in options.items() if key in fields}
    of_run = {key: value for key, value in options.items() if key not in fields}
    return of_run | {"method": method, "options": of_method}


def _fields(method: Any) -> set[str]:
    return set(method_class(method)[0].config_class().model_fields)


def _owners(method: Any) -> list[str]:
    """The tables that speak of a method, the most general first."""
    return [EVERY_METHOD, method_name(method), *([method] if isinstance(method, str) else [])]
