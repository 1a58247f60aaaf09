"""What each rule loses to the oracle, and what the report's rule chose."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from dazoo_plugin_studies.choice import Among, Contest, contests

from dazoo_core.interfaces import LAST, ORACLE
from dazoo_plugin_report.blocks import NOTHING, Block, Entry, Row, Table, with_best
from dazoo_plugin_report.group import Group
from dazoo_plugin_report.reading import stored_rules

_LEVELS: tuple[Among, ...] = ("checkpoint", "options", "method", "backbone")


def losses(group: Group) -> Iterator[Block]:
    """One column for each level of choice that these runs offer."""
    rules, columns, seen = [*sorted(stored_rules(group.done)), LAST], {}, 0
    for among in _LEVELS:
        found = contests((run for run in group.runs if run.status != "not-applicable"), among)
        if len(found) != seen and (
            judged := [contest for contest in found if len(contest.candidates) > 1 and contest.best(ORACLE)]
        ):
            columns[among if among == "checkpoint" else f"and {among}"] = _column(judged, rules)
        seen = len(found)
    if not columns:
        return
    labels = [*rules, "at random", "the oracle's score"]
    rows: list[Row] = [
        ([label], row_entries) for label, row_entries in zip(labels, zip(*columns.values(), strict=True), strict=True)
    ]
    rows[: len(rules)] = sorted(
        rows[: len(rules)], key=lambda row: (row[1][-1].comparable is None, row[1][-1].value or 0)
    )
    about = (
        "Points below the best candidate, averaged over choices. Each column adds to what is chosen, for one task "
        "and seed. Choosing a rule from this table uses target labels: do it on other targets than you report."
    )
    yield Table("What each rule loses to the oracle", ["rule"], list(columns), rows, about)


def _column(judged: Sequence[Contest], rules: Sequence[str]) -> list[Entry]:
    scores = [[candidate.score or 0.0 for candidate in contest.candidates] for contest in judged]
    tops, entries = list(map(max, scores)), []
    for rule in rules:
        lost = [
            top - (won.score or 0) for contest, top in zip(judged, tops, strict=True) if (won := contest.best(rule))
        ]
        if not lost or (rule == LAST and any(len(contest.cells) > 1 for contest in judged)):
            entries.append(Entry(NOTHING))
            continue
        value, partial = statistics.fmean(lost), len(lost) < len(judged)
        aside = f"{len(lost)} of {len(judged)} choices" * partial
        entries.append(Entry(f"({value:.2f})" if partial else f"{value:.2f}", value, partial=partial, aside=aside))
    best = statistics.fmean(tops)
    chance = best - statistics.fmean(map(statistics.fmean, scores))
    return [*with_best(entries, -1), Entry(f"{chance:.2f}", chance), Entry(f"{best:.2f}", best, oracle=True)]


def winners(group: Group) -> Iterator[Block]:
    """How often each candidate won, if the report chose among runs."""
    names = {run.folder: (run.key.backbone, run.key.method_label) for run in group.done}
    rows: list[Row] = []
    for key in group.keys:
        series = group.series[key]
        won = Counter(names[cell.folder] for cell in series.done if cell.headline is not None)
        for (backbone, method), times in won.most_common() if set(won) - {key} else ():
            entry = Entry(f"{times} of {won.total()}", times, oracle=series.oracle)
            rows.append(([*key, method if backbone == key[0] else f"{method} on {backbone}"], [entry]))
    if rows:
        about = "One choice for each task and seed."
        yield Table("What was chosen", ["backbone", "method", "winner"], ["times"], rows, about, detail=True)
