"""Tables and lists of names, as people type them and as spreadsheets and pandas save them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from dazoo_core import DazooError
from dazoo_core.data import IMAGE_SUFFIXES
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key

__all__ = ["Table", "read_names", "read_table"]

PARQUET_SUFFIXES = (".parquet", ".pq")
HEAD_LINES = 50
"""A header is looked for in this many lines, which leaves room for a title and notes."""
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_SEPARATORS = ",;\t|"
# A column's other headers, as name keys. A later group counts only if the table has none of an earlier one.
_HEADERS = {
    "path": ("paths filepath imagepath imgpath file filename imagename imagefile image img", "imageid imgid id"),
    "label": ("labels class classname labelname category choice",),
    "domain": ("domains",),
    "split": ("set subset partition",),
    "name": ("names classname labelname", "class classes label labels category categories"),
    "index": ("idx id number no classid labelid classindex",),
}
# The apostrophe that keeps a cell from running as a formula, as in dazoo's tables.
_GUARDED = re.compile(r"'(?=[=+@-])")
_NUMBERED = re.compile(r"(\d+)(?:\s*[,;:|]\s*|\s+)(\S.*)")

_Rows = Iterable[tuple[int, Sequence[str]]]
"""Each row's line number and cells."""


@dataclass(frozen=True)
class Table:
    """The columns that were asked of a table. `table["label"]` is one column's cells, as trimmed text."""

    file: Path
    columns: Mapping[str, list[str]]
    """Only those that the file has. Indexing the table gives empty cells for an optional one that it lacks."""
    lines: Sequence[int]
    """The line that each row ends on."""
    others: Sequence[str]
    """The headers of the columns that were not asked for."""

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column] if column in self.columns else [""] * len(self)

    def where(self, row: int) -> str:
        """`Line N of FILE`, to start a message about a row."""
        return f"Line {self.lines[row]} of {self.file}"


