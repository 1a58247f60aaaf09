"""Bringing a grid's folder in line with a command, so that only current runs are in it and none is trained twice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dazoo_core.config import RunConfig
from dazoo_core.errors import DazooError, listing
from dazoo_core.plugins.extensions import optional_extension
from dazoo_core.progress import note, quiet
from dazoo_core.records import Cell, CellKey, GridFolder, Identity, RunFolder, RunRecord
from dazoo_core.records.identity import SOURCE_DATA, TARGET_DATA
from dazoo_core.run.identity import data_hashes
from dazoo_core.run.plan import Plan, make_plan
from dazoo_core.run.workspace import Workspace


def reconcile(grid: GridFolder, planned: Mapping[Path, Plan | Cell], workspace: Workspace) -> dict[Path, Cell]:
    """Set stale runs aside, and put current ones in place, also from `superseded` or from under a former name.

    Returns the cells that are in the grid afterwards.
    """
    stored, plans = grid.cells(), [plan for plan in planned.values() if isinstance(plan, Plan)]
    command = _Command(plans, workspace)
    renamed = (renaming := optional_extension("renaming")) and renaming(plans, stored, command.data_changes)
    candidates: dict[CellKey, list[tuple[Cell, RunRecord]]] = defaultdict(list)
    for cell in sorted((*stored, *grid.superseded_cells()), key=lambda cell: cell.status != "done"):
        record = renamed(cell.stored) if renamed and grid.place(cell.key) not in planned else cell.stored
        candidates[record.cell].append((cell, record))
    current, causes = {}, []
    for key in sorted(candidates, key=lambda key: key.backbone):  # so that each backbone is loaded once
        place, kept = grid.place(key), None
        plan = planned.get(place) or command.plan_sibling(candidates[key][0][1])
        for cell, record in candidates[key]:
            if not ((in_grid := cell.folder.parent == grid.runs) or isinstance(plan, Plan)):
                continue
            faults = command.faults(record, plan)
            if not faults and (place in planned or not in_grid):
                faults = RunFolder(cell.folder).damage(record)
            if not (kept or faults):
                kept = cell, record
            elif in_grid:
                grid.supersede(cell)
                causes += faults[:1] if cell.status == "done" else []
        if kept:
            current[place] = grid.put_in_place(*kept)
    if causes:
        why = listing(dict.fromkeys(causes), 3)
        note(f"{len(causes):,} finished cells are no longer current ({why}). They are kept in {grid.superseded}.")
    return current


class _Command:
    """What a command's plans say of stored cells, also of those that it does not name."""

    def __init__(self, plans: Sequence[Plan], workspace: Workspace) -> None:
        self._workspace = workspace
        self._series = {_series(plan.key): plan for plan in plans}
        self._data = {plan.key.dataset: plan.config.data for plan in plans}
        hashes = (item for plan in plans for item in plan.identity.hashes.items())
        self._common_code = {name: value for name, value in hashes if name.startswith(("metric", "trainer"))}

    def plan_sibling(self, record: RunRecord) -> Plan | None:
        """The plan that the command would make for another task or seed, which tables average with those it names."""
        if (named := self._series.get(_series(record.cell))) and record.fingerprint:
            stored = record.run_config
            task = {"source": tuple(stored.source), "target": tuple(stored.target), "clusters": stored.clusters}
            with suppress(DazooError), quiet():
                return make_plan(named.config.model_copy(update=task | {"seed": stored.seed}), self._workspace)
        return None

    def faults(self, record: RunRecord, plan: Plan | Cell | None) -> list[str]:
        """Why a stored run is not current. A record with no fingerprint is of an inapplicable cell."""
        if isinstance(plan, Cell):
            return [plan.reason] if record.fingerprint else []
        if plan:
            return plan.identity.differences(record.identity) if record.fingerprint else ["it applies now"]
        if not record.fingerprint:
            return []
        dataset = record.cell.dataset
        if named := self._series.get(_series(record.cell)):  # its domains are not here, but its recipe can be compared
            return named.identity.without("seed", SOURCE_DATA, TARGET_DATA).differences(record.identity)
        changed_code = Identity(hashes=self._common_code).differences(record.identity) * (dataset in self._data)
        return self.data_changes(record, dataset) or changed_code

    def data_changes(self, record: RunRecord, dataset: str) -> list[str] | None:
        """How a run's data differs. `None` if the command has no such data set, or that lacks the run's domains."""
        if dataset in self._data:
            with suppress(DazooError, ValueError), quiet():
                config = RunConfig(**record.config | {"data": self._data[dataset]})
                return Identity(hashes=data_hashes(config, self._workspace)).differences(record.identity)
        return None


def _series(key: CellKey) -> CellKey:
    return key.replace(sources="", target="", seed=0)
