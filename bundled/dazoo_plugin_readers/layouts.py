"""What the core asks when the user points at a manifest, a list, or a folder that may hold lists."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dazoo_core import Dataset, DazooError, Domain, subfolders
from dazoo_core.data import IMAGE_SUFFIXES, image_files, read_domains
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key, split_named
from dazoo_core.progress import note
from dazoo_plugin_readers.lists import LIST_SUFFIXES, find_lists, name_classes, read_lists
from dazoo_plugin_readers.manifests import COLUMNS, read_manifest
from dazoo_plugin_readers.tables import PARQUET_SUFFIXES, has_header

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods", ".numbers", *PARQUET_SUFFIXES)


def read_listing(file: Path, name: str | None = None, labelled: bool = True) -> list[Domain]:
    """The domains of a manifest or a list. With a `name`, a manifest needs only its path column."""
    if _is_manifest(file):
        return read_manifest(file, name, labelled)
    return name_classes([read_lists(name or file.stem, [file], labelled)])


def read_listings(files: Mapping[str, Path], others: Sequence[Domain]) -> list[Domain]:
    """One domain for each named file. The lists' numbers may stand for classes of the `others`."""
    tables = [_only_domain(file, name) for name, file in files.items() if _is_manifest(file)]
    listed = [read_lists(name, [file]) for name, file in files.items() if not _is_manifest(file)]
    return tables + name_classes(listed, [*others, *tables])


def read_listed_root(root: Path) -> Dataset:
    """The domains of a root's lists, and of the folders that no list points into."""
    lists, start = find_lists(root), os.path.join(root, "")  # noqa: PTH118
    listed, covered = [], set[str]()
    for name, files in lists.items():
        domain = read_lists(name, files)
        places = {path.rpartition(os.sep)[0] for path in domain.paths}
        inner = [Path(place.removeprefix(start)).parts for place in places if place.startswith(start)]
        # A list that draws on several domains' class folders, such as a fold, is not a domain itself.
        if len({parts[0] for parts in inner if parts[1:] and not split_named(parts[0])}) < 2:
            listed.append(domain)
            covered |= {name_key(name), *(name_key(parts[0]) for parts in inner)}
    if used := [file for domain in listed for file in lists[domain.name]]:
        note(f"Taking the images from {listing(file.relative_to(root) for file in used)}.")
    replaced = [folder for folder in subfolders(root) if name_key(folder.name) in covered]
    rest = read_domains(root, leave=replaced)
    unlisted = {path for folder in replaced for path in image_files(folder)} | rest.ignored.keys()
    unlisted.difference_update(map(str, used), *(domain.paths for domain in listed))
    ignored = {path: rest.ignored.get(path, "in no list") for path in sorted(unlisted)}
    domains = sorted([*name_classes(listed, rest.domains), *rest.domains], key=lambda domain: domain.name)
    return replace(rest, domains=domains, ignored=ignored)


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
