"""What a tracker implements."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # discovery imports this module, and must not wait for the records
    from dazoo_core.records import Result, RunRecord


class Logger:
    """Sends one run to a tracker. Subclass it, and return a `LoggerSpec` from the hook `dazoo_loggers`.

    One is made each time that a run starts or resumes, in the first process only. If it raises an error, the run says
    so and goes on without it.

    Args:
        folder: The run's folder.
        run: Its names in `run.cell`, and its resolved options in `run.options`.

    Example:
        >>> class Printer(Logger):
        ...     def log(self, step, values):
        ...         print(self.run.cell.method, step, values)
    """

    def __init__(self, folder: Path, run: "RunRecord") -> None:
        self.folder, self.run = folder, run

    @classmethod
    def check(cls) -> None:
        """Raise a `DazooError` if the tracker cannot be used. It is called once for a command, before any training."""

    def log(self, step: int, values: Mapping[str, float]) -> None:
        """Take the values of one step. After a resume, the steps before the checkpoint come again.

        Args:
            step: Counted over all stages.
            values: Losses as `STAGE/NAME`, learning rates as `rate/OPTIMIZER.GROUP`, and the scores of the label-free
                rules, among them `source-validation`, as `rule/NAME`. None comes from target labels.
        """

    def finish(self, result: "Result | None") -> None:
        """End this part of the run.

        Args:
            result: What the run stored, or `None` if it failed or was interrupted.
        """


def final_scores(result: "Result") -> dict[str, float]:
    """A result's scores as `result/DOMAIN/METRIC`."""
    by_domain = result.scores.items()
    return {f"result/{domain}/{metric}": value for domain, scores in by_domain for metric, value in scores.items()}
