"""Choosing a checkpoint by a recorded rule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from dazoo_core.data.feed import Images
from dazoo_core.data.tasks import TaskData
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.metric import Metric, Outputs
from dazoo_core.nn.state import State, copy_state, load_state
from dazoo_core.plugins.registry import registry
from dazoo_core.settings import Setting
from dazoo_core.training.evaluation import evaluate
from dazoo_core.training.scoring import finite_scores, mean_score, score, some_rows

LAST, ORACLE = "last", "oracle"
_DEFAULT_RULES: dict[Setting, str] = {
    "closed-set": "information-maximisation",
    "source-free": "information-maximisation",
    "generalization": "source-validation",
}


def label_free_rules(setting: Setting, has_validation: bool) -> dict[str, Metric]:
    """The installed rules that this run can compute."""
    specs = [spec for spec, _ in registry().offers("metrics") if not spec.needs_labels and setting in spec.settings]
    rules = {spec.name: spec.load()() for spec in specs}
    return {name: rule for name, rule in rules.items() if has_validation or not rule.needs_validation}


def resolve_rule(name: str, setting: Setting, has_validation: bool, has_target_labels: bool) -> str:
    """The rule that `--select` names, or an error if this run cannot apply it."""
    usable = label_free_rules(setting, has_validation)
    name = name.lower()
    if name == "auto":
        return rule if (rule := _DEFAULT_RULES.get(setting, LAST)) in usable else LAST
    if name == ORACLE and not has_target_labels:
        raise DazooError("--select oracle needs target labels, and the target has none. Choose another rule.")
    if name in (LAST, ORACLE, *usable):
        return name
    spec, _ = registry().find("metrics", name)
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
    _outputs: Outputs | None = None

    def judge(self, method: Method, step: int, validation: Outputs | None) -> None:
        """Record a checkpoint's scores, and keep it unless an earlier one is better."""
        outputs = self._evaluate(method) if self.reads_target else None
        if outputs is not None:
            unlabelled = some_rows(outputs, self.task.target_parts()[0])
        else:
            unlabelled = validation and replace(validation, labels=None)  # type: ignore[assignment]
        record = {
            "step": step,
            "rules": finite_scores(self.rules, replace(unlabelled, validation=validation)) if unlabelled else {},
            "scores": score(self.task, outputs, self.metrics) if outputs else {},
        }
        self.history.append(record)
        if self._merit(record) >= max(map(self._merit, self.history)):
            self.step, self.weights, self._outputs = step, copy_state(method.state_dict()), outputs

    def conclude(self, method: Method) -> Outputs:
        """Give the method the chosen weights, and return their outputs on the target."""
        load_state(method, self.weights)
        outputs = self._outputs or self._evaluate(method)
        self.chosen["scores"] = self.chosen["scores"] or score(self.task, outputs, self.metrics)
        return outputs

    @property
    def chosen(self) -> dict[str, Any]:
        """The chosen checkpoint's record."""
        return next(record for record in self.history if record["step"] == self.step)

    def _evaluate(self, method: Method) -> Outputs:
        return evaluate(method, self.images(), self.task.classes, self.threshold)

    def _merit(self, record: dict[str, Any]) -> float:
        if self.rule == ORACLE:
            return mean_score(record["scores"], next(iter(self.metrics))) or 0.0
        return record["step"] if self.rule == LAST else record["rules"].get(self.rule, -math.inf)
