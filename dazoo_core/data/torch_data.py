"""Domains from torch `Dataset` objects."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, IterableDataset, Subset

from dazoo_core.data.folders import absolute
from dazoo_core.data.images import open_image, to_rgb
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.progress import progress_bar

MAX_STREAMED_BYTES = 2 * 10**9
_IMAGE_KEYS, _LABEL_KEYS = ("image", "img", "pixel_values", "x"), ("label", "labels", "target", "y")
_REPEATS = 16
_ROUNDING = 1e-3


def from_torch(domains: Mapping[str, Any], classes: Sequence[str] | None = None, name: str = "torch") -> Dataset:
    """A data set from a torch `Dataset` for each domain.

    An item is an image, `(image, label, ...)` or a dict of both. An image is a PIL image, a path, or an array or
    tensor of bytes or of values in [0, 1]. A label is a name, or a number that counts in the `Dataset`'s own
    `classes`, or else in these. `None` and negative numbers mean unlabelled.
    """
    tables = {table for data in domains.values() if (table := _class_table(data))}
    shared = tuple(classes or (tables.pop() if len(tables) == 1 else ()))
    return Dataset(name, [_domain(own, data, _class_table(data) or shared) for own, data in domains.items()])


def with_data_objects(options: dict[str, Any]) -> dict[str, Any]:
    """A run's or a grid's options, with torch data sets and `Path` objects turned into what a config takes."""
    options, objects, names = dict(options), dict[str, Any](), 0
    for role in ("source", "target"):
        given = options.get(role, ())
        items = given if isinstance(given, list | tuple) else [given]
        names += sum(map(_is_path, items))
        if items and all(_is_data(item) and not isinstance(item, list | tuple) for item in items):
            own = {f"{role}-{at}" if items[1:] else role: item for at, item in enumerate(items, 1)}
            objects, options[role] = objects | own, list(own)
        elif any(isinstance(item, os.PathLike) for item in items):
            options[role] = [str(item) for item in items]
    if objects and (names or options.get("data") is not None):
        raise DazooError("Give torch data sets as both source and target, or as data={'NAME': dataset, ...}.")
    if isinstance(data := objects or options.get("data"), Mapping):
        options["data"] = from_torch(data)
    return options


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_data(value: Any) -> bool:
    indexed = hasattr(value, "__getitem__") and hasattr(value, "__len__")
    return not _is_path(value) and (indexed or isinstance(value, IterableDataset))


def _class_table(data: Any) -> tuple[str, ...]:
    if (classes := getattr(data, "classes", None)) is not None:
        return tuple(map(str, classes))
    if isinstance(data, Subset):
        return _class_table(data.dataset)
    if isinstance(data, ConcatDataset):
        if len(tables := {_class_table(part) for part in data.datasets} - {()}) > 1:
            raise DazooError("The parts of a ConcatDataset number their classes differently. Make each a domain.")
        return next(iter(tables), ())
    return ()


def _domain(name: str, data: Any, classes: Sequence[str]) -> Domain:
    if not _is_data(data):
        raise DazooError(
            f"{name!r} is a {type(data).__name__}, not a torch Dataset. Give one, not a DataLoader or path."
        )
    if _is_plain_image_folder(data):
        return Domain(name, [str(absolute(path)) for path, _ in data.samples], [classes[at] for _, at in data.samples])
    if isinstance(data, IterableDataset):
        data = _streamed(name, data)
    read = functools.partial(_read, name, data)
    labels = []
    with progress_bar(f"Reading {name}", len(data)) as advance:
        for at in range(len(data)):
            image, label = _unpack(data[at])
            labels.append(_class_name(label, classes, f"{name}/{at}"))
            if at < _REPEATS and _to_image(image, f"{name}/{at}") != read(at):
                raise DazooError(
                    f"{name!r} gives another image each time that item {at} is read. "
                    "Remove its random transforms: dazoo augments by itself (see the augment option)."
                )
            advance(1)
    return Domain(name, [f"{name}/{at}" for at in range(len(data))], labels, reader=read)


def _is_plain_image_folder(data: Any) -> bool:
    """Such a data set is read as files, which is faster and remembered."""
    if (type(data).__module__, type(data).__name__) != ("torchvision.datasets.folder", "ImageFolder"):
        return False
    return data.transform is None and data.target_transform is None and data.loader.__name__ == "default_loader"


def _streamed(name: str, data: Any) -> list[tuple[Image.Image, Any]]:
    items, held = [], 0
    for at, (image, label) in enumerate(map(_unpack, data)):
        items.append((picture := _to_image(image, f"{name}/{at}"), label))
        if (held := held + 1000 + 4 * picture.width * picture.height) > MAX_STREAMED_BYTES:
            raise DazooError(
                f"{name!r} is an IterableDataset of over {MAX_STREAMED_BYTES / 1e9:g} GB, too much to hold in memory. "
                "Give a Dataset with __len__ and __getitem__."
            )
    return items


def _read(name: str, data: Any, at: int) -> Image.Image:
    return _to_image(_unpack(data[at])[0], f"{name}/{at}")


def _unpack(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        image, label = (next((item[key] for key in keys if key in item), None) for keys in (_IMAGE_KEYS, _LABEL_KEYS))
        if image is None:
            raise DazooError(f"An item has the keys {listing(item)}. Name its image 'image' and its label 'label'.")
        return image, label
    if isinstance(item, tuple | list):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def _class_name(label: Any, classes: Sequence[str], where: str) -> str | None:
    if label is None or isinstance(label, str):
        return label or None
    values = np.asarray(label.cpu() if isinstance(label, torch.Tensor) else label).ravel()
    if len(values) != 1 or values.dtype.kind not in "biuf" or not float(values[0]).is_integer():
        raise DazooError(f"The label of {where} is {label!r}. Give one class number or name for each image.")
    if (number := int(values[0])) >= len(classes) > 0:
        raise DazooError(f"The label of {where} is {number}, but there are only {len(classes)} class names.")
    return None if number < 0 else classes[number] if classes else str(number)


def _to_image(image: Any, where: str) -> Image.Image:
    if _is_path(image):
        return open_image(os.fspath(image))
    if isinstance(image, Image.Image):
        return to_rgb(image)
    tensor = isinstance(image, torch.Tensor)
    if tensor:
        image = image.detach().cpu()
    pixels = np.asarray(image.float() if tensor and image.is_floating_point() else image)
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and (tensor or pixels.shape[2] not in (1, 3, 4)):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or pixels.dtype.kind not in "uif":
        raise DazooError(f"{where} has the shape {pixels.shape}, not an image's. Give (image, label) items.")
    if pixels.dtype not in (np.uint8, np.uint16):
        top = 1 if pixels.dtype.kind == "f" else 255
        if not -_ROUNDING <= pixels.min() <= pixels.max() <= top + _ROUNDING:
            raise DazooError(
                f"{where} has values from {pixels.min():.3g} to {pixels.max():.3g}. Give bytes or values in [0, 1], "
                "without Normalize: dazoo normalises for each backbone."
            )
        pixels = (pixels.clip(0, top) * (255 / top)).round().astype(np.uint8)
    if pixels.dtype == np.uint16:
        pixels = (pixels / 257).round().astype(np.uint8)
    return to_rgb(Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)))
