"""The domains of a manifest, of a list, and of a folder that may hold lists."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dazoo_core import Dataset, DazooError, Domain
from dazoo_core.data import IMAGE_SUFFIXES, read_domains
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key, split_named
from dazoo_core.progress import note
from dazoo_plugin_readers.folders import image_files, subfolders
from dazoo_plugin_readers.labels import check_labels
from dazoo_plugin_readers.lists import LIST_SUFFIXES, find_lists, join_splits, name_classes, read_list
from dazoo_plugin_readers.manifests import COLUMNS, read_manifest
from dazoo_plugin_readers.tables import PARQUET_SUFFIXES, has_header

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods", ".numbers", *PARQUET_SUFFIXES)


def read_listing(file: Path, name: str | None = None, labelled: bool = True) -> list[Domain]:
    """The domains of a manifest or a list. With a `name`, a manifest needs only its path column."""
    if _is_manifest(file):
        return read_manifest(file, name, labelled)
    return name_classes([read_list(name or file.stem, file, labelled)])


def read_listings(files: Mapping[str, Path], others: Sequence[Domain]) -> list[Domain]:
    """One domain for each named file. The lists' numbers may stand for classes of the `others`."""
    tables = [_only_domain(file, name) for name, file in files.items() if _is_manifest(file)]
    listed = [read_list(name, file) for name, file in files.items() if not _is_manifest(file)]
    return tables + name_classes(listed, [*others, *tables])


def read_listed_root(root: Path) -> Dataset:
    """The domains of a root's lists, and of the folders that no list points into."""
    start = os.path.join(root, "")  # noqa: PTH118
    used, covered, folders = dict[Path, Domain](), set[str](), set[Path]()
    for name, files in (lists := find_lists(root)).items():
        parts = {file: read_list(name, file) for file in files}
        places = {path.rpartition(os.sep)[0] for part in parts.values() for path in part.paths}
        inner = [Path(place.removeprefix(start)).parts for place in places if place.startswith(start)]
        # A list that draws on several domains' class folders, such as a fold, is not a domain itself.
        if len({levels[0] for levels in inner if levels[1:] and not split_named(levels[0])}) < 2:
            used |= parts
            folders |= {root.joinpath(*levels[:depth]) for levels in inner for depth in range(1, len(levels) + 1)}
            covered |= {name_key(name), *(name_key(levels[0]) for levels in inner)}
    if used:
        note(f"Taking the images from {listing(file.relative_to(root) for file in used)}.")
    replaced = [folder for folder in subfolders(root) if name_key(folder.name) in covered]
    rest = read_domains(root, leave=replaced)
    for domain in rest.domains:
        check_labels(domain.labels or (), repr(domain.name))
    named = dict(zip(used, name_classes(list(used.values()), rest.domains), strict=True))
    listed = [join_splits({file: named[file] for file in files}) for files in lists.values() if files[0] in named]
    paths = set().union(*(domain.paths for domain in listed))
    unlisted = rest.ignored.keys() - map(str, used)
    if not _hold_only(replaced, folders, paths):
        unlisted |= {path for folder in replaced for path in image_files(folder)}
    unlisted -= paths
    ignored = {path: rest.ignored.get(path, "images that are in no list") for path in sorted(unlisted)}
    return replace(rest, domains=sorted([*listed, *rest.domains], key=lambda domain: domain.name), ignored=ignored)


def _hold_only(tops: Sequence[Path], folders: set[Path], paths: set[str]) -> bool:
    """Whether `tops` hold nothing but these folders and files. Counting takes a quarter of the time of a scan."""
    if not (folders.issuperset(tops) and all(map(Path.is_dir, folders))):
        return False
    return sum(len(os.listdir(folder)) for folder in folders) == len(paths) + len(folders) - len(tops)  # noqa: PTH208


def _only_domain(manifest: Path, name: str) -> Domain:
    domain, *more = read_manifest(manifest, name)
    if more:
        found = listing(each.name for each in (domain, *more))
        raise DazooError(f"{manifest} has several domains ({found}). Give it as DATA, and name the ones to use.")
    return replace(domain, name=name)


def _is_manifest(file: Path) -> bool:
    """Whether a file is a manifest, and not a list."""
    suffix = file.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix not in ("", *_TABLE_SUFFIXES, *LIST_SUFFIXES):
        raise DazooError(f"{file} is not a folder, a manifest (CSV, TSV, Parquet) or a list (TXT). Unpack an archive.")
    return suffix in _TABLE_SUFFIXES or has_header(file, COLUMNS)
