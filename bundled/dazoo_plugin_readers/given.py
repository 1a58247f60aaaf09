"""From whatever the user gives, a path, a benchmark's name or a Python object, to a data set."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dazoo_core import Dataset, DazooError, Domain
from dazoo_core.data import absolute, is_image_file
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key
from dazoo_core.plugins.registry import registry
from dazoo_plugin_readers.folders import read_domain
from dazoo_plugin_readers.labels import check_labels
from dazoo_plugin_readers.layouts import read_listed_root, read_listing, read_listings


def read_data(data: Any, domains: Sequence[str] = ()) -> Dataset:
    """What `dazoo_core.load_dataset` returns."""
    if isinstance(data, Dataset):
        return data
    if data is None:
        return _separate_paths(domains)
    if not isinstance(data, str | os.PathLike):
        from dazoo_plugin_readers.objects import read_data_options  # here, since it imports torch

        return read_data_options({"data": data})["data"]
    if _is_named(data := os.fspath(data)):
        name, _, folder = data.partition(":")
        return registry().find("datasets", dataset_name(name))[0].load()(absolute(folder))
    if not absolute(data).exists() and dataset_name(data) in registry().names("datasets"):
        raise DazooError(f"Say where the data is, as {data}:FOLDER.")
    if not (path := _existing(data)).is_dir():
        return Dataset(path.stem, read_listing(path))
    if not (dataset := read_listed_root(path)).domains:
        raise DazooError(
            f"No domains in {path}. Expected images as {path}/DOMAIN/CLASS/IMAGE.jpg. If a table lists them, give that."
        )
    return dataset


def as_domain(images: Any, name: str | None = None, labelled: bool = True) -> Domain:
    """One domain from images in any form. Every function that takes images takes these forms.

    Args:
        images: A folder, a list file, a manifest, one or more paths or PIL images, an array or tensor, `(X, y)`, a
            torch or Hugging Face data set, or a `Domain`.
        name: The domain's name. By default the file's or folder's, or else `images`.
        labelled: If false, labels and splits are not read, and a folder's images count at any depth.

    Example:
        >>> as_domain((np.zeros((2, 32, 32, 3), np.uint8), ["cat", "dog"])).labels
        ['cat', 'dog']
    """
    domain, *more = read_images(images, labelled, name).domains
    if more:
        raise DazooError(f"Give one domain, not several ({listing(each.name for each in (domain, *more))}).")
    return replace(domain, name=name or domain.name)


def read_images(given: Any, labelled: bool = True, name: str | None = None) -> Dataset:
    """Like `as_domain`, but a manifest, a benchmark or a dict may bring several domains."""
    if isinstance(given, Dataset) or _is_named(given):
        dataset = read_data(given)
    elif isinstance(given, Domain):
        dataset = Dataset(given.name, [given])
    elif not isinstance(given, str | os.PathLike):
        from dazoo_plugin_readers.objects import read_objects  # here, since it imports torch

        dataset = read_objects(given, name or "images", labelled)
    elif (path := _existing(given)).is_dir():
        dataset = Dataset(path.name, [_folder(path, path.name) if labelled else read_domain(path, labelled=False)])
    elif is_image_file(str(path)):
        dataset = Dataset(path.name, [Domain(path.parent.name, [str(path)])])
    else:
        dataset = Dataset(path.stem, read_listing(path, path.stem, labelled))
    if empty := [domain for domain in dataset.domains if not len(domain)]:
        raise DazooError(f"There are no images in {empty[0].name!r}. Give image files, or a folder of them.")
    bare = [replace(domain, labels=None, splits=None, columns={}) for domain in dataset.domains]
    return dataset if labelled else replace(dataset, domains=bare)


def read_unlabelled(images: Any) -> list[Domain]:
    """The domains of some images, or of a list of folders, tables and files. A folder's files make one domain."""
    is_list = isinstance(images, list | tuple)
    if not (is_list and all(isinstance(part, str | os.PathLike | Dataset | Domain) for part in images)):
        return list(read_images(images, labelled=False).domains)
    if not images:
        raise DazooError("No images given. Give image files, or a folder of them.")
    domains: list[Domain] = []
    for folder, parts in itertools.groupby(images, _folder_of_image):
        if folder:
            domains.append(Domain(folder.name, [str(absolute(part)) for part in parts]))
        else:
            domains += [domain for part in parts for domain in read_images(part, labelled=False).domains]
    return domains


def dataset_name(given: str) -> str:
    """The installed data set that a name means, in any spelling and with or without its closing number."""
    names, key = registry().names("datasets"), name_key(given)
    stem = key.rstrip("0123456789")
    exact = [name for name in names if name_key(name) == key]
    close = [name for name in names if name_key(name).rstrip("0123456789") == stem and name.endswith(key[len(stem) :])]
    return (exact or close)[0] if len(exact or close) == 1 else given


def _folder_of_image(given: Any) -> Path | None:
    is_file = isinstance(given, str | os.PathLike) and absolute(given).is_file()
    return absolute(given).parent if is_file and is_image_file(str(absolute(given))) else None


def _is_named(data: Any) -> bool:
    """Whether `DATA` is `NAME:FOLDER`."""
    name, colon, _ = os.fspath(data).partition(":") if isinstance(data, str | os.PathLike) else ("", "", "")
    return bool(colon) and len(name) > 1 and os.sep not in name and not absolute(data).exists()


def _separate_paths(given: Sequence[str]) -> Dataset:
    if not given:
        raise DazooError("No data given. Give DATA, or paths as --source and --target.")
    paths = {text: _existing(text) for text in given}
    names: Mapping[Path, str] = {path: path.stem if path.is_file() else path.name for path in sorted(paths.values())}
    if len(set(map(name_key, names.values()))) < len(names):
        common = os.path.commonpath([path.parent for path in names])
        names = {path: path.relative_to(common).as_posix() for path in names}
    domains = [_folder(path, name) for path, name in names.items() if path.is_dir()]
    domains += read_listings({name: path for path, name in names.items() if not path.is_dir()}, domains)
    domains.sort(key=lambda domain: domain.name)
    return Dataset("folders", domains, aliases={text: names[path] for text, path in paths.items()})


def _folder(path: Path, name: str) -> Domain:
    domain = read_domain(path, name)
    check_labels(domain.labels or (), path)
    return domain


def _existing(given: Any) -> Path:
    if not (path := absolute(given)).exists():
        raise DazooError(f"There is no folder or file {path}. Check the path.")
    return path
