"""The cells without a result, and the options behind those with one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dazoo_core import Cell, RunConfig
from dazoo_core.errors import listing
from dazoo_plugin_report.blocks import Block, Entry, Row, Table
from dazoo_plugin_report.group import Group

_RECIPE = ("steps", "batch", "size", "augment", "holdout", "known", "select")
_FAIR_ONLY_IF_EQUAL = ("size", "known")


def unfinished(group: Group) -> Iterator[Block]:
    """Each distinct reason why cells failed or do not apply."""
    reasons = Counter((run.status, run.key.method_label, run.reason) for run in group.runs if run.reason)
    rows: list[Row] = [([m, status, why], [Entry(f"{n:,}", n)]) for (status, m, why), n in sorted(reasons.items())]
    if rows:
        yield Table("Cells without a result", ["method", "status", "reason"], ["cells"], rows)


def recipes(group: Group) -> Iterator[Block]:
    """Each series' main options, and any of the method's that differ between its runs."""
    found: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for run in group.done:
        found[run.key.backbone, run.key.method_label].append(run)
    rows: list[Row] = []
    for key, members in sorted(found.items()):
        configs = [run.result.run_config for run in members]
        options = [config.options for config in configs]
        varying = [name for name in options[0] if any(other.get(name) != options[0][name] for other in options)]
        texts = [" or ".join(_distinct(configs, name)) for name in _RECIPE]
        rows.append((key, [Entry(text) for text in (*texts, listing(varying) or "none")]))
    if rows:
        about = "Each run's result holds its whole config."
        yield Table("Recipes", ["backbone", "method"], [*_RECIPE, "options that vary"], rows, about, detail=True)


def differing_options(group: Group) -> list[str]:
    """What makes the default variants on one backbone and task incomparable."""
    found: dict[tuple[str, ...], list[RunConfig]] = defaultdict(list)
    for run in group.done:
        if run.key.variant == "default":
            found[run.key.backbone, run.key.sources, run.key.target].append(run.result.run_config)
    return [
        name for name in _FAIR_ONLY_IF_EQUAL if any(len(_distinct(members, name)) > 1 for members in found.values())
    ]


def _distinct(configs: Sequence[RunConfig], name: str) -> list[str]:
    values = (getattr(config, name) for config in configs)
    return sorted(
        {
            (listing(sorted(setting), 6) or "all") if isinstance(setting, list | tuple) else str(setting)
            for setting in values
        }
    )
