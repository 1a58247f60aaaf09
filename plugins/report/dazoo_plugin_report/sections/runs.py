"""The cells without a result, and the options behind those with one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dazoo_core import Cell
from dazoo_core.errors import listing
from dazoo_core.grid import method_label
from dazoo_plugin_report.blocks import Block, Entry, Row, Table
from dazoo_plugin_report.group import Group

_RECIPE = ("steps", "batch", "size", "augment", "holdout", "known", "select")
_FAIR_ONLY_IF_EQUAL = ("size", "known")


def unfinished(group: Group) -> Iterator[Block]:
    """Each distinct reason why cells failed or do not apply."""
    reasons = Counter((run.status, method_label(run), run.reason) for run in group.runs if run.reason)
    rows: list[Row] = [([m, status, why], [Entry(f"{n:,}", n)]) for (status, m, why), n in sorted(reasons.items())]
    if rows:
        yield Table("Cells without a result", ["method", "status", "reason"], ["cells"], rows)


def recipes(group: Group) -> Iterator[Block]:
    """Each series' main options, and any of the method's that differ between its runs."""
    found: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for run in group.done:
        found[run.columns["backbone"], method_label(run)].append(run)
    rows: list[Row] = []
    for key, own in sorted(found.items()):
        configs = [run.record["config"] for run in own]
        options = [config["options"] for config in configs]
        varying = [name for name in options[0] if any(other.get(name) != options[0][name] for other in options)]
        texts = [" or ".join(_distinct(configs, name)) for name in _RECIPE]
        rows.append((key, [Entry(text) for text in (*texts, listing(varying) or "none")]))
    if rows:
        about = "Each run's result.json holds its whole config."
        yield Table("Recipes", ["backbone", "method"], [*_RECIPE, "options that vary"], rows, about, detail=True)


def differing_options(group: Group) -> list[str]:
    """What makes the default variants on one backbone and task incomparable."""
    found: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for run in group.done:
        if run.columns["variant"] == "default":
            found[run.columns["backbone"], run.columns["sources"], run.columns["target"]].append(run.record["config"])
    return [name for name in _FAIR_ONLY_IF_EQUAL if any(len(_distinct(own, name)) > 1 for own in found.values())]


def _distinct(configs: Sequence[dict[str, Any]], name: str) -> list[str]:
    values = (config.get(name) for config in configs)
    return sorted({(listing(sorted(own), 6) or "all") if isinstance(own, list) else str(own) for own in values})
