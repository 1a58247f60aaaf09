"""A grid's folder: one folder a run, the runs that were superseded, and `results.csv`."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from dazoo_core.errors import DazooError
from dazoo_core.files import digest, read_json, write_csv, write_json
from dazoo_core.run.formats import FORMAT, RESULT_FILE, RUN_FILE

RUNS, SUPERSEDED, TRUNKS, RESULTS_FILE = "runs", "superseded", "trunks", "results.csv"
CELL_COLUMNS = ("dataset", "setting", "sources", "target", "backbone", "tune", "method", "variant", "seed")
COLUMNS = (*CELL_COLUMNS, "metric", "value", "selection", "status", "reason", "step", "seconds", "run")

Status = Literal["done", "failed", "not-applicable", "started"]


@dataclass(frozen=True)
class Cell:
    """Where one cell of a grid stands."""

    folder: Path
    columns: dict[str, Any]
    status: Status
    reason: str = ""
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its `result.json` if it is done, else its `run.json`."""

    @property
    def headline(self) -> float | None:
        """Its headline score, averaged over its targets."""
        values = [own.get(self.record["headline"]) for own in self.record.get("scores", {}).values()]
        return sum(values) / len(values) if values and None not in values else None

    def rows(self) -> Iterator[dict[str, Any]]:
        """Its rows of `results.csv`: one for each target and metric, or one without a score."""
        shared = self.columns | {"status": self.status, "reason": self.reason, "run": f"{RUNS}/{self.folder.name}"}
        if self.status == "done":
            selection = self.record["selection"]
            shared |= {
                "selection": selection["rule"],
                "step": selection["step"],
                "seconds": self.record["times"]["training"],
            }
        scores = [
            shared | {"target": domain, "metric": metric, "value": value}
            for domain, own in self.record.get("scores", {}).items()
            for metric, value in own.items()
        ]
        yield from scores or [shared]


def run_folder(grid: Path, columns: dict[str, Any]) -> Path:
    """A name that can be read, and ends in a hash because cleaning and cutting could make two equal."""
    parts = [columns[key] for key in ("method", "sources", "target", "backbone")] + [f"seed{columns['seed']}"]
    slug = "-".join(re.sub(r"[^A-Za-z0-9_.+-]+", "_", part)[:32] for part in parts)
    return grid / RUNS / f"{slug}-{digest(columns)[:8]}"


def read_cell(folder: Path) -> Cell | None:
    """The cell in a folder. `None` if there is none, or if its record is damaged."""
    for name in (RESULT_FILE, RUN_FILE):
        try:
            record = read_json(folder / name)
        except (FileNotFoundError, NotADirectoryError, DazooError):
            continue
        return Cell(folder, record["cell"], record.get("status", "done"), record.get("reason", ""), record)
    return None


def read_cells(grid: str | Path) -> list[Cell]:
    """Every current cell of a grid, which may still be running."""
    return [cell for folder in sorted((Path(grid) / RUNS).glob("*")) if (cell := read_cell(folder))]


def record_status(folder: Path, identity: dict[str, Any], status: Status, reason: str) -> None:
    """Record why a cell has no result."""
    write_json(folder / RUN_FILE, {"format": FORMAT, "status": status, "reason": reason, **identity})


def supersede(folder: Path) -> None:
    """Move a run aside, at the same depth, so that it still finds its trunk."""
    shelf = folder.parent.parent / SUPERSEDED
    shelf.mkdir(exist_ok=True)
    places = (shelf / f"{folder.name}.{number}" for number in itertools.count(1))
    folder.rename(next(place for place in places if not place.exists()))


def write_results(grid: Path, cells: Iterable[Cell]) -> None:
    """Write `results.csv`, in an order that does not depend on when cells ended."""
    ended = sorted((c for c in cells if c.status != "started"), key=lambda c: [c.columns[k] for k in CELL_COLUMNS])
    rows = ([row.get(column, "") for column in COLUMNS] for cell in ended for row in cell.rows())
    write_csv(grid / RESULTS_FILE, COLUMNS, rows)
