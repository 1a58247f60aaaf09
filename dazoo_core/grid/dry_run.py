"""`dazoo bench --dry-run`: a grid's cells, and the time and disk that they need. It downloads and trains nothing."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from dazoo_core.config import EXECUTION_OPTIONS, RunConfig
from dazoo_core.data.inputs import PLAIN
from dazoo_core.data.samples import Samples
from dazoo_core.grid.bench import plan_cells
from dazoo_core.grid.folder import Cell, read_cell
from dazoo_core.grid.rehearsal import StepCost, state_bytes, step_cost
from dazoo_core.run.plan import Plan, training_key
from dazoo_core.run.shapes import META, DryWorkspace
from dazoo_core.run.speed import Flops, count_flops, seconds_for
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import choose_device, choose_precision

_RECORD_BYTES = 30_000
_ANSWER_BYTES = 30
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class PlannedCell:
    """One cell of a dry run. Of the cells that share a training, the first bears its time."""

    columns: dict[str, Any]
    status: Literal["to-run", "done", "not-applicable"]
    reason: str = ""
    seconds: float = 0.0
    bytes: int = 0


@dataclass(frozen=True)
class Estimate:
    """What is left to do in a grid, one cell at a time on this machine."""

    cells: list[PlannedCell]
    trainings: int
    trunk_bytes: int
    """Frozen trunks, which the grid stores once."""
    cache_bytes: int
    """Decoded images and trunks' outputs, if none is cached yet."""
    cache_seconds: float
    device: str
    timed_cells: int
    """How many finished cells have corrected the times."""

    @property
    def seconds(self) -> float:
        """Training and evaluating, without filling the cache."""
        return sum(cell.seconds for cell in self.cells)

    @property
    def bytes(self) -> int:
        """What the output folder grows by."""
        return self.trunk_bytes + sum(cell.bytes for cell in self.cells)


def dry_run(
    configs: Sequence[RunConfig], out: str | Path | None = None, workspace: Workspace | None = None
) -> Estimate:
    """Check every cell as a real run does, and estimate the cost of those that are not yet done in `out`."""
    shapes = DryWorkspace(workspace)
    planned = plan_cells(configs, Path(out or "").expanduser().absolute(), shapes)
    costs = _Costs(shapes, choose_device(configs[0].device))
    done = {folder: cell for folder, plan in planned.items() if out and (cell := _finished(folder, plan))}
    plans = {folder: plan for folder, plan in planned.items() if isinstance(plan, Plan)}
    corrections = _corrections([(plans[folder], cell) for folder, cell in done.items()], costs)
    cells, trained = [], set()
    for folder, plan in planned.items():
        if isinstance(plan, Cell):
            cells.append(PlannedCell(plan.columns, "not-applicable", plan.reason))
        elif folder in done:
            cells.append(PlannedCell(plan.identity["cell"], "done"))
        else:
            key = training_key(plan)
            seconds = costs.evaluating(plan) + (0 if key in trained else costs.training(plan))
            seconds *= corrections.get(_kind(plan), 1)
            cells.append(PlannedCell(plan.identity["cell"], "to-run", "", seconds, costs.disk(plan)))
            trained.add(key)
    left = [plan for folder, plan in plans.items() if folder not in done]
    stored = {_kind(plans[folder]) for folder in done}
    trunks = {_kind(plan): costs.sizes(plan).trunk_bytes for plan in left if _kind(plan) not in stored}
    caches = {key: cost for plan in left for key, cost in costs.caches(plan)}.values()
    cache_bytes, cache_seconds = sum(cost[0] for cost in caches), sum(cost[1] for cost in caches)
    return Estimate(cells, len(trained), sum(trunks.values()), cache_bytes, cache_seconds, str(costs.device), len(done))


class _Sizes(NamedTuple):
    """A backbone's arithmetic for one image, and its bytes."""

    trunk: Flops
    encoder: Flops
    trunk_bytes: int
    encoder_bytes: int
    row_bytes: int


