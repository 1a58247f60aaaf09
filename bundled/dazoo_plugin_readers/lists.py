"""List files: one `path label` a line."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dazoo_core import DazooError, Domain
from dazoo_core.data import IMAGE_SUFFIXES, class_names
from dazoo_core.errors import listing
from dazoo_core.interfaces import Split, match_names, means_unlabelled, name_key, split_named
from dazoo_plugin_readers.folders import subfolders
from dazoo_plugin_readers.labels import check_labels, check_spellings
from dazoo_plugin_readers.paths import LIST_FOLDERS, locate
from dazoo_plugin_readers.tables import HEAD_LINES, open_text, unquoted

LIST_SUFFIXES = (".txt", ".lst", ".list")
_IMAGE = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
_ENTRY = r"""["']?(.*\.(?:{}))["']?(?:[\s,;|]+(.*?)[\s,;|]*)?"""
_IMAGE_ENTRY = re.compile(_ENTRY.format(_IMAGE), re.IGNORECASE)
# Any other file is listed too, so that it is named if it cannot be read.
_FILE_ENTRY = re.compile(_ENTRY.format(r"[a-z]\w{1,3}"), re.IGNORECASE)
# So is a name with no suffix or an odd one, such as `cat/download 3` or `cat/1.jpg?w=800 cat`.
_ANY_ENTRY = re.compile(r"(\S+|.*[/\\].*?)[\s,;|]+(-?\d+)")
_WORD_ENTRY = re.compile(r"(.*[/\\][^\s,;|]+)(?:[\s,;|]+([^\s,;|]+))?")
_SEVERAL_NUMBERS = re.compile(r"\d+([\s,;]+\d+)+")
_NUMBER = re.compile(r"\d+(?:\.0*)?")
_NAME_AND_SPLIT = re.compile(r"(.+?)[\s_.-]+([a-z]+)(?:_kfold)?", re.IGNORECASE)

_Part = tuple[list[str], list[str | None], Split | None]
"""One list's paths and labels, and its split."""


def list_entries(file: Path, titles: list[str] | None = None) -> tuple[list[str], list[str | None]]:
    """A list's paths and labels, as written. Comments and blank lines are passed over, and `titles` gets a title."""
    paths: list[str] = []
    labels: list[str | None] = []
    shared: dict[str | None, str | None] = {"": None, "-1": None}
    with open_text(file) as text:
        for number, line in enumerate(map(str.strip, text), 1):
            path, _, label = line.rpartition(" ")
            # Nearly every line is as plain as this, which takes a third of the time that the patterns do.
            if not (label.isdecimal() and path.endswith((".jpg", ".png")) and path[0] not in "#\"'"):
                if not line.strip(",;") or (line[0] == "#" and (line[1:2] in " #" or not _IMAGE_ENTRY.fullmatch(line))):
                    continue
                if not (entry := _entry(line, is_first=not paths)):
                    if paths or number > HEAD_LINES:
                        raise DazooError(f"Line {number} of {file} is not `PATH LABEL`: {line[:80]!r}.")
                    if titles is not None:
                        titles.append(repr(line[:80]))
                    continue
                path, label = entry[1], unquoted(entry[2] or "")
                if _SEVERAL_NUMBERS.fullmatch(label):
                    raise DazooError(f"Line {number} of {file} has several labels: {line[:200]!r}. Keep just one.")
            paths.append(path)
            labels.append(shared.setdefault(label, label))
    if not paths:
        raise DazooError(f"{file} lists no images. Write one `PATH LABEL` on each line.")
    if unlabelled := {text for text in shared if text and means_unlabelled(text)}:
        labels = [None if text in unlabelled else text for text in labels]
    return paths, labels


def _entry(line: str, is_first: bool) -> re.Match[str] | None:
    if entry := _IMAGE_ENTRY.fullmatch(line):
        return entry
    if is_first and not re.search(r"[^\W\d][/\\]|[/\\][^\W\d]", line):  # a title, whose slashes are a date's
        return None
    if (entry := _ANY_ENTRY.fullmatch(line)) or is_first:
        return entry
    return _FILE_ENTRY.fullmatch(line) or _WORD_ENTRY.fullmatch(line)


def read_list(name: str, file: Path, labelled: bool = True) -> Domain:
    """The images and labels of one list, which is the domain `name` or a part of it."""
    titles: list[str] = []
    written, labels = list_entries(file, titles)
    if labelled:
        check_labels(labels, file)
        check_spellings("labels", labels, file)
    ignored = dict.fromkeys(titles, "lines above a list's first image")
    return Domain(name, locate(written, file, name), labels, ignored=ignored)


def join_splits(lists: Mapping[Path, Domain]) -> Domain:
    """One domain from its list, or from one list for each split, such as `NAME_train.txt` and `NAME_test.txt`."""
    first, *others = lists.values()
    if not others:
        return first
    classes = class_names(lists.values())
    parts = _without_repeats(
        [
            (list(part.paths), _relabelled(part, match_names(part.labels or (), classes)), list_name(file)[1])
            for file, part in lists.items()
        ]
    )
    return Domain(
        first.name,
        [path for paths, _, _ in parts for path in paths],
        [label for _, labels, _ in parts for label in labels],
        [split or "train" for paths, _, split in parts for _ in paths] if parts[1:] else None,
        ignored={line: reason for part in lists.values() for line, reason in part.ignored.items()},
    )


def list_name(file: Path) -> tuple[str, Split | None]:
    """The domain and split that a list's file name states."""
    if name_key(file.stem) == "imagelist":
        return file.parent.name, None
    part = _NAME_AND_SPLIT.fullmatch(file.stem)
    if part and (split_named(part[2]) or part[2].lower() in ("all", "list")):
        return part[1], split_named(part[2])
    return file.stem, None


def find_lists(root: Path) -> dict[str, list[Path]]:
    """The lists that define a root's domains. A stray list that is named for no folder is clutter."""
    folders = subfolders(root)
    kept = [file for folder in folders if name_key(folder.name) in LIST_FOLDERS for file in _lists_in(folder)]
    if not kept:
        loose = [file for file in _lists_in(root) if name_key(file.stem) != "imagelist"]
        names = {name_key(list_name(file)[0]) for file in loose}
        if len(names) > 1 or names & {name_key(folder.name) for folder in folders}:
            kept = loose
    kept = kept or [file for folder in folders if is_list(file := folder / "image_list.txt")]
    found: dict[str, list[Path]] = defaultdict(list)
    for file in kept:
        found[name_key(list_name(file)[0])].append(file)
    return {list_name(files[0])[0]: files for files in found.values()}


def is_list(file: Path) -> bool:
    """Whether a file's first lines mostly name images."""
    if not file.is_file():
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        lines = [line for raw in islice(text, HEAD_LINES) if (line := raw.strip().replace("\0", ""))]
    return 2 * sum(bool(_IMAGE_ENTRY.fullmatch(line.strip())) for line in lines) >= max(len(lines), 1)


def name_classes(listed: Sequence[Domain], others: Iterable[Domain] = ()) -> list[Domain]:
    """Replace lists' label numbers by the names of the class folders, since two lists may number differently.

    A list whose images lie in no class folders takes the names that the other lists give to its numbers.
    """
    tables = [_folder_names(domain) for domain in listed]
    known = {name_key(label) for domain in others for label in set(domain.labels or ()) if label}
    known |= {name_key(name) for table in tables if len(table) > 1 for name in table.values()}
    # One label in one folder may just as well be a flat folder.
    tables = [table if all(name_key(name) in known for name in table.values()) else {} for table in tables]
    offered: dict[int, dict[str, str]] = defaultdict(dict)
    for table in tables:
        for label, name in table.items():
            offered[int(float(label))][name_key(name)] = name
    return [
        replace(domain, labels=_relabelled(domain, table or _borrowed(domain, offered)))
        for domain, table in zip(listed, tables, strict=True)
    ]


def _folder_names(domain: Domain) -> dict[str, str]:
    """Each label's folder, if all labels are numbers and they and the folders pair up."""
    labels = set(domain.labels or ()) - {None}
    if not all(_NUMBER.fullmatch(str(label)) for label in labels):
        return {}
    rows = zip(domain.labels or (), domain.paths, strict=False)
    pairs = {(label, path.rpartition(os.sep)[0]) for label, path in rows if label}
    named = {(label, folder.rpartition(os.sep)[2]) for label, folder in pairs}
    return dict(named) if len(named) == len(labels) == len({name for _, name in named}) else {}


def _borrowed(domain: Domain, offered: dict[int, dict[str, str]]) -> dict[str, str]:
    numbers = {label: int(float(label)) for label in set(domain.labels or ()) if label and _NUMBER.fullmatch(label)}
    table = {}
    for label, number in sorted(numbers.items()):
        if len(names := list(offered.get(number, {}).values())) > 1:
            raise DazooError(
                f"The label {label} of {domain.name!r} is ambiguous: other lists use it for {listing(names)}. "
                "Write class names in its list, or put its images in class folders."
            )
        table[label] = names[0] if names else label
    return table


def _relabelled(domain: Domain, table: Mapping[str, str]) -> list[str | None]:
    return [label and table.get(label, label) for label in domain.labels or ()]


def _without_repeats(parts: list[_Part]) -> list[_Part]:
    """A list of the whole domain, even one named `test`, adds only the images that no split has."""
    splits = [part for part in parts if part[2] and not _holds_the_others(part, parts)]
    if not (wholes := [part for part in parts if not any(part is split for split in splits)]):
        return splits
    seen = {path for paths, _, _ in splits for path in paths}
    rest = {path: label for paths, labels, _ in wholes for path, label in zip(paths, labels, strict=True)}
    paths = [path for path in rest if path not in seen]
    return [*splits, (paths, [rest[path] for path in paths], None)]


def _holds_the_others(part: _Part, parts: list[_Part]) -> bool:
    others = [paths for paths, _, split in parts if split in ("train", "val")]
    return part[2] == "test" and bool(others) and all(map(set(part[0]).issuperset, others))


def _lists_in(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in LIST_SUFFIXES and file.name[0] != ".")
    return sorted(filter(is_list, files))