def read_table(file: str | Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Read named columns of a CSV, TSV or Parquet file.

    The separator, the order and letter case of the columns, a title above the header, blank rows and comments make no
    difference. Whatever is ambiguous raises a `DazooError` that gives the line.

    Args:
        file: The table. Text must be UTF-8.
        required: The columns that it must have. Every row must fill the first of them. `path`, `label`, `domain` and
            `split` are also found under their usual other headers, such as `filename` and `class`.
        optional: Further columns to read if they are there.

    Returns:
        The table, which may have no rows.

    Example:
        >>> table = read_table("labels.csv", ("path", "label"), optional=("purpose",))
        >>> dict(zip(table["path"], table["label"]))
        {'field/1.png': 'healthy'}
    """
    file, wanted = Path(file).expanduser(), (*required, *optional)
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return _table(file, *_parquet_rows(file, wanted), required, wanted)
    with open_text(file) as text:
        head = list(islice(text, HEAD_LINES))
        if not (found := _find_header(head, wanted)):
            first = next((line.strip()[:80] for line in head if line.strip()), "")
            raise DazooError(
                f"{file} has no header with a `{required[0]}` column (it starts {first!r}). "
                f"Name the columns {listing(wanted)}."
            )
        _, above, separator = found
        text.seek(0)
        rows = csv.reader(
            islice(text, above, None), delimiter=separator, skipinitialspace=separator != "\t", strict=True
        )
        try:
            return _table(file, next(rows), ((above + rows.line_num, row) for row in rows), required, wanted)
        except csv.Error as error:
            raise DazooError(
                f"Line {above + rows.line_num} of {file} cannot be read ({error}). Check its quotes."
            ) from None


def read_names(file: str | Path) -> list[str]:
    """Read class names in the order of their numbers.

    Args:
        file: One name a line, one line of names with commas between, lines such as `0 cat`, or a table with the columns
            `name` and, if the rows are not in order, `index`. Blank lines and `# comments` do not count.

    Returns:
        The names. Numbers in the file must count up from 0 or from 1.

    Example:
        >>> read_names("classes.txt")
        ['cat', 'dog']
    """
    file, wanted = Path(file).expanduser(), ("name", "index")
    with open_text(file) as text:
        lines = [line for raw in text if (line := raw.strip().rstrip(_SEPARATORS)) and not line.startswith("# ")]
    known, above, separator = _find_header(lines[:HEAD_LINES], wanted) or (0, 0, "")
    # Further down, a lone `label` is one of the names. So it is in a single line of them.
    if lines[1:] and (known > 1 or (known and (not above or separator in lines[above]))):
        table = read_table(file, wanted[:1], wanted[1:])
        return _in_order(table["index"], table["name"], file) if "index" in table.columns else table["name"]
    if len(lines) == 1:
        lines = next(csv.reader(lines, delimiter=max(_SEPARATORS, key=lines[0].count), skipinitialspace=True))
    if not (lines := [_text(unquoted(line)) for line in lines]):
        raise DazooError(f"{file} holds no names. Write one on each line.")
    numbered = [entry for line in lines if (entry := _NUMBERED.fullmatch(line))]
    if len(numbered) == len(lines) and min(int(entry[1]) for entry in numbered) <= 1:
        return _in_order([entry[1] for entry in numbered], [unquoted(entry[2]) for entry in numbered], file)
    return lines


def has_header(file: Path, columns: Sequence[str]) -> bool:
    """Whether a text file has a header with the first of these columns and another."""
    with open_text(file) as text:
        return (_find_header(list(islice(text, HEAD_LINES)), columns) or (0,))[0] > 1


@contextmanager
def open_text(file: Path) -> Iterator[TextIO]:
    """Open a user's UTF-8 file, with or without a byte-order mark."""
    if file.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise DazooError(f"{file} is a workbook. Save its sheet as 'CSV UTF-8', and give that file.")
    if not file.is_file():
        raise DazooError(f"There is no file {file}. Check the path.")
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            yield text
    except UnicodeDecodeError:
        raise DazooError(f"{file} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet).") from None


def _in_order(numbers: Sequence[str], names: Sequence[str], file: Path) -> list[str]:
    by_number = {int(number): name for number, name in zip(numbers, names, strict=True) if number.isdecimal()}
    if sorted(by_number) not in (list(range(len(names))), list(range(1, len(names) + 1))):
        raise DazooError(f"The numbers in {file} do not count up from 0 or 1: {listing(numbers)}. Correct them.")
    return [by_number[number] for number in sorted(by_number)]


def _headed(keys: Sequence[str], column: str) -> list[int]:
    """The places of the headers that could be a column's."""
    for group in (name_key(column), *_HEADERS.get(column, ())):
        if places := [at for at, key in enumerate(keys) if key in group.split()]:
            return places
    return []


def _find_header(lines: Sequence[str], wanted: Sequence[str]) -> tuple[int, int, str] | None:
    """Of the first line that heads the most wanted columns: how many it heads, the lines above, and its separator."""
    found = []
    for above, line in enumerate(lines):
        for separator in _SEPARATORS:
            keys = [name_key(cell.strip().strip('"')) for cell in line.split(separator)]
            if _headed(keys, wanted[0]):
                found.append((sum(bool(_headed(keys, column)) for column in wanted), -above, len(keys), separator))
    if not found:
        return None
    known, below, _, separator = max(found, key=itemgetter(0, 1, 2))
    return known, -below, separator


def _places(header: Sequence[str], wanted: Sequence[str], file: Path) -> dict[str, int]:
    keys, found = [name_key(cell) for cell in header], {}
    for column in wanted:
        if len(places := _headed(keys, column)) > 1:
            choices = listing(repr(header[at]) for at in places)
            raise DazooError(f"In {file}, each of {choices} could be the {column}. Name just one column `{column}`.")
        if places:
            found[column] = places[0]
    return found


def _table(file: Path, header: Sequence[str], rows: _Rows, required: Sequence[str], wanted: Sequence[str]) -> Table:
    places, width = _places(header, wanted, file), len(header)
    for column in required:
        if column not in places:
            found = listing(filter(None, header))
            raise DazooError(f"{file} has no `{column}` column, only: {found}. Add or rename one.")
    key = places[required[0]]
    pick = itemgetter(key, *places.values())  # always a tuple, which a large table holds more cheaply than a list
    lines, kept = [], []
    for line, cells in rows:
        if len(cells) != width or not cells[key].strip() or cells[0][:1] in "#`" or cells == header:
            cells = [*cells, *[""] * (width - len(cells))]
            if _is_filler(cells, header, cells[key].strip()):
                continue
            if not cells[key].strip():
                raise DazooError(f"Line {line} of {file} has no {required[0]}. Fill it in, or remove the line.")
            if "".join(cells[width:]).strip():
                raise DazooError(
                    f"Line {line} of {file} has more cells than the header. "
                    "Put quotes around a cell that holds the separator."
                )
        lines.append(line)
        kept.append(pick(cells))
    others = [cell.strip() for at, cell in enumerate(header) if cell.strip() and at not in places.values()]
    table = Table(file, {column: _column(kept, at) for at, column in enumerate(places, 1)}, lines, others)
    for column, texts in table.columns.items():
        if "\n" in "".join(texts):
            row = next(row for row, text in enumerate(texts) if "\n" in text)
            raise DazooError(f"{table.where(row)} ends a {column} of several lines. Check its quotes.")
    return table


def _column(rows: Sequence[Sequence[str]], at: int) -> list[str]:
    cells = list(map(str.strip, map(itemgetter(at), rows)))
    text = "".join(cells)
    return list(map(_text, cells)) if "'" in text or "\0" in text else cells


def _is_filler(cells: Sequence[str], header: Sequence[str], key: str) -> bool:
    """Whether a row is blank, a comment, a Markdown fence, or the header again, as where two tables were joined."""
    if "".join(cells).strip() in ("", "```") or cells == header:
        return True
    is_comment = cells[0].startswith("# ") or (cells[0].startswith("#") and cells[1:] and not any(cells[1:]))
    return bool(is_comment) and not key.lower().endswith(IMAGE_SUFFIXES)


def unquoted(text: str) -> str:
    """A typed name without the blanks or the pair of quotes around it."""
    text = text.strip()
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] in "\"'" else text


def _text(cell: str) -> str:
    cell = cell.rstrip("\0")  # fixed-width exports pad with these
    return cell[1:] if _GUARDED.match(cell) else cell


def _parquet_rows(file: Path, wanted: Sequence[str]) -> tuple[list[str], _Rows]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise DazooError(f"Reading {file} needs pyarrow. Run: pip install pyarrow") from None
    try:
        table = pyarrow.parquet.ParquetFile(file)
        names = table.schema_arrow.names
        header = [names[at] for at in _places(names, wanted, file).values()]
        columns = [column.to_pylist() for column in table.read(header).select(header).columns]
    except (pyarrow.ArrowException, OSError) as error:
        raise DazooError(f"{file} is not a Parquet file that can be read ({error}). Save it again.") from None
    texts = [[_cell(value, file) for value in column] for column in columns]
    rest = [name for name in names if name not in header]
    blank = [""] * table.metadata.num_rows
    return header + rest, enumerate(zip(*texts, *[blank] * len(rest), strict=True), 1)


def _cell(value: object, file: Path) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):  # pandas turns whole numbers into these once one is missing
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes | dict | list):
        raise DazooError(f"{file} holds {type(value).__name__} values. Give one path and one label a row, as text.")
    return "" if value is None else str(value)
