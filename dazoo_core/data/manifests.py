"""Manifests: tables with the columns path, label, domain and split, as a spreadsheet or pandas saves them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from dazoo_core.data.images import IMAGE_SUFFIXES
from dazoo_core.data.listed import locate, open_text
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Domain, Split, name_key, split_named

PARQUET_SUFFIXES = (".parquet", ".pq")
_SEPARATORS = ",;\t|"
_HEAD_LINES = 50
_HEADERS = {
    "path": ("path", "paths", "filepath", "imagepath", "imgpath", "file", "filename", "image", "img"),
    "label": ("label", "labels", "class", "classname", "category"),
    "domain": ("domain", "domains"),
    "split": ("split", "set", "subset", "partition"),
}
# The apostrophe that keeps a cell from running as a formula, as in dazoo's own tables.
_GUARDED = re.compile(r"'(?=[=+@-])")

Rows = Iterable[tuple[int, Sequence[str]]]
"""Each row's line number and cells."""


@dataclass
class _Part:
    name: str
    paths: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    first_without_split: int = 0


def read_manifest(file: Path, name: str | None = None) -> list[Domain]:
    """A manifest's domains. Without a domain column, it is one domain, if that is given a `name`."""
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return _domains(file, name, *_parquet_rows(file))
    with open_text(file) as text:
        line, separator = _find_header(list(islice(text, _HEAD_LINES)), file)
        text.seek(0)
        table = csv.reader(
            islice(text, line, None), delimiter=separator, skipinitialspace=separator != "\t", strict=True
        )
        try:
            return _domains(file, name, next(table), ((line + table.line_num, row) for row in table))
        except csv.Error as error:
            raise DazooError(
                f"Line {line + table.line_num} of {file} cannot be read ({error}). Check its quotes."
            ) from None


def has_header(file: Path) -> bool:
    """Whether a text file starts as a manifest does, with a path column and another one that we know."""
    with open_text(file) as text:
        return max(_header_scores(list(islice(text, _HEAD_LINES))), default=(0,))[0] > 1


