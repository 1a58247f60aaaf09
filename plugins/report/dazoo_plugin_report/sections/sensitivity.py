"""Curves of the score over a numeric option, wherever a method's variants differ in one."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from dazoo_plugin_identity.labels import short_labels
from dazoo_plugin_studies.choice import choose

from dazoo_plugin_report.blocks import NOTHING, Block, Chart, Curve, Entry, Row, Table
from dazoo_plugin_report.group import Group, Series

_RUN_OPTIONS = ("steps", "batch", "size", "threshold", "holdout", "clip", "augment", "freeze_bn", "head_init")
_ABOUT = "Percent, ± the standard deviation over seeds. Choosing a value from this uses target labels."

Variant = tuple[str, dict[str, Any], Series]
"""A backbone, the options, and the results."""


def curves(group: Group) -> Iterator[Block]:
    """A chart and a table for each method and option."""
    variants: dict[str, list[Variant]] = defaultdict(list)
    if any(run.key.variant != "default" for run in group.done):
        for (backbone, _), series in group.by_series(choose(group.runs, group.config.select, "checkpoint")).items():
            if series.entry.comparable is not None:
                config = series.done[0].result.run_config
                options = {key: getattr(config, key) for key in _RUN_OPTIONS} | config.options
                variants[series.done[0].key.method].append((backbone, options, series))
    for method, tried in sorted(variants.items()):
        tried.sort(key=lambda variant: group.backbones.index(variant[0]))
        varied = [key for key in tried[0][1] if len({json.dumps(options.get(key)) for _, options, _ in tried}) > 1]
        for option in varied:
            if lines := _lines(tried, option, [other for other in varied if other != option]):
                yield from _blocks(group, f"Sensitivity of {method} to {option}", option, lines)


def _lines(variants: list[Variant], option: str, others: list[str]) -> dict[str, dict[float, Entry]]:
    """A line joins variants that differ in nothing else."""
    found: dict[tuple[str, ...], dict[float, Entry]] = defaultdict(dict)
    for backbone, options, series in variants:
        if type(options.get(option)) in (int, float):
            found[backbone, *(f"{other}={options.get(other)}" for other in others)][options[option]] = series.entry
    lines = {key: dict(sorted(points.items())) for key, points in found.items() if len(points) > 1}
    # A label holds the backbone, and what else tells that backbone's lines apart.
    telling = [
        at
        for at in range(1, len(others) + 1)
        if len({key[0:1] + key[at : at + 1] for key in lines}) > len({key[0] for key in lines})
    ]
    labels = {", ".join(key[at] for at in (0, *telling)): points for key, points in lines.items()}
    short = short_labels(labels)
    return {short[label]: points for label, points in labels.items()}


def _blocks(group: Group, title: str, option: str, lines: dict[str, dict[float, Entry]]) -> Iterator[Block]:
    xs = sorted({x for points in lines.values() for x in points})
    drawn = [
        Curve(
            list(by_value),
            [e.value or 0 for e in by_value.values()],
            at,
            at,
            y_spread=[e.spread or 0 for e in by_value.values()],
        )
        for at, by_value in enumerate(lines.values())
    ]
    legend = [(label, at, at) for at, label in enumerate(lines)]
    oracle = any(entry.oracle for points in lines.values() for entry in points.values())
    shape: dict[str, Any] = {"x_ticks": xs, "log_x": xs[-1] >= 20 * xs[0] > 0, "joined": True, "oracle": oracle}
    yield Chart(title, option, f"{group.metric} (%)", drawn, legend, _ABOUT, **shape)
    rows: list[Row] = [([label], [points.get(x, Entry(NOTHING)) for x in xs]) for label, points in lines.items()]
    yield Table(title, ["backbone"], [f"{x:g}" for x in xs], rows, _ABOUT, detail=True)
