"""Facts as lines and tables for a terminal."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table

_WIDTHS = {"settings": len("generalization,")}


def text_table(entries: Sequence[dict[str, Any]]) -> Table:
    """A table with a row for each entry and a column for each key."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for key in entries[0]:
        table.add_column(
            key.replace("_", " "), no_wrap=key in ("name", "package"), overflow="fold", min_width=_WIDTHS.get(key)
        )
    for entry in entries:
        table.add_row(*map(as_text, entry.values()))
    return table


def as_text(value: Any) -> str:
    """A value of any depth on one line."""
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({as_text(v)})" if isinstance(v, dict) else f"{key}={as_text(v)}" for key, v in value.items()
        )
    return ", ".join(map(as_text, value)) if isinstance(value, list | tuple) else str(value)
