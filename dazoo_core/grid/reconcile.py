"""Bringing a grid's folder in line with a command, so that only current runs are in it and none is trained twice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dazoo_core.config import RunConfig
from dazoo_core.errors import DazooError, listing
from dazoo_core.progress import note, quiet
from dazoo_core.records import Cell, CellKey, GridFolder, Identity, RunFolder, RunRecord
from dazoo_core.records.identity import SOURCE_DATA, TARGET_DATA, WEIGHTS
from dazoo_core.run.identity import data_hashes
from dazoo_core.run.plan import Plan, make_plan
from dazoo_core.run.workspace import Workspace


def reconcile(grid: GridFolder, planned: Mapping[Path, Plan | Cell], workspace: Workspace) -> dict[Path, Cell]:
    """Set stale runs aside, and put current ones in place, also from `superseded` or from under a former name.

    Returns the cells that are in the grid afterwards.
    """
    stored = grid.cells()
    command = _Command([plan for plan in planned.values() if isinstance(plan, Plan)], stored, workspace)
    candidates: dict[CellKey, list[Cell]] = defaultdict(list)
    for cell in (*stored, *grid.superseded_cells()):
        candidates[cell.key if grid.place(cell.key) in planned else command.renamed(cell)].append(cell)
    current, causes = {}, []
    for key in sorted(candidates, key=lambda key: key.backbone):  # so that each backbone is loaded once
        place, runs = grid.place(key), sorted(candidates[key], key=lambda cell: cell.status != "done")
        plan = planned.get(place) or command.plan_sibling(key, runs[0].stored)
        kept = None
        for cell in runs:
            if not ((in_grid := cell.folder.parent == grid.runs) or isinstance(plan, Plan)):
                continue
            faults = command.faults(cell.stored, key, plan)
            if place in planned and not faults:
                faults = RunFolder(cell.folder).damage(cell.stored)
            if not (kept or faults):
                kept = cell
            elif in_grid:
                grid.supersede(cell)
                causes += faults[:1] if cell.status == "done" else []
        if kept:
            current[place] = grid.put_in_place(kept, key)
    if causes:
        why = listing(dict.fromkeys(causes), 3)
        note(f"{len(causes):,} finished cells are no longer current ({why}). They are kept in {grid.superseded}.")
    return current


class _Command:
    """What a command's plans say of stored cells, also of those that it does not name."""

    def __init__(self, plans: Sequence[Plan], stored: Sequence[Cell], workspace: Workspace) -> None:
        self._workspace = workspace
        self._series = {_series(plan.key): plan for plan in plans}
        self._data = {plan.key.dataset: plan.config.data for plan in plans}
        self._backbones = {plan.identity.hashes[WEIGHTS]: plan.key.backbone for plan in plans}
        self._named_backbones = {plan.key.backbone for plan in plans}
        hashes = (item for plan in plans for item in plan.identity.hashes.items())
        self._common_code = {name: value for name, value in hashes if name.startswith(("metric", "trainer"))}
        self._new_names = {}
        for former in {cell.key.dataset for cell in stored} - self._data.keys():
            records = [cell.stored for cell in stored if cell.key.dataset == former and cell.stored.fingerprint]
            for name in self._data if records else ():
                if all(self._data_changes(record, name) == [] for record in records):
                    self._new_names[former] = name

    def renamed(self, cell: Cell) -> CellKey:
        """The cell's key, with the names that the command has for the same data and the same weights."""
        key, weights = cell.key, cell.stored.identity.hashes.get(WEIGHTS, "")
        backbone = key.backbone if key.backbone in self._named_backbones else self._backbones.get(weights, key.backbone)
        return key.replace(dataset=self._new_names.get(key.dataset, key.dataset), backbone=backbone)

    def plan_sibling(self, key: CellKey, record: RunRecord) -> Plan | None:
        """The plan that the command would make for another task or seed, which tables average with those it names."""
        if (named := self._series.get(_series(key))) and record.fingerprint:
            stored = record.run_config
            task = {"source": tuple(stored.source), "target": tuple(stored.target), "clusters": stored.clusters}
            with suppress(DazooError), quiet():
                return make_plan(named.config.model_copy(update=task | {"seed": key.seed}), self._workspace)
        return None

    def faults(self, record: RunRecord, key: CellKey, plan: Plan | Cell | None) -> list[str]:
        """Why a stored run cannot stand under this key. A record with no fingerprint is of an inapplicable cell."""
        if isinstance(plan, Cell):
            return [plan.reason] if record.fingerprint else []
        if plan:
            return plan.identity.differences(record.identity) if record.fingerprint else ["it applies now"]
        if not record.fingerprint:
            return []
        if named := self._series.get(_series(key)):  # its domains are not here, but its recipe can be compared
            return named.identity.without("seed", SOURCE_DATA, TARGET_DATA).differences(record.identity)
        changed_code = Identity(hashes=self._common_code).differences(record.identity) * (key.dataset in self._data)
        return self._data_changes(record, key.dataset) or changed_code

    def _data_changes(self, record: RunRecord, dataset: str) -> list[str] | None:
        """`None` if the command has no such data set, or that lacks the run's domains."""
        if dataset in self._data:
            with suppress(DazooError, ValueError), quiet():
                config = RunConfig(**record.config | {"data": self._data[dataset]})
                return Identity(hashes=data_hashes(config, self._workspace)).differences(record.identity)
        return None


def _series(key: CellKey) -> CellKey:
    return key.replace(sources="", target="", seed=0)
