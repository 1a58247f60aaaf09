"""Printing a report's tables. One that is too wide is cut into parts."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from dazoo_plugin_report.blocks import Entry, Report, Table

_GAP, _LONGEST_LABEL, _LONGEST_HEADING = 3, 44, 24


def print_report(report: Report, console: Console, details: bool = False) -> None:
    """Print the main tables, or with `details` all of them."""
    for section in report.sections:
        console.print(Text(section.title, "bold underline"))
        for line in section.notes:
            console.print(Text(line))
        for line in section.warnings:
            console.print(Text(line, "yellow"))
        for table in section.blocks:
            if isinstance(table, Table) and (details or not table.detail):
                _print_table(table, console)
        console.print()


def _print_table(table: Table, console: Console) -> None:
    labels = [table.keys, *(own for own, _ in table.rows)]
    left = sum(min(max(map(len, column)), _LONGEST_LABEL) + _GAP for column in zip(*labels, strict=True))
    widths = [
        max(width, min(len(heading), _LONGEST_HEADING)) + _GAP
        for width, heading in zip(table.widths(), table.columns, strict=True)
    ]
    room = max(console.width - left, console.width // 2) if len(table.keys) > 2 else console.width - left
    console.print(Text(f"\n{table.title}", "bold"))
    for number, part in enumerate(table.parts(widths, room)):
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for key in part.keys:
            drawn.add_column(Text(key), overflow="fold")
        for heading, width in zip(part.columns, part.widths(), strict=True):
            drawn.add_column(Text(heading), justify="right", overflow="fold", min_width=min(width, _LONGEST_LABEL))
        for own, entries in part.rows:
            drawn.add_row(*map(Text, own), *map(_text, entries))
        if number:
            console.print()
        console.print(drawn)
    if table.note:
        console.print(Text(table.note, "dim"))


def _text(entry: Entry) -> Text:
    return Text(entry.shown, "red" if entry.negative else "bold" if entry.best else "dim" if entry.partial else "")
