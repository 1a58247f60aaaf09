"""One cell of a grid."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dazoo_core.records.result import CellKey, Result, RunRecord, Status, mean_score


@dataclass(frozen=True)
class Cell:
    """Where one cell of a grid stands.

    Example:
        >>> [(cell.key.method, cell.headline) for cell in read_cells("runs/grid") if cell.status == "done"]
    """

    folder: Path
    stored: RunRecord = field(repr=False)

    @property
    def key(self) -> CellKey:
        """What names it in tables."""
        return self.stored.cell

    @property
    def status(self) -> Status:
        """`done`, `failed`, `not-applicable` or `started`."""
        return self.stored.status

    @property
    def reason(self) -> str:
        """Why it failed or does not apply."""
        return self.stored.reason

    @property
    def result(self) -> Result:
        """Its result. Only a cell that is done has one."""
        if not isinstance(self.stored, Result):
            raise ValueError(f"{self.folder} has no result: its status is {self.status}.")
        return self.stored

    @property
    def headline(self) -> float | None:
        """Its headline score, averaged over its targets."""
        return mean_score(self.result.scores, self.result.headline) if self.status == "done" else None

    @property
    def columns(self) -> dict[str, Any]:
        """`key` as a dictionary, such as a data frame takes."""
        return dict(self.key)

    @property
    def record(self) -> dict[str, Any]:
        """`stored` as a dictionary."""
        return self.stored.model_dump()
