"""From what the user gives to a data set. The core reads folders, and the `readers` plugin all else."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dazoo_core.data.folders import read_domain, read_domains
from dazoo_core.data.scanning import absolute, is_image_file
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain, name_key
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.plugins.registry import registry


def load_dataset(data: Any, domains: Sequence[str] = ()) -> Dataset:
    """Read what `train` and `bench` take as `DATA`.

    Args:
        data: A folder of domains, a manifest, `NAME:FOLDER`, or a dict of each domain's name and images.
        domains: If `data` is `None`, the path of each domain.

    Example:
        >>> [domain.name for domain in load_dataset("images").domains]
        ['cartoon', 'photo', 'sketch']
    """
    if data is None:
        return _separate_paths(domains)
    if not isinstance(data, str | os.PathLike):
        return data if isinstance(data, Dataset) else extension("read_data_options")({"data": data})["data"]
    if _is_named(data := os.fspath(data)):
        name, _, folder = data.partition(":")
        return registry().find("datasets", dataset_name(name))[0].load()(absolute(folder))
    if not absolute(data).exists() and dataset_name(data) in registry().names("datasets"):
        raise DazooError(f"Say where the data is, as {data}:FOLDER.")
    if not (path := _existing(data)).is_dir():
        return Dataset(path.stem, extension("read_listing")(path))
    read = extension("read_listed_root") if has_extension("read_listed_root") else read_domains
    if not (dataset := read(path)).domains:
        raise DazooError(
            f"No domains in {path}. Expected images as {path}/DOMAIN/CLASS/IMAGE.jpg. If a table lists them, give that."
        )
    return dataset


def load_images(given: Any, labelled: bool = True, name: str | None = None) -> Dataset:
    """Like `as_domain`, but a manifest or a data set may bring several domains."""
    if isinstance(given, Dataset) or _is_named(given):
        dataset = load_dataset(given)
    elif not isinstance(given, str | os.PathLike):
        domain = given if isinstance(given, Domain) else extension("read_object")(given, name or "images", labelled)
        dataset = Dataset(domain.name, [domain])
    elif (path := _existing(given)).is_dir():
        dataset = Dataset(path.name, [read_domain(path, labelled=labelled)])
    elif is_image_file(str(path)):
        dataset = Dataset(path.name, [Domain(path.parent.name, [str(path)])])
    else:
        dataset = Dataset(path.stem, extension("read_listing")(path, path.stem, labelled))
    if empty := [domain for domain in dataset.domains if not len(domain)]:
        raise DazooError(f"There are no images in {empty[0].name!r}. Give image files, or a folder of them.")
    bare = [replace(domain, labels=None, splits=None, columns={}) for domain in dataset.domains]
    return dataset if labelled else replace(dataset, domains=bare)


def as_domain(images: Any, name: str | None = None, labelled: bool = True) -> Domain:
    """One domain from images in any form.

    Args:
        images: A folder, a list file, a manifest, one or more paths or PIL images, an array or tensor, `(X, y)`, a
            torch or Hugging Face data set, or a `Domain`.
        name: The domain's name. By default the file's or folder's, or else `images`.
        labelled: If false, labels and splits are not read, and a folder's images count at any depth.

    Example:
        >>> as_domain((np.zeros((2, 32, 32, 3), np.uint8), ["cat", "dog"])).labels
        ['cat', 'dog']
    """
    domain, *more = load_images(images, labelled, name).domains
    if more:
        raise DazooError(f"Give one domain, not several ({listing(each.name for each in (domain, *more))}).")
    return replace(domain, name=name or domain.name)


def with_data_objects(options: dict[str, Any]) -> dict[str, Any]:
    """A run's or a grid's options, with any images that they hold turned into a data set and names."""

    def is_name(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return all(isinstance(part, str | os.PathLike) and is_name(part) for part in value)
        if isinstance(value, str | os.PathLike):
            return options.get("data") is not None or not is_image_file(os.fspath(value))
        return value is None or isinstance(value, Dataset)

    is_plain = all(is_name(options.get(key)) for key in ("data", "source", "target"))
    return options if is_plain else options | extension("read_data_options")(options)


def dataset_name(given: str) -> str:
    """The installed data set that a name means, in any spelling and with or without its closing number."""
    names, key = registry().names("datasets"), name_key(given)
    stem = key.rstrip("0123456789")
    exact = [name for name in names if name_key(name) == key]
    close = [name for name in names if name_key(name).rstrip("0123456789") == stem and name.endswith(key[len(stem) :])]
    return (exact or close)[0] if len(exact or close) == 1 else given


def _is_named(data: Any) -> bool:
    """Whether `DATA` is `NAME:FOLDER`."""
    name, colon, _ = os.fspath(data).partition(":") if isinstance(data, str | os.PathLike) else ("", "", "")
    return bool(colon) and len(name) > 1 and os.sep not in name and not absolute(data).exists()


def _separate_paths(given: Sequence[str]) -> Dataset:
    if not given:
        raise DazooError("No data given. Give DATA, or paths as --source and --target.")
    paths = {text: _existing(text) for text in given}
    names = {path: path.stem if path.is_file() else path.name for path in sorted(paths.values())}
    if len(set(map(name_key, names.values()))) < len(names):
        common = os.path.commonpath([path.parent for path in names])
        names = {path: path.relative_to(common).as_posix() for path in names}
    domains = [read_domain(path, name) for path, name in names.items() if path.is_dir()]
    if files := {name: path for path, name in names.items() if not path.is_dir()}:
        domains += extension("read_listings")(files, domains)
    domains.sort(key=lambda domain: domain.name)
    return Dataset("folders", domains, aliases={text: names[path] for text, path in paths.items()})


def _existing(given: Any) -> Path:
    if not (path := absolute(given)).exists():
        raise DazooError(f"There is no folder or file {path}. Check the path.")
    return path
