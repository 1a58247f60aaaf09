"""What a report is made of. Sections build these from plain text and numbers, and each format draws them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

ORACLE_MARK, NEGATIVE_MARK, NOTHING = "†", "▼", "\N{EN DASH}"
OVERLAP_MARK = "‡"
_MARKED_OVERLAP = 1  # percent. Fewer copies move a score by less than a point, and only the warning names them.
ORACLE_NOTE = f"{ORACLE_MARK} Oracle: chosen with target labels, which no real use has."


@dataclass(frozen=True, slots=True)
class Entry:
    """One place in a table."""

    text: str
    value: float | None = None
    spread: float | None = None
    """The standard deviation over seeds."""
    interval: tuple[float, float] | None = None
    seeds: int | None = None
    tasks: int | None = None
    partial: bool = False
    """Over fewer tasks than the table's, and so comparable with nothing."""
    oracle: bool = False
    overlap: float = 0.0
    """The percent of its scored images that are source images too."""
    negative: bool = False
    best: bool = False
    aside: str = ""
    """What follows the text, in small print where the format has it."""
    shade: float = 0.0
    """From 0 to 1, in a heat map."""

    @property
    def comparable(self) -> float | None:
        """Its value, unless that is partial."""
        return None if self.partial else self.value

    @property
    def marked(self) -> str:
        """Its text with its marks."""
        marks = {NEGATIVE_MARK: self.negative, ORACLE_MARK: self.oracle, OVERLAP_MARK: self.overlap >= _MARKED_OVERLAP}
        return " ".join([self.text, *(mark for mark, applies in marks.items() if applies)])

    @property
    def shown(self) -> str:
        """All of it, on one line."""
        return f"{self.marked} {self.aside}".rstrip()


Row = tuple[Sequence[str], Sequence[Entry]]
"""The labels on the left, and the entries."""


@dataclass(frozen=True)
class Table:
    title: str
    keys: Sequence[str]
    """The headings over the rows' labels."""
    columns: Sequence[str]
    rows: Sequence[Row]
    about: str = ""
    detail: bool = False
    """Folded on the page, and printed only with `--tables all`."""
    matrix: bool = False
    """One of many small tables of one kind."""

    @property
    def note(self) -> str:
        """What it shows, and the meaning of the marks that occur in it."""
        entries = [entry for _, row_entries in self.rows for entry in row_entries]
        notes = [self.about]
        if any(entry.partial for entry in entries):
            notes.append("A value in parentheses lacks some tasks or runs, so it compares with no other.")
        if any(entry.oracle for entry in entries):
            notes.append(ORACLE_NOTE)
        if (overlap := max((entry.overlap for entry in entries), default=0)) >= _MARKED_OVERLAP:
            notes.append(f"{OVERLAP_MARK} Overlap: up to {overlap:.0f}% of the scored images are source images too.")
        return " ".join(filter(None, notes))

    def widths(self, length: Callable[[Entry], int]) -> list[int]:
        """The longest of each column's entries."""
        return [
            max((length(row_entries[at]) for _, row_entries in self.rows), default=0) for at in range(len(self.columns))
        ]

    def parts(self, widths: Sequence[int], room: int, most_rows: int | None = None) -> Iterator["Table"]:
        """The table cut into pieces of like size, whose columns' widths fit the room."""
        count = len(self.columns)
        per_part = max(n for n in range(1, count + 1) if n == 1 or _fits(widths, n, room))
        per_part = -(-count // -(-count // per_part))
        height = most_rows or len(self.rows)
        for top in range(0, len(self.rows), height):
            for left in range(0, count, per_part):
                some = slice(left, left + per_part)
                rows = [(labels, row_entries[some]) for labels, row_entries in self.rows[top : top + height]]
                yield replace(
                    self, title=self.title + ", continued" * bool(top or left), columns=self.columns[some], rows=rows
                )


def _fits(widths: Sequence[int], count: int, room: int) -> bool:
    return all(sum(widths[left : left + count]) <= room for left in range(0, len(widths), count))


@dataclass(frozen=True)
class Curve:
    x: Sequence[float]
    y: Sequence[float]
    colour: int
    marker: int
    x_spread: Sequence[float] | None = None
    y_spread: Sequence[float] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    legend: Sequence[tuple[str, int | None, int]]
    """A label, a colour (`None` for grey) and a marker."""
    about: str = ""
    rows: Sequence[str] = ()
    """Names for y = 0, 1, 2 and so on, from the top."""
    x_ticks: Sequence[float] = ()
    log_x: bool = False
    joined: bool = False
    oracle: bool = False

    @property
    def note(self) -> str:
        """What it shows."""
        return f"{self.about} {ORACLE_NOTE}" if self.oracle else self.about


Block = Table | Chart


@dataclass(frozen=True)
class Section:
    """All that is said of one data set, setting, tune mode and metric."""

    title: str
    notes: Sequence[str]
    warnings: Sequence[str]
    blocks: Sequence[Block]
    facts: dict[str, str]
    """Its `dataset`, `setting`, `tune`, `metric` and `selection`."""
    titles: dict[str, str]
    """What a paper calls each of its methods, backbones and tasks."""
    legend: dict[str, list[str]]
    """For a backbone or a task, the phrases that say what its title stands for."""


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Sequence[Section]
    files: list[Path] = field(default_factory=list)
    """What was written."""


def with_best(entries: Sequence[Entry], sign: int = 1) -> list[Entry]:
    """Mark the highest comparable entry, or with -1 the lowest. An oracle wins only among oracles."""
    rivals = [entry for entry in entries if entry.comparable is not None]
    rivals = [entry for entry in rivals if not entry.oracle] or rivals
    if len(rivals) < 2:
        return list(entries)
    top = max(round(sign * (entry.value or 0), 9) for entry in rivals)
    winners = {id(entry) for entry in rivals if round(sign * (entry.value or 0), 9) == top}
    return [replace(entry, best=True) if id(entry) in winners else entry for entry in entries]


def count(number: int, noun: str) -> str:
    """Such as `1 seed` or `1,080 runs`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_two_lines(label: str) -> str:
    """A long backbone name, broken before its weight tag."""
    return re.sub(r"(?=\.[a-z])", "\n", label, count=1) if len(label) > 20 and " " not in label else label


def signed(value: float) -> str:
    """To one decimal, with a plus or a true minus."""
    return f"{value:+.1f}".replace("-", "\N{MINUS SIGN}")
