"""Printing a report's tables. One that is too wide is cut into parts."""

from collections.abc import Callable
from functools import partial

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from dazoo_plugin_report.blocks import Entry, Report, Table, in_two_lines

_GAP, _LONGEST_LABEL = 2, 44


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
    """If it does not fit, long names and entries take two lines, and then it is cut."""
    for stacked in False, True:
        wrapped: Callable[[str], str] = in_two_lines if stacked else str
        labels = zip(table.keys, *(row_labels for row_labels, _ in table.rows), strict=True)
        left = sum(min(max(_width(wrapped(text)) for text in texts), _LONGEST_LABEL) + _GAP for texts in labels) - _GAP
        longest = table.widths(partial(_entry_width, stacked=stacked))
        widths = [
            max(width, _width(wrapped(column_name))) + _GAP
            for width, column_name in zip(longest, table.columns, strict=True)
        ]
        if left + sum(widths) <= console.width:
            break
    console.print(Text(f"\n{table.title}", "bold"))
    for number, part in enumerate(table.parts(widths, max(console.width - left, console.width // 2))):
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for key in part.keys:
            drawn.add_column(Text(key), overflow="fold")
        for heading in part.columns:
            drawn.add_column(Text(wrapped(heading)), justify="right", no_wrap=True, overflow="fold")
        for row_labels, entries in part.rows:
            drawn.add_row(
                *(Text(wrapped(label)) for label in row_labels), *(_text(entry, stacked) for entry in entries)
            )
        if number:
            console.print()
        console.print(drawn)
    if table.note:
        console.print(Text(table.note, "dim"))


def _width(text: str) -> int:
    return max(map(cell_len, text.split("\n")))


def _entry_width(entry: Entry, stacked: bool) -> int:
    return max(len(entry.marked), len(entry.aside)) if stacked else len(entry.shown)


def _text(entry: Entry, stacked: bool) -> Text:
    style = "red" if entry.negative else "bold" if entry.best else "dim" if entry.partial else ""
    gap = ("\n" if stacked else " ") * bool(entry.aside)
    return Text.assemble((entry.marked, style), (gap + entry.aside, "dim"))
