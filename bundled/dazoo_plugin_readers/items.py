"""One item of a Python data set: its image, in whatever form, and its label."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from dazoo_core import DazooError
from dazoo_core.data import Picture, as_picture, decode, is_image_file
from dazoo_core.errors import listing

_IMAGE_KEYS = ("image", "img", "pixel_values", "x", "jpg", "png", "webp")
LABEL_KEYS = ("label", "labels", "target", "y", "cls", "class", "fine_label")
_USUAL_BANDS = (1, 3, 4)
_ROUNDING = 1e-3
"""A byte that was divided by 255 and is multiplied again is off by less than this."""
_OVERSHOOT, _NORMALISED = 0.2, 3
"""Resizing goes less far below 0 than the first. The usual means and deviations give values within the second."""


def is_path(value: Any) -> bool:
    """Whether it names a file or a folder."""
    return isinstance(value, str | os.PathLike)


def is_item(value: Any) -> bool:
    """Whether it is one image, with or without its label, and not a domain of them."""
    if isinstance(value, list | tuple):
        return len(value) > 1 and is_item(value[0]) and is_label(value[1])
    if is_path(value):
        return is_image_file(os.fspath(value))
    return isinstance(value, Image.Image | Mapping) or getattr(value, "ndim", None) in (2, 3)


def is_label(value: Any) -> bool:
    """Whether it could be a label, even one that is refused later."""
    if isinstance(value, list | tuple):
        return all(map(is_label, value))
    return not is_item(value)


def unpack(item: Any) -> tuple[Any, Any]:
    """An item's image and label."""
    if isinstance(item, Mapping):
        image, label = (next((item[key] for key in keys if key in item), None) for keys in (_IMAGE_KEYS, LABEL_KEYS))
        if image is None:
            raise DazooError(f"An item has the keys {listing(item)}. Name its image 'image' and its label 'label'.")
        return image, label
    if isinstance(item, tuple | list) and item:
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def to_image(image: Any, where: str) -> Picture:
    """From a path, a file's bytes, a PIL image, an array or a tensor: RGB, or values for the domain's range."""
    if isinstance(image, Mapping):  # Hugging Face's form of an image that it has not decoded
        image = image.get("bytes") or image.get("path")
    if is_path(image) or isinstance(image, bytes):
        return decode(image if isinstance(image, bytes) else Path(image).read_bytes())
    if isinstance(image, Image.Image):
        return as_picture(image)
    values = _bands_last(image, where)
    if values.dtype.kind == "f" and values.shape[2] in (1, 3):
        lowest, highest = values.min(), values.max()
        if values.shape[2] == 3 and -_NORMALISED <= lowest < -_OVERSHOOT and highest <= _NORMALISED:
            raise DazooError(
                f"{where} has values from {lowest:.3g} to {highest:.3g}. Give bytes or values in [0, 1], "
                "without Normalize: dazoo normalises for each backbone. Save signed measurements as TIFF files."
            )
        levels = values.astype(np.float32) * 255 if 0 <= lowest <= highest <= 1 else None
        if levels is not None and highest >= 1 / 256 and np.abs(levels - levels.round()).max() < _ROUNDING:
            values = levels.round().astype(np.uint8)  # they were bytes, as those of ToTensor are
    return as_picture(values)


def _bands_last(image: Any, where: str) -> NDArray[Any]:
    """Bands are the short axis, first or last. Where both could be, tensors have them first and arrays last."""
    is_tensor = isinstance(image, torch.Tensor)
    if is_tensor:
        image = image.detach().cpu()
    values = np.asarray(image.float() if is_tensor and image.dtype == torch.bfloat16 else image)
    if values.ndim in (2, 3) and values.size and values.dtype.kind in "uif":
        if values.ndim == 2:
            return values[..., None]
        first, middle, last = values.shape
        may_be_first, may_be_last = first in _USUAL_BANDS or first < min(middle, last), last in _USUAL_BANDS
        if may_be_first and (not may_be_last or (is_tensor and first in _USUAL_BANDS)):
            return values.transpose(1, 2, 0)
        if may_be_last or last < min(first, middle):
            return values
    raise DazooError(f"{where} has the shape {values.shape}, not an image's. Give (image, label) items.")
