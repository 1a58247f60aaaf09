"""`report.csv`: one row for each entry of each table, with its numbers unrounded."""

from collections.abc import Iterator
from pathlib import Path

from dazoo_core.files import write_csv
from dazoo_plugin_report.blocks import Report, Table

_FACTS = ("dataset", "setting", "tune", "metric", "selection")
_NUMBERS = ("value", "spread", "low", "high", "seeds", "tasks")
COLUMNS = (*_FACTS, "table", "row", "column", *_NUMBERS, "partial", "oracle", "text", "overlap")


def write(report: Report, folder: Path) -> Path:
    """Write the file and return its path."""
    write_csv(folder / "report.csv", COLUMNS, _rows(report))
    return folder / "report.csv"


def _rows(report: Report) -> Iterator[list[object]]:
    for section in report.sections:
        facts = [section.facts[key] for key in _FACTS]
        for table in (block for block in section.blocks if isinstance(block, Table)):
            for labels, entries in table.rows:
                for column, entry in zip(table.columns, entries, strict=True):
                    numbers = entry.value, entry.spread, *(entry.interval or (None, None)), entry.seeds, entry.tasks
                    marks = entry.partial, entry.oracle, entry.text if entry.value is None else "", entry.overlap
                    yield [*facts, table.title, " | ".join(labels), column, *numbers, *marks]
