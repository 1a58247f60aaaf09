"""Domains from what a Python program holds: images, arrays, `(X, y)`, and torch and Hugging Face data sets."""

import functools
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset

from dazoo_core import Dataset, DazooError, Domain, load_dataset
from dazoo_core.data import Picture, absolute
from dazoo_core.progress import progress_bar
from dazoo_plugin_readers.given import as_domain
from dazoo_plugin_readers.items import LABEL_KEYS, is_item, is_label, is_path, to_image, unpack
from dazoo_plugin_readers.labels import check_labels, check_spellings
from dazoo_plugin_readers.numbering import ClassTable, class_name, class_table, shared_table

MAX_STREAMED_BYTES = 2 * 10**9
# So many items are read twice, which a random flip passes once in 65,000 times.
_REPEATS = 16
# Data sets often read from one file handle, and several may share it.
_ONE_AT_A_TIME = threading.RLock()


def from_torch(domains: Mapping[str, Any], classes: Sequence[str] | None = None, name: str = "torch") -> Dataset:
    """A data set from images that a program holds.

    Args:
        domains: Each domain's name and images, as anything that `as_domain` takes. An item of a torch
            or Hugging Face data set is an image, `(image, label, ...)` or a dict of both. A label is a name or a
            number; `None` and negative numbers mean unlabelled.
        classes: The names of the label numbers, for the domains that do not name them themselves.
        name: The data set's name in results.

    Returns:
        What `train`, `bench`, `predict` and `evaluate` take as their data.

    Example:
        >>> data = from_torch({"lab": (X, y), "field": X_field}, classes=["healthy", "sick"])
    """
    tables = {domain: class_table(data, domain, classes) for domain, data in domains.items()}
    shared = dict(enumerate(classes)) if classes else shared_table(tables)
    return Dataset(name, [_domain(data, domain, tables[domain] or shared) for domain, data in domains.items()])


def read_objects(data: Any, name: str, labelled: bool = True) -> Dataset:
    """One domain, or one for each entry of a dict. Labels are not looked at unless they are `labelled`."""
    domains = data if isinstance(data, Mapping) else {name: data}
    if labelled:
        return from_torch(domains, name=name)
    return Dataset(name, [_domain(images, domain, {}, labelled=False) for domain, images in domains.items()])


def read_data_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The `data`, `source` and `target` that a config takes, for options that hold images themselves."""
    if all(_is_name(options.get(key), options.get("data") is not None) for key in ("data", "source", "target")):
        return {}
    data, roles = (
        options.get("data"),
        {role: _parts(options[role]) for role in ("source", "target") if options.get(role) is not None},
    )
    if data is not None:
        if not isinstance(data, Mapping) or not all(is_path(part) for parts in roles.values() for part in parts):
            raise DazooError(
                "Give images as source and target without data, or as data={'NAME': images, ...} with names."
            )
        return {"data": from_torch(data)}
    names: dict[str, list[str]] = {role: [] for role in roles}
    objects, paths = {}, []
    for role, parts in roles.items():
        for number, part in enumerate(parts, 1):
            if is_path(part) and not is_item(part):
                paths.append(name := os.fspath(part))
            else:
                objects[name := f"{role}-{number}" if parts[1:] else role] = part
            names[role].append(name)
    on_disk = load_dataset(None, paths) if paths else Dataset("torch", [])
    if taken := objects.keys() & {domain.name for domain in on_disk.domains}:
        raise DazooError(f"Two domains would be named {taken.pop()!r}. Name them with data={{'NAME': images, ...}}.")
    return {"data": replace(on_disk, domains=[*on_disk.domains, *from_torch(objects).domains]), **names}


def _is_name(value: Any, has_data: bool) -> bool:
    """Whether a config takes it as it is."""
    if isinstance(value, list | tuple):
        return all(is_path(part) and _is_name(part, has_data) for part in value)
    if is_path(value):
        return has_data or not is_item(value)
    return value is None or isinstance(value, Dataset)


def _parts(given: Any) -> Sequence[Any]:
    """A source or target as one object for each of its domains."""
    is_list = isinstance(given, list | tuple) and not _is_pair(given)
    return given if is_list and not (given and is_item(given[0])) else [given]


def _is_pair(data: Any) -> bool:
    """Whether it is `(X, y)`, and not two images or two domains."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    images, labels = data
    if is_path(images) or isinstance(images, Image.Image) or is_path(labels):
        return False
    if isinstance(labels, list | tuple | range):
        return all(map(is_label, labels[:1]))
    if getattr(labels, "ndim", None) == 2:  # a column of labels, or one-hot rows
        return getattr(images, "ndim", 4) > 2 and len(labels) == len(images)
    return getattr(labels, "ndim", None) == 1


