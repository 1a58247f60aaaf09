"""What a dry run found, as objects and as the lines that `dazoo bench --dry-run` prints."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rich.filesize import decimal

from dazoo_core.progress import duration
from dazoo_core.records import CellKey

_DAY = 86400


@dataclass(frozen=True)
class PlannedCell:
    """One cell of a dry run. Of the cells that share a training, the first bears its time."""

    key: CellKey
    status: Literal["to-run", "done", "not-applicable"]
    reason: str = ""
    seconds: float | None = 0.0
    """`None` if no cell on its backbone is finished or was timed."""
    bytes: int = 0

    @property
    def columns(self) -> dict[str, Any]:
        """`key` as a dictionary, such as a data frame takes."""
        return dict(self.key)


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
    """How many finished cells have lent their times."""

    @property
    def seconds(self) -> float:
        """Training and evaluating the cells that have a time, without filling the cache."""
        return sum(cell.seconds or 0 for cell in self.cells)

    @property
    def bytes(self) -> int:
        """What the output folder grows by."""
        return self.trunk_bytes + sum(cell.bytes for cell in self.cells)

    def lines(self) -> Iterator[str]:
        """A line for each cell, then the counts, the time and the disk."""
        rows = [_row(cell) for cell in self.cells]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
        yield from ("  ".join([*map(str.ljust, row, widths), row[-1]]) for row in rows)
        counts = Counter(cell.status for cell in self.cells)
        yield (
            f"{len(rows):,} cells: {counts['to-run']:,} to run in {self.trainings:,} trainings, "
            f"{counts['done']:,} done, {counts['not-applicable']:,} not applicable."
        )
        if not counts["to-run"]:
            return
        untimed = sum(cell.seconds is None for cell in self.cells)
        if untimed < counts["to-run"]:
            basis = f"{self.timed_cells:,} finished cells" if self.timed_cells else "a few steps"
            filling = f", and {duration(self.cache_seconds)} for features not yet cached" if self.cache_seconds else ""
            yield f"Time: about {_long(self.seconds)} on {self.device}, one cell at a time, going by {basis}{filling}."
        if untimed:
            yield f"Time: not known for {untimed:,} cells. Run one cell on each of their backbones, and ask again."
        yield f"Disk: about {decimal(self.bytes)} of results, and up to {decimal(self.cache_bytes)} of cache."


def _row(cell: PlannedCell) -> tuple[str, ...]:
    key = cell.key
    cost = f"{'not timed' if cell.seconds is None else duration(cell.seconds)}, {decimal(cell.bytes)}"
    state = {"to-run": cost, "done": "done", "not-applicable": f"not-applicable. {cell.reason}"}[cell.status]
    place = f"tune {key.tune}", f"{key.sources}:{key.target}", f"seed {key.seed}"
    return key.dataset, key.method_label, key.backbone, *place, state


def _long(seconds: float) -> str:
    return duration(seconds) if seconds < 3 * _DAY else f"{seconds / _DAY:,.0f} days"
