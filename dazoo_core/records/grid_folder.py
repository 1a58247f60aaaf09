"""A grid's folder: one folder for each run, the runs that were superseded, and the table of results."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dazoo_core.files import check_outputs, digest, write_csv
from dazoo_core.records.cell import Cell
from dazoo_core.records.result import CellKey, RunRecord
from dazoo_core.records.run_folder import RunFolder

_CELL_NAME = f"*-seed*-{'[0-9a-f]' * 8}"
_COLUMNS = (*CellKey.model_fields, "metric", "value", "selection", "status", "reason", "step", "seconds", "run")


class GridFolder:
    """The files and folders of one grid, each an attribute.

    Args:
        path: The grid's folder, which need not exist.

    Example:
        >>> pandas.read_csv(GridFolder("runs/grid").results)
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.runs, self.superseded = self.path / "runs", self.path / "superseded"
        self.trunks, self.results = self.path / "trunks", self.path / "results.csv"

    def place(self, key: CellKey) -> Path:
        """A cell's folder. Its name ends in a hash, because cleaning and cutting could make two names equal."""
        parts = key.method, key.sources, key.target, key.backbone, f"seed{key.seed}"
        slug = "-".join(re.sub(r"[^A-Za-z0-9_.+-]+", "_", part)[:32] for part in parts)
        return self.runs / f"{slug}-{digest(dict(key))[:8]}"

    def cells(self) -> list[Cell]:
        """Its cells. Other runs that lie among them are not the grid's."""
        return [cell for cell in _runs_in(self.runs) if cell.folder == self.place(cell.key)]

    def superseded_cells(self) -> list[Cell]:
        """The runs that it has set aside."""
        return [cell for cell in _runs_in(self.superseded) if cell.folder.stem == self.place(cell.key).name]

    def supersede(self, cell: Cell) -> Cell:
        """Set a run aside, at the same depth, so that it still finds its trunk."""
        places = (self.superseded / f"{self.place(cell.key).name}.{number}" for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        RunFolder(cell.folder).move_to(RunFolder(place), cell.stored)
        return Cell(place, cell.stored)

    def put_in_place(self, cell: Cell, record: RunRecord) -> Cell:
        """Make a run the grid's cell, wherever it lies, under the names in `record`."""
        folder = RunFolder(self.place(record.cell))
        if cell.folder != folder.path:
            folder.check_owned()
            RunFolder(cell.folder).move_to(folder, record)
        if record.cell != cell.key:
            folder.write(record)
        return Cell(folder.path, record)

    def began_in_format_1(self) -> bool:
        """Whether release 0.1 started any of its runs."""
        runs = itertools.chain(self.runs.glob(_CELL_NAME), self.superseded.glob(f"{_CELL_NAME}.*"))
        return any(RunFolder(path).began_in_format_1() for path in runs)

    def check_owned(self) -> None:
        """Refuse a folder whose table of results is not this grid's."""

        def is_ours(table: Path) -> bool:
            has_header = table.is_file() and table.read_bytes().splitlines()[0] == ",".join(_COLUMNS).encode()
            return has_header and any(self.runs.glob(_CELL_NAME))

        check_outputs([self.results], is_ours)

    def write_results(self, cells: Iterable[Cell]) -> None:
        """Write the table, in an order that does not depend on when cells ended."""
        ended = sorted((cell for cell in cells if cell.status != "started"), key=lambda cell: list(cell.key))
        rows = ([row.get(column, "") for column in _COLUMNS] for cell in ended for row in _rows(cell))
        write_csv(self.results, _COLUMNS, rows)


def read_cells(grid: str | Path) -> list[Cell]:
    """Read the current cells of a grid, which may still be running.

    Args:
        grid: The `out` of `bench`, or a folder whose `runs` were trained one by one.

    Returns:
        Its cells, finished or not.

    Example:
        >>> {cell.key.method: cell.headline for cell in read_cells("runs/grid")}
    """
    folder = GridFolder(grid)
    return folder.cells() or _runs_in(folder.runs)


def _runs_in(folder: Path) -> list[Cell]:
    return [cell for path in sorted(folder.glob("*")) if (cell := RunFolder(path).read())]


def _rows(cell: Cell) -> Iterator[dict[str, Any]]:
    """One for each target and metric, or one without a score."""
    row = cell.columns | {"status": cell.status, "reason": cell.reason, "run": "/".join(cell.folder.parts[-2:])}
    scores = cell.result.scores if cell.status == "done" else {}
    if cell.status == "done":
        selection = cell.result.selection
        row |= {"selection": selection.rule, "step": selection.step, "seconds": cell.result.times.training}
    for domain, by_metric in scores.items():
        yield from (row | {"target": domain, "metric": metric, "value": value} for metric, value in by_metric.items())
    if not any(scores.values()):
        yield row
