"""Choosing again among finished runs, from the rules' stored scores. Nothing is trained."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from dazoo_core import Cell, ComparativeRule, DazooError
from dazoo_core.interfaces import LAST, ORACLE, load_metric
from dazoo_core.records import CellKey, Judged, Selection, mean_score

Among = Literal["checkpoint", "search", "options", "method", "backbone"]
"""How much is chosen. Each level includes those before it. A search's variants are labelled `BASE/OPTIONS`."""

CHOSEN = "chosen"
_MERGED_COLUMNS: dict[Among, dict[str, str]] = {
    "options": {"variant": CHOSEN},
    "method": {"variant": "default", "method": CHOSEN},
    "backbone": {"variant": "default", "method": CHOSEN, "backbone": CHOSEN},
}


class Candidate(NamedTuple):
    """One judged checkpoint of a run."""

    cell: Cell
    checkpoint: Judged
    score: float | None
    """Its headline metric, from target labels."""


@dataclass
class Contest:
    """The cells that one choice is made among: all have one task and one seed."""

    key: CellKey
    cells: list[Cell]

    @functools.cached_property
    def candidates(self) -> list[Candidate]:
        """Later steps first, since they win ties. Empty while a cell is still to run."""
        if any(cell.status == "started" for cell in self.cells):
            return []
        found = [
            Candidate(cell, checkpoint, mean_score(checkpoint.scores, cell.result.headline))
            for cell in sorted(self.cells, key=lambda cell: cell.folder.name)
            if cell.status == "done"
            for checkpoint in cell.result.history
        ]
        return sorted(found, key=lambda candidate: -candidate.checkpoint.step)

    @property
    def trained_rule(self) -> str | None:
        """The rule that all its runs were trained with, if there is one."""
        rules = {cell.result.selection.rule for cell in self.cells if cell.status == "done"}
        return rules.pop() if len(rules) == 1 else None

    def best(self, rule: str) -> Candidate | None:
        """The rule's choice, or `None` unless it can judge every candidate."""
        if len(self.candidates) < 2:
            return next(iter(self.candidates), None)
        merits = self._stored.get(rule) or self._merits(rule)
        return self.candidates[merits.index(max(merits))] if merits else None

    def settled(self, rule: str | None) -> list[Cell]:
        """One cell with the choice of the rule, by default `trained_rule`. Where that cannot choose, every cell."""
        if not rule and len(self.cells) == 1:
            return [changed(self.cells[0], cell=self.key)]
        if not self.candidates:
            waiting = [cell for cell in self.cells if cell.status == "started"]
            return [changed((waiting or self.cells)[0], cell=self.key)]
        winner = self.best(used) if (used := rule or self.trained_rule) else None
        if not (winner or rule):
            return self.cells
        cell, checkpoint, _ = winner or self.candidates[0]
        selection = Selection(rule=used or "", step=checkpoint.step, oracle=used == ORACLE)
        return [changed(cell, cell=self.key, scores=checkpoint.scores if winner else {}, selection=selection)]

    @functools.cached_property
    def _stored(self) -> dict[str, Sequence[float]]:
        """The scores of each rule that every candidate has. A comparative rule's hold only within one run."""
        scores = [candidate.checkpoint.rules for candidate in self.candidates]
        rules = set(scores[0]).intersection(*scores)
        if not self._one_run:
            rules.difference_update(self.candidates[0].checkpoint.traces)
        return {rule: list(map(operator.itemgetter(rule), scores)) for rule in rules}

    def _merits(self, rule: str) -> Sequence[float]:
        merits: list[Any] = []
        if rule == ORACLE:
            merits = [candidate.score for candidate in self.candidates]
        elif rule == LAST:
            merits = [candidate.checkpoint.step for candidate in self.candidates if self._one_run]
        elif rule in self.candidates[0].checkpoint.traces and (loaded := _loaded(rule)):
            traces: list[Any] = [candidate.checkpoint.traces.get(rule) for candidate in self.candidates]
            merits = [] if None in traces else loaded.compare(traces)
        return [] if None in merits else merits

    @functools.cached_property
    def _one_run(self) -> bool:
        return sum(cell.status == "done" for cell in self.cells) == 1


def changed(original: Cell, /, **fields: Any) -> Cell:
    """The cell with other values in some fields of its record. Nothing is stored."""
    return Cell(original.folder, original.stored.model_copy(update=fields))


def contests(cells: Iterable[Cell], among: Among) -> list[Contest]:
    """The cells in the groups that compete."""
    found: dict[CellKey, list[Cell]] = defaultdict(list)
    for cell in cells:
        merged = (
            {"variant": cell.key.variant.partition("/")[0]} if among == "search" else _MERGED_COLUMNS.get(among, {})
        )
        found[cell.key.replace(**merged)].append(cell)
    return [Contest(key, rivals) for key, rivals in found.items()]


def choose(cells: Sequence[Cell], rule: str | None = None, among: Among = "search") -> list[Cell]:
    """Choose among finished runs by a rule's stored scores, separately for each task and seed.

    Args:
        cells: A grid's cells.
        rule: `last`, a label-free rule or `oracle`. By default, the one that the runs were trained with.
        among: What is chosen: `checkpoint`, `search`, `options`, `method` or `backbone`.

    Returns:
        A cell for each choice. It has no scores if the rule cannot choose, or chose an unscored checkpoint.

    Example:
        >>> [cell.headline for cell in choose(read_cells("runs/grid"), "source-validation", "method")]
    """
    return [cell for contest in contests(cells, among) for cell in contest.settled(rule)]


@functools.cache
def _loaded(rule: str) -> ComparativeRule | None:
    """`None` if its plugin is not installed here: the other rules' scores are still of use."""
    with suppress(DazooError):
        return loaded if isinstance(loaded := load_metric(rule), ComparativeRule) else None
    return None
