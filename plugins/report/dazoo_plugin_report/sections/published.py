"""A study's published values beside ours."""

from collections.abc import Iterator, Sequence
from typing import Any

from dazoo_plugin_report.blocks import NOTHING, Block, Entry, Row, Table, signed
from dazoo_plugin_report.group import Group, mean_entry
from dazoo_plugin_report.sections.scores import score_of

_GROUP_KEYS = ("dataset", "setting", "tune")


def beside(group: Group, published: Sequence[dict[str, Any]]) -> Iterator[Block]:
    """One table for the values that we have run, and a folded one for the rest."""
    own = [
        entry for entry in published if all(str(entry.get(k, v)) == v for k in _GROUP_KEYS for v in [getattr(group, k)])
    ]
    if not own:
        return
    papers = "; ".join(dict.fromkeys(entry["paper"] for entry in own if entry.get("paper")))
    notes = list(dict.fromkeys(entry["note"] for entry in own if entry.get("note")))
    paired: list[Row] = []
    alone: list[Row] = []
    for entry in own:
        method = f"{entry['method']}:{entry.get('variant', 'default')}".removesuffix(":default")
        task = f"{entry.get('sources', '')} → {entry['target']}".strip() if "target" in entry else "mean"
        text = f"{entry['value']:.1f}" + (f" ({notes.index(entry['note']) + 1})" if entry.get("note") else "")
        theirs = Entry(text, entry["value"], oracle=entry.get("oracle", False))
        labels = [entry["backbone"], method, task, entry.get("metric", group.metric)]
        if (ours := _ours(group, labels, any_variant="variant" not in entry)).value is None:
            alone.append((labels, [theirs]))
            continue
        gap = ours.value - entry["value"]
        difference = Entry(NOTHING) if ours.partial else Entry(signed(gap), gap, oracle=ours.oracle or theirs.oracle)
        paired.append((labels, [theirs, ours, difference]))
    keys = ["backbone", "method", "task", "metric"]
    about = " ".join(
        [f"Percent. Published in: {papers or 'the study'}.", *(f"({at}) {n}" for at, n in enumerate(notes, 1))]
    )
    if paired:
        yield Table("Beside the published values", keys, ["published", "ours", "difference"], paired, about)
    if alone:
        yield Table("Published values with no run here", keys, ["published"], alone, about, detail=True)


def _ours(group: Group, labels: Sequence[str], any_variant: bool) -> Entry:
    """A value that names no variant goes with the method's default one, or else with its only one."""
    backbone, method, task, metric = labels
    if any_variant and (backbone, method) not in group.series:
        variants = [own for b, own in group.keys if b == backbone and own.partition(":")[0] == method]
        method = variants[0] if len(variants) == 1 else method
    if (backbone, method) not in group.series or task not in ("mean", *group.tasks):
        return Entry(NOTHING)
    series = group.series[backbone, method]
    values = group.values(series.cells, lambda cell: score_of(cell, metric))
    return mean_entry(values if task == "mean" else values[[group.tasks.index(task)]], series.oracle)
