"""What the table says of one method, in a few words or in one line."""

import functools
from collections.abc import Sequence

from dazoo_plugin_info.directory import first_party

from dazoo_plugin_results.table import Row, grouped, read_rows

UNCHECKED = "unchecked"


def checked_against(method: str, package: str, in_full: bool = False) -> str:
    """Say which published figures a method was compared with.

    Args:
        method: The method's name.
        package: The distribution that offers it. The table speaks only of dazoo's packages, not of a namesake.
        in_full: Also give the figures or, for an unchecked method, where it was measured.

    Returns:
        One line, which starts with `unchecked` if there is no such comparison.

    Example:
        >>> checked_against("my-method", "my-package")
        'unchecked'
    """
    return summarise(_rows_by_offer().get((method, package), []), in_full)


def summarise(rows: Sequence[Row], in_full: bool = False) -> str:
    """Say which published figures stand in some rows.

    Args:
        rows: The rows of one method.
        in_full: Also give the figures, or the data sets if no figure is published.

    Returns:
        One line.

    Example:
        >>> summarise([])
        'unchecked'
    """
    by_paper = grouped((row for row in rows if row.published is not None), lambda row: row.published_in)
    if not in_full:
        return "; ".join(f"{paper} ({_datasets(cited)})" for paper, cited in by_paper.items()) or UNCHECKED
    if not by_paper:
        measured = f"; it was measured on {_datasets(rows)}" if rows else ""
        return f"{UNCHECKED}, since it was compared with no published figure{measured}"
    parts = [_comparison(row) for cited in by_paper.values() for row in _summarising(cited)]
    return "; ".join(parts)


@functools.cache
def _rows_by_offer() -> dict[tuple[str, str], list[Row]]:
    packages = {name: f"dazoo-plugin-{folder}" for name, folder in first_party("methods").items()}
    return grouped(read_rows(), lambda row: (row.method, packages.get(row.method, "dazoo")))


def _datasets(rows: Sequence[Row]) -> str:
    return ", ".join(dict.fromkeys(row.dataset for row in rows))


def _summarising(rows: Sequence[Row]) -> list[Row]:
    """Where tasks have a mean, only that, so that the line stays short."""
    series = grouped(rows, lambda row: (row.work, row.variant)).values()
    return [row for tasks in series for row in [row for row in tasks if row.is_mean] or tasks]


def _comparison(row: Row) -> str:
    variant = "" if row.variant == "default" else f" as {row.label}"
    remarks = ["chosen on target labels" if row.published_oracle else "", row.published_note]
    return f"{row.published_in} on {row.dataset}, {row.task}: {row.metric} {row.value:.1f}{variant} " + ", ".join(
        filter(None, [f"against {row.published:.1f}", *remarks])
    )