def _domain(data: Any, name: str, classes: ClassTable, labelled: bool = True) -> Domain:
    if is_path(data) or isinstance(data, Domain | Dataset):
        return as_domain(data, name, labelled)
    items, given = _items(data, name)
    if not len(items):
        raise DazooError(f"{name!r} has no images. Give at least one.")
    read = functools.partial(_read, name, items)
    files = [str(absolute(item)) for item in items] if isinstance(items, list) and all(map(is_path, items)) else None
    for at in range(0 if files else min(len(items), _REPEATS)):
        if not np.array_equal(np.asarray(read(at)), np.asarray(read(at)), equal_nan=True):
            raise DazooError(
                f"{name!r} gives another image each time that item {at} is read. "
                "Remove its random transforms: dazoo augments by itself (see the augment option)."
            )
    labels = None
    if labelled:
        raw = _labels(items, name) if given is None else given
        labels = [class_name(label, classes, f"{name}/{at}") for at, label in enumerate(raw)]
        if not classes:
            check_labels(labels, repr(name))
            check_spellings("labels", labels, repr(name))
    return Domain(name, files or [f"{name}/{at}" for at in range(len(items))], labels, reader=None if files else read)


def _items(data: Any, name: str) -> tuple[Any, Sequence[Any] | None]:
    """Something to index for images, and their labels if those are known without reading the images."""
    if _is_pair(data):
        images, labels = data
        images, labels = images if _is_array(images) else _items(images, name)[0], list(labels)
        if len(images) != len(labels):
            raise DazooError(f"{name!r} has {len(images):,} images but {len(labels):,} labels. Give one label each.")
        return images, labels
    if isinstance(data, Image.Image) or (_is_array(data) and _is_one_image(data, name)):
        return [data], None
    if _is_plain_image_folder(data):
        return [path for path, _ in data.samples], [label for _, label in data.samples]
    if isinstance(data, DataLoader | Mapping | bytes) or hasattr(data, "iterrows"):
        raise DazooError(
            f"{name!r} is a {type(data).__name__}. Give one domain's images: a DataLoader's dataset, one entry of a "
            "dict, or a table's columns as (paths, labels)."
        )
    if isinstance(data, list | tuple) or hasattr(data, "iloc") or getattr(data, "ndim", None) == 1:
        return _unzipped(list(data))  # a pandas Series is indexed by its index, and not by place
    if isinstance(data, IterableDataset | Iterator):
        return _unzipped(_streamed(data, name))
    if not (hasattr(data, "__getitem__") and hasattr(data, "__len__")):
        raise DazooError(
            f"{name!r} is a {type(data).__name__}. Give a path, images, an array, (X, y), or a torch or Hugging Face "
            "data set."
        )
    return data, _label_column(data)


def _unzipped(items: list[Any]) -> tuple[list[Any], list[Any]]:
    """Images apart from their labels, so that those that are files are read as files, and keep their paths."""
    pairs = list(map(unpack, items))
    return [image for image, _ in pairs], [label for _, label in pairs]


def _label_column(data: Any) -> list[Any] | None:
    """A Hugging Face data set gives its labels without decoding an image, unless a transform may change them."""
    if not hasattr(data, "with_format") or data.format["type"] == "custom":
        return None
    key = next((key for key in LABEL_KEYS if key in data.column_names), None)
    return data.with_format(None).select_columns(key)[:][key] if key else [None] * len(data)


def _is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | torch.Tensor) and data.ndim > 1


def _is_one_image(array: Any, name: str) -> bool:
    """Three axes may be one colour image or several grey ones."""
    if array.ndim != 3:
        return bool(array.ndim == 2)
    if array.shape[2] in (1, 3, 4) or (isinstance(array, torch.Tensor) and len(array) == 3):
        return True
    if len(array) in (3, 4):
        raise DazooError(
            f"{name!r} has the shape {tuple(array.shape)}, which may be one image or {len(array)} grey ones. "
            "Give [image] or list(images)."
        )
    return False


def _is_plain_image_folder(data: Any) -> bool:
    """Such a data set is read as files, which is faster and remembered."""
    if (type(data).__module__, type(data).__name__) != ("torchvision.datasets.folder", "ImageFolder"):
        return False
    is_default = getattr(data.loader, "__name__", "") == "default_loader"
    return is_default and data.transform is None and data.target_transform is None


def _streamed(data: Any, name: str) -> list[tuple[Any, Any]]:
    items, held = [], 0
    for at, (image, label) in enumerate(map(unpack, data)):
        items.append((picture := image if is_path(image) else to_image(image, f"{name}/{at}"), label))
        if (held := held + 1000 + np.asarray(picture).nbytes) > MAX_STREAMED_BYTES:
            raise DazooError(
                f"{name!r} is an IterableDataset of over {MAX_STREAMED_BYTES / 1e9:g} GB, too much to hold in memory. "
                "Give a Dataset with __len__ and __getitem__."
            )
    return items


def _labels(items: Any, name: str) -> Iterator[Any]:
    with progress_bar(f"Reading {name}", len(items)) as advance:
        for at in range(len(items)):
            yield unpack(items[at])[1]
            advance(1)


def _read(name: str, items: Any, at: int) -> Picture:
    with _ONE_AT_A_TIME:  # also while decoding, since Pillow reads its file late
        return to_image(unpack(items[at])[0], f"{name}/{at}")
