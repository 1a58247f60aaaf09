"""From a training's curves and judged checkpoints to calls of its loggers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from dazoo_core.errors import explain
from dazoo_core.host import without_import_effects
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.records import Judged, Record, RunFolder
from dazoo_core.run import Plan
from dazoo_core.training import Selector, Trainer
from dazoo_plugin_loggers.logger import Logger


@without_import_effects()
def check_loggers(names: Iterable[str]) -> None:
    """Refuse a logger that is unknown or cannot work."""
    for name in dict.fromkeys(names):
        _logger_class(name).check()


@contextmanager
def logged(plans: Sequence[Plan], trainer: Trainer) -> Iterator[None]:
    """Send a training to the loggers of each run that shares it. The block trains, and stores the results."""
    senders = [
        _Sender(name, plan, trainer, selector)
        for plan, selector in zip(plans, trainer.selectors, strict=True)
        for name in plan.config.logger_names
    ]
    trainer.listeners += [sender.send for sender in senders]
    try:
        yield
    finally:
        trainer.listeners.clear()  # they refer to the trainer, which would keep a grid's weights in memory
        for sender in senders:
            sender.send()
            sender.finish()


def _logger_class(name: str) -> type[Logger]:
    return registry().find("loggers", name)[0].load()


class _Point(Record):
    """One point of the curves. Those in a checkpoint of release 0.1 have no rates."""

    step: int
    stage: str
    losses: dict[str, float]
    rates: dict[str, float] = {}


class _Sender:
    """One logger of one run. A tracker that fails must not cost the training."""

    def __init__(self, name: str, plan: Plan, trainer: Trainer, selector: Selector) -> None:
        self._name, self._folder, self._trainer, self._selector = name, plan.config.out, trainer, selector
        self._sent_points = self._sent_checkpoints = 0
        self._logger: Logger | None = None
        with self._survived(), without_import_effects():
            self._logger = _logger_class(name)(self._folder, plan.record)

    def send(self) -> None:
        points, checkpoints = self._trainer.curves.points, self._selector.history
        by_step: dict[int, dict[str, float]] = defaultdict(dict)
        for point in map(_Point.model_validate, points[self._sent_points :]):
            by_step[point.step] |= {f"{point.stage}/{name}": loss for name, loss in point.losses.items()}
            by_step[point.step] |= {f"rate/{name}": rate for name, rate in point.rates.items()}
        for judged in map(Judged.model_validate, checkpoints[self._sent_checkpoints :]):
            by_step[judged.step] |= {f"rule/{name}": score for name, score in judged.rules.items()}
        self._sent_points, self._sent_checkpoints = len(points), len(checkpoints)
        with self._survived():
            for step, values in sorted(by_step.items()):
                if self._logger and values:
                    self._logger.log(step, values)

    def finish(self) -> None:
        with self._survived():
            if self._logger:
                cell = RunFolder(self._folder).read()
                self._logger.finish(cell.result if cell and cell.status == "done" else None)

    @contextmanager
    def _survived(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._logger = None
            note(f"The logger {self._name} failed, and the run goes on without it. {explain(error)}")
