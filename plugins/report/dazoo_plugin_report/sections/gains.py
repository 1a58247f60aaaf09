"""What adaptation gains over the baseline, and how the order of methods changes between backbones."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from dazoo_plugin_studies.choice import CHOSEN
from scipy.special import stdtrit

from dazoo_plugin_report.blocks import NEGATIVE_MARK, NOTHING, Block, Entry, Row, Table, signed
from dazoo_plugin_report.group import Group, Series, Values, mean_entry
from dazoo_plugin_report.sections.scores import dot_chart

_LEVEL = 0.95
_MOST_RANK_TICKS = 16


def over_baseline(group: Group) -> Iterator[Block]:
    """The paired gain of each method, and on how many tasks it hurts."""
    baseline = group.config.baseline.lower()
    pairs = {key: (group.series[key], base) for key in group.keys if (base := _baseline(group, *key))}
    gains = {
        key: (adapted.values - base.values, adapted.oracle or base.oracle) for key, (adapted, base) in pairs.items()
    }
    if all(np.isnan(values).all() for values, _ in gains.values()):
        return
    without = [method for method in group.methods if not any(paired == method for _, paired in gains)]

    def gain(*key: str) -> Entry:
        return _gain(*gains[key]) if key in gains else Entry(NOTHING)

    def hurt(*key: str) -> Entry:
        if key not in gains or not len(values := gains[key][0][~np.isnan(gains[key][0]).all(1)]):
            return Entry(NOTHING)
        worse = int((np.nanmean(values, 1) < -1e-9).sum())
        return Entry(f"{worse} of {len(values)}", worse, tasks=len(values), negative=worse > 0, oracle=gains[key][1])

    about = "Points, from runs paired by task and seed."
    if len(group.seeds) > 1:
        about += " In brackets, the 95% t-interval over seeds: it speaks of these tasks, not of new ones."
    elif len(group.tasks) > 1:
        about += " In brackets, the 95% t-interval over tasks, since there is one seed."
    yield group.cross_table(f"Gain over {baseline}", gain, f"{about} {NEGATIVE_MARK} Negative transfer.", 1, without)
    if len(group.tasks) > 1:
        about = f"The tasks on which the mean over seeds falls below {baseline}."
        yield group.cross_table("Tasks with negative transfer", hurt, about, without=without)


def _baseline(group: Group, backbone: str, method: str) -> Series | None:
    """The baseline on the same backbone: with the same variant, or with none, or its only one."""
    baseline = group.config.baseline.lower()
    baselines = [m for b, m in group.keys if b == backbone and baseline in (m.lower(), m.partition(":")[0])]
    names = [f"{baseline}:{method.partition(':')[2]}", baseline, *(baselines if len(baselines) == 1 else ())]
    return (
        None
        if method in baselines
        else next((group.series[backbone, name] for name in names if name in baselines), None)
    )


def _gain(differences: Values, oracle: bool) -> Entry:
    entry = mean_entry(differences, oracle)
    if entry.value is None:
        return entry
    value, whole = entry.value, differences[:, ~np.isnan(differences).any(0)]
    entry = replace(entry, text=f"({signed(value)})" if entry.partial else signed(value), negative=value < -1e-9)
    units = whole.mean(0) if differences.shape[1] > 1 else whole.ravel()
    if len(units) < 2:
        return entry
    half = float(stdtrit(len(units) - 1, (1 + _LEVEL) / 2) * units.std(ddof=1)) / math.sqrt(len(units))
    aside = f"[{signed(value - half)}, {signed(value + half)}] {entry.aside}".rstrip()
    return replace(entry, interval=(value - half, value + half), aside=aside)


def rankings(group: Group) -> Iterator[Block]:
    """Each method's place on each backbone, and how far two backbones agree."""
    values = {key: value for key in group.keys if (value := group.entry(*key).comparable) is not None}
    values = {key: round(value, 9) for key, value in values.items() if CHOSEN not in key}
    having = {
        backbone: [method for key_backbone, method in values if key_backbone == backbone]
        for backbone in group.backbones
    }
    backbones = [backbone for backbone, methods in having.items() if len(methods) > 1]
    methods = [method for method in group.methods if all(method in having[backbone] for backbone in backbones)]
    if len(backbones) < 2 or len(methods) < 2:
        return
    scores = np.array([[values[backbone, method] for method in methods] for backbone in backbones])
    signs = np.sign(scores[:, None, :] - scores[:, :, None])  # [backbone, a, b] is 1 where b beats a
    places = {
        (backbones[b], methods[m]): Entry(str(place), place, oracle=group.series[backbones[b], methods[m]].oracle)
        for (b, m), position in np.ndenumerate((signs > 0).sum(2) + 1)
        for place in [int(position)]
    }
    about = "1 is the best. Only the methods that are complete on all these backbones take part."
    without = [method for method in group.methods if method not in methods]
    yield group.cross_table("Ranking of methods", lambda *key: places.get(key, Entry(NOTHING)), about, -1, without)
    chart = dot_chart(group, places, "How the ranking changes", "rank", "Lines cross where two backbones disagree.")
    yield replace(chart, joined=True, x_ticks=range(1, len(methods) + 1, -(-len(methods) // _MOST_RANK_TICKS)))

    flat = signs.reshape(len(backbones), -1)
    products, oracle = flat @ flat.T, any(entry.oracle for entry in places.values())
    taus = {
        (a, b): products[a, b] / math.sqrt(scale)
        for a, b in itertools.product(range(len(backbones)), repeat=2)
        if a != b and (scale := products[a, a] * products[b, b])
    }
    rows: list[Row] = [
        (
            [f"{a + 1}. {backbone}"],
            [
                Entry(f"{taus[a, b]:.2f}", float(taus[a, b]), oracle=oracle) if (a, b) in taus else Entry(NOTHING)
                for b in range(len(backbones))
            ],
        )
        for a, backbone in enumerate(backbones)
    ]
    about = "Kendall's tau-b of two backbones' rankings: 1 is the same order, -1 the reverse."
    yield Table("Agreement of rankings", ["backbone"], [str(b + 1) for b in range(len(rows))], rows, about, True)
