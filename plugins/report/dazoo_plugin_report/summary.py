"""The table that `dazoo bench` prints. It is the report's, so the two cannot disagree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dazoo_core import Cell
from dazoo_core.commands import output
from dazoo_plugin_report.blocks import Report, Table
from dazoo_plugin_report.config import ReportConfig
from dazoo_plugin_report.formats.terminal import print_report
from dazoo_plugin_report.group import Group, groups
from dazoo_plugin_report.heading import section
from dazoo_plugin_report.sections.scores import by_task, main_table

_MOST_TASK_COLUMNS = 4  # more would not fit a terminal of 80 columns


def print_means(cells: Sequence[Cell]) -> None:
    """Print methods by backbones for each data set, setting and tune mode. With one backbone, also by task.

    Args:
        cells: Finished or not. A search shows as its winner.

    Example:
        >>> print_means(dazoo_core.read_cells("runs/grid"))
    """
    sections = [section(group, [_table(group)]) for group in groups(cells, ReportConfig(grid=Path()))]
    print_report(Report("", "", sections), output)


def _table(group: Group) -> Table:
    if len(group.backbones) > 1 or not 1 < len(group.tasks) <= _MOST_TASK_COLUMNS:
        return main_table(group)
    table = by_task(group)
    rows = [(labels[1:], entries) for labels, entries in table.rows]
    return replace(table, title=group.backbones[0], keys=table.keys[1:], rows=rows, detail=False)
