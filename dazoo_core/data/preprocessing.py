"""From a picture to the pixels that a network reads. A saved model keeps this, so that `predict` does the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dazoo_core.sizes import Size, height_width


@dataclass(frozen=True)
class Preprocessing:
    """An image is brought to `resize`. Then augmentation, or else the centre, gives an input of `crop`.

    Example:
        >>> Preprocessing(resize=256, crop=224, fit="pad").fitted(image).shape
        (256, 256, 3)
    """

    resize: Size
    crop: Size
    fit: str = "squash"
    """`squash` changes the proportions. `pad` keeps them and adds black; `crop` keeps them and cuts the excess."""
    filter: str = "bilinear"
    """One of Pillow's."""
    library: str = ""
    """`torchvision` or `transformers`, for the very pixels that it would give. JPEGs are then decoded whole."""
    bands: Sequence[int] = ()
    """The bands or pages to use, counted from 1. By default, all."""
    ranges: Sequence[dict[str, Any]] = ()
    """How a saved model's domains of deep or many-band images became RGB, its target's first."""
    precision: str = "fp32"
    run_images: int = 0
    """A saved model's `--precision` and the size of its run's target, which together decide how exactly it computes."""

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Preprocessing":
        """From what a saved model holds."""
        values = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})

    @property
    def draft(self) -> int | None:
        """The least side to decode a large JPEG to."""
        return None if self.library else max(height_width(self.resize))

    def fitted(self, image: Image.Image) -> NDArray[np.uint8]:
        """An RGB image as `(height, width, 3)` bytes of the size `resize`."""
        height, width = height_width(self.resize)
        resample = Image.Resampling[self.filter.upper()]
        if self.fit == "squash":
            return np.asarray(image.resize((width, height), resample))
        by_width = (image.width * height > image.height * width) == (self.fit == "pad")
        new, old = (width, image.width) if by_width else (height, image.height)
        image = image.resize((max(image.width * new // old, 1), max(image.height * new // old, 1)), resample)
        crop_height, crop_width = height_width(self.crop)
        whole = math.floor if self.library == "transformers" else round
        left = whole((image.width - crop_width) / 2) - (width - crop_width) // 2
        top = whole((image.height - crop_height) / 2) - (height - crop_height) // 2
        return np.asarray(image.crop((left, top, left + width, top + height)))  # black, where the box overhangs
