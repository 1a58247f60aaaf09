"""`dazoo bench --dry-run`: a grid's cells, and the time and disk that they need. It downloads and keeps nothing."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dazoo_core import Cell, RunConfig
from dazoo_core.grid import plan_cells
from dazoo_core.records import RunFolder
from dazoo_core.run import Plan, Workspace, choose_device, training_key
from dazoo_plugin_studies.disk import backbone_bytes, cached_rows, run_bytes
from dazoo_plugin_studies.estimate import Estimate, PlannedCell
from dazoo_plugin_studies.shapes import DryWorkspace
from dazoo_plugin_studies.timing import step_seconds, trunk_seconds

_LARGEST_TIMED_ON_A_CPU = 400e6  # bytes of weights; a step of a larger backbone could exhaust a login node
_TRAINING_OVER_EVALUATING = 3  # the backward pass costs about twice the forward one


def dry_run(
    configs: Sequence[RunConfig],
    out: str | Path | None = None,
    workspace: Workspace | None = None,
    patience: float = 10,
) -> Estimate:
    """Check every cell as a real run does, and estimate the cost of those that are not yet done.

    Args:
        configs: The cells, such as a study's `cells`.
        out: The grid's folder. Its finished cells count as done, and their times stand for the cells like them.
        workspace: Data sets that are already read.
        patience: The seconds after which no further method or backbone is timed. 0 times none.

    Returns:
        Each cell's state, time and size, and their sums.

    Example:
        >>> dry_run(load_study("studies/ddaig.toml", data="pacs:PACS").cells).seconds
    """
    shapes = DryWorkspace(workspace)
    planned = plan_cells(configs, Path(out or "").expanduser().absolute(), shapes)
    plans = {folder: plan for folder, plan in planned.items() if isinstance(plan, Plan)}
    done = {folder: cell for folder, plan in plans.items() if out and (cell := _finished(folder, plan))}
    left = [plan for folder, plan in plans.items() if folder not in done]
    pace = _Pace({folder: (plans[folder], cell) for folder, cell in done.items()})
    pace.measure(left, shapes, patience)

    cells, trained = [], set[str]()
    for folder, plan in planned.items():
        if isinstance(plan, Cell):
            cells.append(PlannedCell(plan.key, "not-applicable", plan.reason))
        elif folder in done:
            cells.append(PlannedCell(plan.key, "done"))
        else:
            seconds = pace.seconds(plan, trains=training_key(plan) not in trained)
            cells.append(PlannedCell(plan.key, "to-run", "", seconds, run_bytes(plan, shapes)))
            trained.add(training_key(plan))

    stored = {_cut(plans[folder]) for folder in done}
    trunks = {_cut(plan): backbone_bytes(plan, shapes).trunk for plan in left if _cut(plan) not in stored}
    caches = {rows.key: (plan, rows) for plan in left for rows in cached_rows(plan, shapes)}.values()
    cache_bytes = sum(rows.bytes for _, rows in caches)
    cache_seconds = sum(rows.rows * pace.trunks.get(_cut(plan), 0) for plan, rows in caches)
    device = str(choose_device(configs[0].device))
    return Estimate(cells, len(trained), sum(trunks.values()), cache_bytes, cache_seconds, device, len(done))


class _Pace:
    """Seconds for each image that is trained on, by backbone and method."""

    def __init__(self, done: Mapping[Path, tuple[Plan, Cell]]) -> None:
        self.trunks: dict[Hashable, float] = {}
        self._rates: dict[Hashable, dict[str, float]] = defaultdict(dict)
        taken, work, trained = defaultdict[Any, float](float), defaultdict[Any, float](float), set[str]()
        for plan, cell in done.values():
            trains = training_key(plan) not in trained
            trained.add(training_key(plan))
            taken[_cut(plan), plan.method.name] += cell.result.times.training * trains
            work[_cut(plan), plan.method.name] += _images(plan, trains)
        for (cut, method), seconds in taken.items():
            self._rates[cut][method] = seconds / work[cut, method]

    def measure(self, plans: Sequence[Plan], shapes: DryWorkspace, patience: float) -> None:
        """Time the methods that have no finished cell: one on each backbone first, while the patience lasts."""
        kinds = {(_cut(plan), plan.method.name): plan for plan in plans}
        turns, queue = Counter[Hashable](), []
        for (cut, method), plan in kinds.items():
            sizes, on_cpu = backbone_bytes(plan, shapes), choose_device(plan.config.device).type == "cpu"
            too_large = on_cpu and sizes.trunk + sizes.encoder > _LARGEST_TIMED_ON_A_CPU
            if method not in self._rates[cut] and not too_large and not plan.config.start:
                queue.append((turns[cut] + len(self._rates[cut]), plan))
                turns[cut] += 1
        deadline, workspace = time.monotonic() + patience, Workspace()
        for turn, plan in sorted(queue, key=lambda entry: entry[0]):
            if time.monotonic() >= deadline:
                return
            if seconds := step_seconds(plan, workspace):
                self._rates[_cut(plan)][plan.method.name] = seconds / _step_images(plan)
            if turn == 0 and plan.config.tune != "all":
                self.trunks[_cut(plan)] = trunk_seconds(plan, workspace)

    def seconds(self, plan: Plan, trains: bool) -> float | None:
        """A cell's time. A method that was not timed counts as the others on its backbone."""
        if not (rates := self._rates[_cut(plan)]):
            return None
        return rates.get(plan.method.name, statistics.fmean(rates.values())) * _images(plan, trains)


def _step_images(plan: Plan) -> int:
    return plan.batch * (len(plan.needs.source_views) + plan.needs.target * len(plan.needs.target_views))


def _images(plan: Plan, trains: bool) -> float:
    """A cell's work, counted in images that are trained on. A head evaluates large blocks, at next to no cost."""
    trained = plan.steps * _step_images(plan) * trains
    if plan.config.tune == "head":
        return trained
    target_passes = 1 if plan.config.setting == "generalization" else plan.evaluations
    evaluated = target_passes * len(plan.task.target) + trains * plan.evaluations * len(plan.validation)
    return trained + evaluated / _TRAINING_OVER_EVALUATING


def _cut(plan: Plan) -> Hashable:
    """The backbone, as it is cut and sized for a plan."""
    return plan.key.backbone, plan.config.tune, plan.size


def _finished(folder: Path, plan: Plan) -> Cell | None:
    """The cell, if it is done and nothing has changed. The backbone's weights are not here to compare."""
    if not (cell := RunFolder(folder).read()) or cell.status != "done":
        return None
    identity = plan.identity.without("weights", "class embeddings")
    return None if identity.differences(cell.stored.identity) or RunFolder(folder).damage(cell.stored) else cell
