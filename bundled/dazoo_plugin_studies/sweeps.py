"""From a grid's `options`, `variants`, `sweep` and `search` to each method's runs and their labels."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dazoo_core import GridConfig, RunConfig
from dazoo_core.grid import TaskNames, check_cell_count, crossed, listed_methods
from dazoo_core.interfaces import LAST
from dazoo_core.run import DEFAULT_VARIANT, method_class, method_name
from dazoo_core.training import resolve_rule
from dazoo_plugin_studies.options import OptionError, check_table, option_key, options_for, run_fields
from dazoo_plugin_studies.search import candidates, combinations, implied_options, search_tables


def swept_cells(config: GridConfig, tasks: Sequence[TaskNames]) -> list[RunConfig]:
    """Check a grid's tables of options, and give one config for each of its cells on these tasks."""
    methods = listed_methods(config.methods)
    check_options(config, methods)
    return varied(config, tasks, methods)


def varied(config: GridConfig, tasks: Sequence[TaskNames], methods: Sequence[Any]) -> list[RunConfig]:
    """The grid's backbones and seeds crossed with some tasks and with each variant of some methods."""
    config = config.model_copy(update=implied_options(config) | config.given())
    searched = candidates(config)
    if searched and resolve_rule(config.select, config.setting, config.holdout > 0, True) == LAST:
        raise OptionError("A search needs a rule that chooses, which 'last' is not. Name another.", "select")
    return crossed(config, tasks, [fields for method in methods for fields in _variants(config, method, searched)])


def check_options(config: GridConfig, methods: Sequence[Any]) -> None:
    """Refuse an option or variant that none of these methods would take."""
    for kind in ("options", "sweep"):
        for owner, table in getattr(config, kind).items():
            check_table(methods, owner, table, kind, owner)
    for name, variants in config.variants.items():
        check_table(methods, name, (), "variants", name)
        for label, table in variants.items():
            if f"{name.lower()}:{label}" not in methods:
                unused = f"No cell uses this variant. Add '{name}:{label}' to methods."
                raise OptionError(unused, "variants", name, label)
            check_table(methods, name, table, "variants", name, label)
    for table, method in itertools.product(search_tables(config), methods):
        check_table(methods, method_name(method), table, "search")


def _variants(config: GridConfig, method: Any, searched: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The `RunConfig` fields of each combination of swept and searched values."""
    name, declared = method_name(method), method.partition(":")[2] if isinstance(method, str) else ""
    named = {key.lower(): table for key, table in config.variants.items()}.get(name, {}).get(declared.replace("_", "-"))
    fixed = options_for(method, config.options) | {option_key(key): value for key, value in (named or {}).items()}
    is_built_in = named is None or declared in method_class(method)[0].variants
    sweep = combinations(options_for(method, config.sweep))
    check_cell_count(len(sweep) * len(searched))
    for swept, candidate in itertools.product(sweep, searched or [{}]):
        if both := swept.keys() & candidate.keys():
            raise OptionError(f"{min(both)} is both swept and searched. Drop one of the two.", "sweep")
        label = ",".join(filter(None, (declared, _label(swept)))) or DEFAULT_VARIANT
        label += f"/{_label(candidate)}" if candidate else ""
        fields = run_fields(method if is_built_in else name, fixed | swept | candidate)
        yield fields | {"variant": label if swept or candidate or not is_built_in else None}


def _label(values: Mapping[str, Any]) -> str:
    """`1`, `1.0` and `"1.0"` get one label. A slash would mark a search's candidate."""

    def text(value: Any) -> str:
        try:
            return str(value).lower() if isinstance(value, bool) else f"{float(value):.12g}"
        except (TypeError, ValueError):
            return str(value).replace("/", "_")

    return ",".join(f"{key}={text(value)}" for key, value in sorted(values.items()))