class _Costs:
    def __init__(self, shapes: DryWorkspace, device: torch.device) -> None:
        self._shapes, self.device = shapes, device

    def sizes(self, plan: Plan) -> _Sizes:
        backbone = self._shapes.backbone(plan.config)

        @torch.no_grad()
        def measure() -> _Sizes:
            rows, trunk = [torch.zeros(1, 3, plan.size, plan.size, device=META)], backbone.trunk
            front = count_flops(lambda: rows.append(trunk(rows[0]))) if trunk else Flops()
            rest = count_flops(lambda: backbone.encoder.eval().layers(rows[-1]))
            stored = state_bytes(trunk) if trunk else 0
            return _Sizes(front, rest, stored, state_bytes(backbone.encoder), rows[-1].numel() * _FLOAT_BYTES)

        return self._shapes.remembered("sizes", id(backbone), measure)

    def training(self, plan: Plan) -> float:
        step, encoder = self._step(plan), self.sizes(plan).encoder
        flops = Flops(encoder.convolutions * step.passes + step.pixel_flops, encoder.products * step.passes)
        dtype = choose_precision(plan.config.precision, self.device).training
        steps = plan.steps * (step.seconds + seconds_for(flops, self.device, dtype, training=True))
        return steps + self._passing(plan, plan.evaluations * len(plan.validation))

    def evaluating(self, plan: Plan) -> float:
        passes = 1 if plan.config.setting == "generalization" else plan.evaluations
        return self._passing(plan, passes * len(plan.task.target))

    def disk(self, plan: Plan) -> int:
        step, target = self._step(plan), plan.task.target
        line = len(target.origins[0].paths[0]) + _ANSWER_BYTES
        return step.backbones * self.sizes(plan).encoder_bytes + step.own_bytes + line * len(target) + _RECORD_BYTES

    def caches(self, plan: Plan) -> Iterator[tuple[Hashable, tuple[int, float]]]:
        """The bytes and seconds of each domain's rows in each store that the plan reads."""
        sizes, needs = self.sizes(plan), plan.needs
        sides = (plan.task.source, needs.source_views), (plan.task.target, needs.target_views * needs.target)
        for samples, views in sides:
            for domain, count in self._counts(samples).items():
                if plan.config.tune == "all":
                    yield (domain, plan.side), (count * plan.side**2 * 3, 0.0)
                    continue
                for recipe in {PLAIN, *map(plan.recipe, views)}:
                    rows = count * (1 if recipe == PLAIN else plan.config.cached_views)
                    cost = rows * sizes.row_bytes, rows * self._forward(plan, sizes.trunk)
                    yield (domain, plan.side, _kind(plan), recipe), cost

    def _counts(self, samples: Samples) -> dict[int, int]:
        def count() -> dict[int, int]:
            counts = np.bincount(samples.domains, minlength=len(samples.origins)).tolist()
            return {id(domain): own for domain, own in zip(samples.origins, counts, strict=True)}

        return self._shapes.remembered("counts", id(samples), count)

    def _passing(self, plan: Plan, images: int) -> float:
        head = Flops(products=2 * self._step(plan).own_bytes / _FLOAT_BYTES)
        return images * (self._forward(plan, self.sizes(plan).encoder) + self._forward(plan, head))

    def _forward(self, plan: Plan, flops: Flops) -> float:
        dtype = choose_precision(plan.config.precision, self.device).evaluation
        return seconds_for(flops, self.device, dtype, training=False)

    def _step(self, plan: Plan) -> StepCost:
        width, task = self._shapes.backbone(plan.config).encoder.width, plan.task
        # Rates and weights of losses are real numbers, and do not change what a step costs.
        options = {key: value for key, value in plan.method.config if not isinstance(value, float)}
        shape = width, plan.batch, plan.size, len(task.classes), len(task.source.origins), plan.config.tune == "head"
        key = plan.method.name, id(plan.method.cls), repr(options), plan.config.setting, shape, self.device
        return self._shapes.remembered("steps", key, lambda: step_cost(plan, width, self.device))


def _kind(plan: Plan) -> tuple[str, str, int]:
    return plan.identity["cell"]["backbone"], plan.identity["cell"]["tune"], plan.size


def _finished(folder: Path, plan: Plan | Cell) -> Cell | None:
    """The cell, if it is done and nothing has changed. The backbone's weights are not here to compare."""
    if isinstance(plan, Cell) or not (cell := read_cell(folder)) or cell.status != "done":
        return None

    def essence(record: dict[str, Any]) -> dict[str, Any]:
        facts = record["config"] | record["hashes"]
        ignored = EXECUTION_OPTIONS | {"data", "weights", "class embeddings"}
        return {key: value for key, value in facts.items() if key not in ignored}

    return cell if essence(cell.record) == essence(plan.identity) else None


def _corrections(done: Sequence[tuple[Plan, Cell]], costs: _Costs) -> dict[Hashable, float]:
    """For each backbone and tune mode, the time that its finished cells took over the time expected of them."""
    shared: dict[str, list[tuple[Plan, Cell]]] = defaultdict(list)
    for plan, cell in done:
        shared[training_key(plan)].append((plan, cell))
    taken, expected = defaultdict[Hashable, float](float), defaultdict[Hashable, float](float)
    for group in shared.values():
        first, cell = group[0]
        taken[_kind(first)] += cell.record["times"]["training"]
        expected[_kind(first)] += costs.training(first) + math.fsum(costs.evaluating(plan) for plan, _ in group)
    return {kind: taken[kind] / seconds for kind, seconds in expected.items() if seconds}
