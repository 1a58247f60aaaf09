"""A data set, a domain or a weights file that was only renamed is the same one, so its runs are not trained again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dazoo_core import Cell, Result
from dazoo_core.records import WEIGHTS, RunRecord
from dazoo_core.run import Plan

DataChanges = Callable[[RunRecord, str], list[str] | None]
"""How a run's data differs from that of the command's data set of a name. `None` if that lacks the run's domains."""


class Renaming:
    """Gives a stored run the names that a command has for the same images and the same weights.

    Args:
        plans: The command's cells.
        stored: The cells in its grid.
        data_changes: Compares a run's data with the command's.
    """

    def __init__(self, plans: Sequence[Plan], stored: Sequence[Cell], data_changes: DataChanges) -> None:
        self._datasets = {plan.key.dataset: plan for plan in plans}
        self._backbones = {plan.identity.hashes[WEIGHTS]: plan.key.backbone for plan in plans}
        self._named_backbones = {plan.key.backbone for plan in plans}
        self._domains: dict[tuple[str, str | None], list[str]] = {}
        for plan in plans:
            config = plan.record.run_config
            for content, names in zip(plan.identity.data, (config.source, config.target), strict=True):
                self._domains[plan.key.dataset, content] = list(names)
        self._new_datasets = {}
        for former in {cell.key.dataset for cell in stored} - self._datasets.keys():
            records = [cell.stored for cell in stored if cell.key.dataset == former and cell.stored.fingerprint]
            for name in self._datasets if records else ():
                if all(data_changes(record, name) == [] for record in records):
                    self._new_datasets[former] = name

    def __call__(self, record: RunRecord) -> RunRecord:
        key = record.cell.replace(dataset=self._new_datasets.get(record.cell.dataset, record.cell.dataset))
        if key.backbone not in self._named_backbones:
            key = key.replace(backbone=self._backbones.get(record.identity.hashes.get(WEIGHTS, ""), key.backbone))
        if not (record.fingerprint and (plan := self._datasets.get(key.dataset))):
            return record.model_copy(update={"cell": key})
        present, config = {domain.name for domain in plan.task.dataset.domains}, record.run_config
        source, target = (
            names if present.issuperset(names) else self._domains.get((key.dataset, content), names)
            for content, names in zip(record.identity.data, (config.source, config.target), strict=True)
        )
        key = key.replace(sources="+".join(source), target="+".join(target))
        if key == record.cell:
            return record
        located = {"data": plan.record.run_config.data, "source": source, "target": target}
        record = record.model_copy(update={"cell": key, "config": record.config | located})
        new_targets = dict(zip(config.target, target, strict=True))
        return _with_targets(record, new_targets) if isinstance(record, Result) else record


def _with_targets(result: Result, new_names: Mapping[str, str]) -> Result:
    def renamed(by_domain: Mapping[str, Any]) -> dict[str, Any]:
        return {new_names.get(name, name): value for name, value in by_domain.items()}

    history = [judged.model_copy(update={"scores": renamed(judged.scores)}) for judged in result.history]
    counts = result.counts.model_copy(update={"target": renamed(result.counts.target)})
    return result.model_copy(update={"scores": renamed(result.scores), "history": history, "counts": counts})
