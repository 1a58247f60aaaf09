"""From what the user points at to a data set: folders, list files, a manifest or a known name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dazoo_core.data.folders import absolute, read_domain, read_domains, subfolders
from dazoo_core.data.images import IMAGE_SUFFIXES
from dazoo_core.data.lists import LIST_SUFFIXES, find_lists, name_classes, read_lists
from dazoo_core.data.manifests import PARQUET_SUFFIXES, has_header, read_manifest
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain, name_key, split_named
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *PARQUET_SUFFIXES)
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")


def load_dataset(data: str | Path | Dataset | None, domains: Sequence[str] = ()) -> Dataset:
    """The data set that `DATA` names. Without `DATA`, each of `domains` is a path."""
    if isinstance(data, Dataset):
        return data
    if data is None:
        return _separate_paths(domains)
    if _is_named(data):
        name, _, folder = str(data).partition(":")
        return registry().find("datasets", dataset_name(name))[0].load()(absolute(folder))
    path = absolute(data)
    if not path.exists() and dataset_name(str(data)) in registry().names("datasets"):
        raise DazooError(f"Say where the data is, as {data}:FOLDER.")
    if _existing(path).is_dir():
        return _read_root(path)
    if _is_manifest(path):
        return Dataset(path.stem, read_manifest(path))
    return _separate_paths([str(path)])


def load_images(given: str | Path | Dataset) -> Dataset:
    """Like `load_dataset`, but a folder is one domain, and a manifest needs only its path column."""
    if isinstance(given, Dataset) or _is_named(given):
        return load_dataset(given)
    path = _existing(absolute(given))
    if path.is_file() and _is_manifest(path):
        return Dataset(path.stem, read_manifest(path, path.stem))
    return replace(_separate_paths([str(path)]), name=path.name)


def _is_named(data: str | Path) -> bool:
    """Whether `DATA` is `NAME:FOLDER`."""
    name, colon, _ = str(data).partition(":")
    return bool(colon) and len(name) > 1 and os.sep not in name and not absolute(data).exists()


def dataset_name(given: str) -> str:
    """The installed data set that a name means, in any spelling and with or without its closing number."""
    names, key = registry().names("datasets"), name_key(given)
    stem = key.rstrip("0123456789")
    exact = [name for name in names if name_key(name) == key]
    close = [name for name in names if name_key(name).rstrip("0123456789") == stem and name.endswith(key[len(stem) :])]
    return (exact or close)[0] if len(exact or close) == 1 else given


def _read_root(root: Path) -> Dataset:
    lists = find_lists(root)
    start = os.path.join(root, "")  # noqa: PTH118
    listed, covered = [], set[str]()
    for name, files in lists.items():
        domain = read_lists(name, files)
        places = {path.rpartition(os.sep)[0] for path in domain.paths}
        inner = [Path(place.removeprefix(start)).parts for place in places]
        # A list that draws on several domains' class folders, such as a fold, is not a domain itself.
        if len({parts[0] for parts in inner if parts[1:] and not split_named(parts[0])}) < 2:
            listed.append(domain)
            covered |= {name_key(name), *(name_key(parts[0]) for parts in inner)}
    if used := [file.relative_to(root) for domain in listed for file in lists[domain.name]]:
        note(f"Taking the images from {listing(used)}.")
    others = read_domains(root, [folder for folder in subfolders(root) if name_key(folder.name) not in covered])
    if not (domains := name_classes(listed, others) + others):
        tables = [file.name for file in sorted(root.iterdir()) if file.suffix.lower() in _TABLE_SUFFIXES]
        hint = f" If {tables[0]} lists the images, give that file." if tables else ""
        raise DazooError(f"No domains in {root}. Expected images as {root}/DOMAIN/CLASS/IMAGE.jpg.{hint}")
    return Dataset(root.name, sorted(domains, key=lambda domain: domain.name))


def _separate_paths(given: Sequence[str]) -> Dataset:
    if not given:
        raise DazooError("No data given. Give DATA, or paths as --source and --target.")
    paths = {text: _existing(absolute(text)) for text in given}
    names = {path: path.stem if path.is_file() else path.name for path in sorted(paths.values())}
    if len(set(map(name_key, names.values()))) < len(names):
        common = os.path.commonpath([path.parent for path in names])
        names = {path: path.relative_to(common).as_posix() for path in names}
    listed, others = [], []
    for path, name in names.items():
        if path.is_dir():
            others.append(read_domain(path, name))
        elif _is_manifest(path):
            others.append(_one_domain(path, name))
        else:
            listed.append(read_lists(name, [path]))
    domains = sorted(name_classes(listed, others) + others, key=lambda domain: domain.name)
    return Dataset("folders", domains, aliases={text: names[path] for text, path in paths.items()})


def _one_domain(manifest: Path, name: str) -> Domain:
    domain, *more = read_manifest(manifest, name)
    if more:
        found = listing(own.name for own in (domain, *more))
        raise DazooError(f"{manifest} has several domains ({found}). Give it as DATA, and name the ones to use.")
    return replace(domain, name=name)


def _is_manifest(file: Path) -> bool:
    """Whether a file is a manifest, and not a list."""
    suffix = file.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        raise DazooError(f"{file} is a workbook. Save its sheet as 'CSV UTF-8', and give that file.")
    if suffix in IMAGE_SUFFIXES or suffix not in ("", *_TABLE_SUFFIXES, *LIST_SUFFIXES):
        raise DazooError(f"{file} is not a folder, a manifest (CSV, TSV, Parquet) or a list (TXT). Unpack an archive.")
    return suffix in _TABLE_SUFFIXES or has_header(file)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise DazooError(f"There is no folder or file {path}. Check the path.")
    return path
