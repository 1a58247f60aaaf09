"""Choosing again among finished runs, from the rules' stored scores. Nothing is trained."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from dazoo_core import Cell, ComparativeRule, DazooError
from dazoo_core.grid import CELL_COLUMNS
from dazoo_core.interfaces import LAST, ORACLE, load_metric

Among = Literal["checkpoint", "search", "options", "method", "backbone"]
"""How much is chosen. Each level includes those before it. A search's variants are labelled `BASE/OPTIONS`."""

CHOSEN = "chosen"
_place = operator.itemgetter(*CELL_COLUMNS)
_POOLED_COLUMNS: dict[Among, dict[str, str]] = {
    "options": {"variant": CHOSEN},
    "method": {"variant": "default", "method": CHOSEN},
    "backbone": {"variant": "default", "method": CHOSEN, "backbone": CHOSEN},
}


class Candidate(NamedTuple):
    """One judged checkpoint of a run."""

    cell: Cell
    record: dict[str, Any]
    score: float | None
    """Its headline metric, from target labels."""


@dataclass
class Pool:
    """The cells that one choice is made among: all have one task and one seed."""

    columns: dict[str, Any]
    cells: list[Cell]

    @functools.cached_property
    def candidates(self) -> list[Candidate]:
        """Later steps first, since they win ties. Empty while a cell is still to run."""
        if any(cell.status == "started" for cell in self.cells):
            return []
        found = [
            Candidate(cell, record, _headline(record["scores"], cell.record["headline"]))
            for cell in sorted(self.cells, key=lambda cell: cell.folder.name)
            for record in cell.record.get("history", ())
        ]
        return sorted(found, key=lambda candidate: -candidate.record["step"])

    @property
    def own_rule(self) -> str | None:
        """The rule that all its runs were trained with, if there is one."""
        rules = {cell.record["selection"]["rule"] for cell in self.cells if cell.status == "done"}
        return rules.pop() if len(rules) == 1 else None

    def best(self, rule: str) -> Candidate | None:
        """The rule's choice, or `None` unless it can judge every candidate."""
        if len(self.candidates) < 2:
            return next(iter(self.candidates), None)
        merits = self._stored.get(rule) or self._merits(rule)
        return self.candidates[merits.index(max(merits))] if merits else None

    def settled(self, rule: str | None) -> list[Cell]:
        """One cell with the choice of the rule, by default the runs' own. Where that cannot choose, every cell."""
        if not rule and len(self.cells) == 1:
            return [replace(self.cells[0], columns=self.columns)]
        if not self.candidates:
            waiting = [cell for cell in self.cells if cell.status == "started"]
            return [replace((waiting or self.cells)[0], columns=self.columns)]
        winner = self.best(used) if (used := rule or self.own_rule) else None
        if not (winner or rule):
            return self.cells
        cell, record, _ = winner or self.candidates[0]
        selection = {"rule": used, "step": record["step"], "oracle": used == ORACLE}
        changes = {"scores": record["scores"] if winner else {}, "selection": selection}
        return [replace(cell, columns=self.columns, record=cell.record | changes)]

    @functools.cached_property
    def _stored(self) -> dict[str, Sequence[float]]:
        """The scores of each rule that every candidate has. A comparative rule's hold only within one run."""
        scores = [candidate.record["rules"] for candidate in self.candidates]
        rules = set(scores[0]).intersection(*scores)
        if not self._one_run:
            rules.difference_update(self.candidates[0].record.get("traces", ()))
        return {rule: list(map(operator.itemgetter(rule), scores)) for rule in rules}

    def _merits(self, rule: str) -> Sequence[float]:
        merits: list[Any] = []
        if rule == ORACLE:
            merits = [candidate.score for candidate in self.candidates]
        elif rule == LAST:
            merits = [candidate.record["step"] for candidate in self.candidates if self._one_run]
        elif rule in self.candidates[0].record.get("traces", ()) and (loaded := _loaded(rule)):
            traces = [candidate.record.get("traces", {}).get(rule) for candidate in self.candidates]
            merits = [] if None in traces else loaded.compare(traces)
        return [] if None in merits else merits

    @functools.cached_property
    def _one_run(self) -> bool:
        return sum(cell.status == "done" for cell in self.cells) == 1


def pools(cells: Iterable[Cell], among: Among) -> list[Pool]:
    """The cells in the groups that compete."""
    found: dict[tuple[Any, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        columns = cell.columns | _POOLED_COLUMNS.get(among, {})
        if among == "search":
            columns["variant"] = columns["variant"].partition("/")[0]
        found[_place(columns)].append(cell)
    return [Pool(dict(zip(CELL_COLUMNS, key, strict=True)), own) for key, own in found.items()]


def choose(cells: Sequence[Cell], rule: str | None = None, among: Among = "search") -> list[Cell]:
    """A cell for each choice. It has no scores if the rule given cannot choose, or chose an unscored checkpoint."""
    return [cell for pool in pools(cells, among) for cell in pool.settled(rule)]


@functools.cache
def _loaded(rule: str) -> ComparativeRule | None:
    """`None` if its plugin is not installed here: the other rules' scores are still of use."""
    with suppress(DazooError):
        return loaded if isinstance(loaded := load_metric(rule), ComparativeRule) else None
    return None


def _headline(scores: dict[str, dict[str, float]], metric: str) -> float | None:
    values = [own[metric] for own in scores.values() if metric in own]
    return sum(values) / len(values) if values else None