def _header_scores(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """For each line and separator that give a path column: how many columns we know, and minus the line."""
    for at, line in enumerate(lines):
        for separator in _SEPARATORS:
            keys = {name_key(cell.strip().strip('"')) for cell in line.split(separator)}
            if keys.intersection(_HEADERS["path"]):
                yield sum(bool(keys.intersection(names)) for names in _HEADERS.values()), -at, separator


def _find_header(lines: list[str], file: Path) -> tuple[int, str]:
    best = max(_header_scores(lines), key=lambda found: (*found[:2], lines[-found[1]].count(found[2])), default=None)
    if best is None:
        first = next((line.strip()[:80] for line in lines if line.strip()), "")
        raise DazooError(
            f"{file} has no header with a `path` column (it starts {first!r}). "
            "Name the columns path, label, domain and, if you like, split."
        )
    return -best[1], best[2]


def _columns(header: Sequence[str], file: Path) -> dict[str, int]:
    keys = [name_key(cell) for cell in header]
    found = {}
    for role, names in _HEADERS.items():
        matches = [at for at, key in enumerate(keys) if key == role] or [at for at, k in enumerate(keys) if k in names]
        if len(matches) > 1:
            choices = listing(repr(header[at]) for at in matches)
            raise DazooError(f"In {file}, each of {choices} could be the {role}. Name just one column `{role}`.")
        if matches:
            found[role] = matches[0]
    return found


def _domains(file: Path, name: str | None, header: Sequence[str], rows: Rows) -> list[Domain]:
    columns = _columns(header, file)
    for role in ("path",) if name else ("path", "domain", "label"):
        if role not in columns:
            raise DazooError(
                f"{file} has no `{role}` column, only: {listing(filter(None, header))}. Add or rename one. "
                "A table of one domain can be given as --source or --target."
            )
    width = len(header)
    at_path, at_label, at_domain, at_split = (columns.get(role, width) for role in _HEADERS)
    padding = [""] * (width + 1)
    parts: dict[str, _Part] = {}
    part_of: dict[str, _Part] = {}
    label_of: dict[str, str | None] = {}
    split_of: dict[str, Split | None] = {}
    for line, cells in rows:
        row = [*cells, *padding[len(cells) :]]
        path, label, domain, split = row[at_path].strip(), row[at_label], row[at_domain].strip(), row[at_split].strip()
        if path[:1] in "#" or len(cells) > width or "\n" in path + label or cells == header:
            if _is_filler(cells, header, path):
                continue
            _check_row(path, label, row[width:], f"Line {line} of {file}")
        if domain not in part_of:
            if not domain and "domain" in columns:
                raise DazooError(f"Line {line} of {file} has no domain ({path!r}). Fill it in, or remove the line.")
            part_of[domain] = parts.setdefault(name_key(domain), _Part(_text(domain) or name or ""))
        if label not in label_of:
            label_of[label] = _text(label) or None
        if split not in split_of:
            split_of[split] = split_named(split)
            if split and not split_of[split]:
                raise DazooError(f"Line {line} of {file} has the split {split!r}. Write train, val or test.")
        part = part_of[domain]
        part.paths.append(path if path[0] != "'" else _text(path))
        part.labels.append(label_of[label])
        if own := split_of[split]:
            part.splits.append(own)
        else:
            part.first_without_split = part.first_without_split or line
    if not parts:
        raise DazooError(f"{file} has a header but no images. Add one row for each image.")
    _check_spellings("domains", part_of, file)
    _check_spellings("labels", label_of, file)
    return [_finished(parts[key], file) for key in sorted(parts)]


def _is_filler(cells: Sequence[str], header: Sequence[str], path: str) -> bool:
    """Whether a row is blank, a comment, or the header again, as where two tables were joined."""
    if not "".join(cells).strip() or cells == header:
        return True
    return cells[0].startswith("#") and not path.lower().endswith(IMAGE_SUFFIXES)


def _check_row(path: str, label: str, surplus: Sequence[str], where: str) -> None:
    if not path:
        raise DazooError(f"{where} has no path. Fill it in, or remove the line.")
    if "\n" in path + label.strip():
        raise DazooError(f"{where} ends a path or label of several lines. Check its quotes.")
    if "".join(surplus).strip():
        raise DazooError(f"{where} has more cells than the header. Put quotes around a cell that holds the separator.")


def _check_spellings(kind: str, names: Iterable[str], file: Path) -> None:
    spelled = {name_key(name): name for name in names}
    for key, name in spelled.items():
        if key.endswith(".") and (other := spelled.get(key.rstrip("."))):
            raise DazooError(f"{file} has the {kind} {other!r} and {name!r}. Spell them alike if they are one.")


def _finished(part: _Part, file: Path) -> Domain:
    if part.splits and part.first_without_split:
        raise DazooError(
            f"Line {part.first_without_split} of {file} has no split, but other rows of {part.name!r} have one. "
            "Write train, val or test."
        )
    return Domain(part.name, locate(part.paths, file, [part.name, file.stem]), part.labels, part.splits or None)


def _text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if _GUARDED.match(cell) else cell


def _parquet_rows(file: Path) -> tuple[list[str], Rows]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise DazooError(f"Reading {file} needs pyarrow. Run: pip install pyarrow") from None
    try:
        table = pyarrow.parquet.ParquetFile(file)
        names = table.schema_arrow.names
        header = [names[at] for at in _columns(names, file).values()]
        columns = [column.to_pylist() for column in table.read(header).select(header).columns]
    except (pyarrow.ArrowException, OSError) as error:
        raise DazooError(f"{file} is not a Parquet file that can be read ({error}). Save it again.") from None
    rest = [name for name in names if name not in header]
    return header + rest, enumerate(zip(*([_cell(value, file) for value in own] for own in columns), strict=True), 1)


def _cell(value: object, file: Path) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):  # pandas turns whole numbers into these once one is missing
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes | dict | list):
        raise DazooError(f"{file} holds {type(value).__name__} values. Give one path and one label a row, as text.")
    return "" if value is None else str(value)
