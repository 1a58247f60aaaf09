"""Choosing a checkpoint by a recorded rule."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch

from dazoo_core.data.feed import Images
from dazoo_core.data.tasks import TaskData
from dazoo_core.errors import DazooError, explain
from dazoo_core.files import digest
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.metric import LAST as LAST
from dazoo_core.interfaces.metric import ORACLE as ORACLE
from dazoo_core.interfaces.metric import ComparativeRule, FrozenFeatures, Metric, Outputs, load_metric, strided
from dazoo_core.nn.state import State, TrainingState, copy_state, load_state, prefixed, under
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.records import mean_score
from dazoo_core.settings import Setting
from dazoo_core.training.devices import forked_random_state
from dazoo_core.training.evaluation import method_outputs
from dazoo_core.training.scoring import finite_scores, score, some_rows

_KEPT_VALUES = 2**24
_FROZEN_ROWS = 4096
_DEFAULT_RULES: dict[Setting, str] = {
    "closed-set": "information-maximisation",
    "source-free": "information-maximisation",
    "generalization": "source-validation",
}


def label_free_rules(setting: Setting, has_validation: bool) -> dict[str, Metric]:
    """The installed rules that this run can compute. A broken one stops only the run that asks for it."""
    rules = {}
    for spec, _ in registry().offers("metrics"):
        if not spec.needs_labels and setting in spec.settings:
            with suppress(DazooError):
                rules[spec.name] = load_metric(spec.name)
    return {name: rule for name, rule in rules.items() if has_validation or not rule.needs_validation}


def resolve_rule(name: str, setting: Setting, has_validation: bool, has_target_labels: bool) -> str:
    """The rule that `--select` names, or an error if this run cannot apply it."""
    usable = label_free_rules(setting, has_validation)
    name = name.strip().lower().replace("_", "-")
    if name == "auto":
        return rule if (rule := _DEFAULT_RULES.get(setting, LAST)) in usable else LAST
    if name == ORACLE and not has_target_labels:
        raise DazooError("--select oracle needs target labels, and the target has none. Choose another rule.")
    if name in (LAST, ORACLE, *usable):
        return name
    spec, _ = registry().find("metrics", name)
    spec.load()
    if spec.needs_labels:
        cause = "needs target labels (--select oracle uses them, and is marked as such)"
    elif setting not in spec.settings:
        cause = f"does not apply to the {setting} setting"
    else:
        cause = "needs held-out source images, and there are none (see --holdout)"
    raise DazooError(f"The rule {name!r} {cause}. Choose from: {', '.join([LAST, *usable])}.")


@dataclass
class Selector:
    """Judges checkpoints for one target and keeps the weights that its rule prefers.

    Scores against target labels are recorded beside the rules'. Only `oracle` reads them.
    """

    task: TaskData
    images: Callable[[], Images]
    rule: str
    rules: dict[str, Metric]
    metrics: dict[str, Metric]
    threshold: float | None
    reads_target: bool
    """False in generalization, where the target is first read when training has ended."""
    history: list[dict[str, Any]] = field(default_factory=list)
    step: int = -1
    weights: State = field(default_factory=dict)
    """Under its step, each checkpoint that may yet be chosen: one, unless the rule is comparative."""
    _outputs: Outputs | None = None

    def judge(self, method: Method, step: int, validation: Outputs | None) -> None:
        """Record a checkpoint's scores, and keep it unless an earlier one is better."""
        if self._outputs and self._outputs.probabilities.numel() + self._outputs.features.numel() > _KEPT_VALUES:
            self._outputs = None  # too large to hold twice; `conclude` computes them again if they stay the best
        outputs = self._target_outputs(method) if self.reads_target else None
        scores = score(self.task, outputs, self.metrics) if outputs else {}
        self.history.append({"step": step, "rules": {}, "scores": scores})
        if outputs is not None:
            unlabelled = some_rows(outputs, self.task.target_parts()[0])
            self._apply_rules(replace(unlabelled, validation=validation, frozen=self._frozen))
        elif validation is not None:
            self._apply_rules(replace(validation, labels=None, validation=validation))
        best = max(reversed(self.history), key=self._merit)["step"]
        keeps_all = isinstance(self.rules.get(self.rule), ComparativeRule)
        if keeps_all or best == step:
            self.weights = (self.weights if keeps_all else {}) | prefixed(str(step), copy_state(method.state_dict()))
        if best != self.step:
            self.step, self._outputs = best, outputs if best == step else None

    def conclude(self, method: Method) -> Outputs:
        """Give the method the chosen weights, and return their outputs on the target."""
        load_state(method, under(str(self.step), self.weights))
        if self.rule in self.rules and self.rule not in self.chosen["rules"]:
            note(f"The rule {self.rule} is undefined on so few images, so the last checkpoint is kept.")
        outputs = self._outputs or self._target_outputs(method)
        self.chosen["scores"] = self.chosen["scores"] or score(self.task, outputs, self.metrics)
        for module in method.modules():
            if isinstance(module, TrainingState):
                module.clear()
        return outputs

    @property
    def chosen(self) -> dict[str, Any]:
        """The chosen checkpoint's record."""
        return next(record for record in self.history if record["step"] == self.step)

    def _apply_rules(self, outputs: Outputs) -> None:
        """Score the newest checkpoint. A rule that does not choose can neither change the run nor end it."""
        for name, rule in list(self.rules.items()):
            try:
                with forked_random_state(torch.device("cpu")):
                    self._apply(name, rule, outputs)
            except Exception as error:
                if name == self.rule:
                    raise
                note(f"The rule {name} failed, and this run stores no more of its scores. {explain(error)}")
                del self.rules[name]

    def _apply(self, name: str, rule: Metric, outputs: Outputs) -> None:
        """A comparative rule scores the earlier checkpoints anew."""
        record = self.history[-1]
        if not isinstance(rule, ComparativeRule):
            record["rules"] |= finite_scores({name: rule}, outputs)
            return
        record["traces"] = record.get("traces", {}) | {name: rule.trace(outputs)}
        traced = [other for other in self.history if name in other.get("traces", {})]
        for other, value in zip(traced, rule.compare([other["traces"][name] for other in traced]), strict=True):
            other["rules"][name] = value

    @cached_property
    def _frozen(self) -> FrozenFeatures | None:
        images = self.images()
        if images.pipeline.trunk is None or images.table.take(images.positions[:1]).ndim != 2:
            return None
        positions = images.positions[self.task.target_parts()[0]]
        rows = strided(len(positions), _FROZEN_ROWS)
        features = images.table.take(positions[rows.numpy()])
        return FrozenFeatures(digest(features.tobytes(), len(positions)), rows, torch.from_numpy(features))

    def _target_outputs(self, method: Method) -> Outputs:
        if method.stream_answers is not None:
            return method.stream_answers.outputs(self.task.classes)
        return method_outputs(method, self.images(), self.task.classes, self.threshold)

    def _merit(self, record: dict[str, Any]) -> float:
        if self.rule == ORACLE:
            return mean_score(record["scores"], next(iter(self.metrics))) or 0.0
        return record["step"] if self.rule == LAST else record["rules"].get(self.rule, -math.inf)
