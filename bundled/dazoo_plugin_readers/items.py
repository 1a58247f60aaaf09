"""One item of a Python data set: its image, in whatever form, and its label."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image

from dazoo_core import DazooError
from dazoo_core.data import is_image_file, open_image, to_rgb
from dazoo_core.errors import listing

_IMAGE_KEYS = ("image", "img", "pixel_values", "x", "jpg", "png", "webp")
LABEL_KEYS = ("label", "labels", "target", "y", "cls", "class", "fine_label")
# Resizing overshoots [0, 1] by less than this.
_ROUNDING = 1e-3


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


def to_image(image: Any, where: str) -> Image.Image:
    """An image from a path, a file's bytes, a PIL image, an array or a tensor."""
    if isinstance(image, Mapping):  # Hugging Face's form of an image that it has not decoded
        image = image.get("bytes") or image.get("path")
    if is_path(image) or isinstance(image, bytes):
        return open_image(io.BytesIO(image) if isinstance(image, bytes) else os.fspath(image))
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
