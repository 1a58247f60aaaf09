"""From a picture to the pixels that a network reads. A saved model keeps this, so that `predict` does the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dazoo_core.plugins.extensions import extension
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
    """The `--precision` of a saved model's run."""
    saved: bool = False
    """Whether these are a saved model's steps, to which new images must be suited."""

    @property
    def draft(self) -> int | None:
        """The least side to decode a large JPEG to."""
        return None if self.library else max(height_width(self.resize))

    def fitted(self, image: Image.Image) -> NDArray[np.uint8]:
        """An RGB image as `(height, width, 3)` bytes of the size `resize`."""
        height, width = height_width(self.resize)
        if self.fit == "squash":
            return np.asarray(image.resize((width, height), Image.Resampling[self.filter.upper()]))
        return np.asarray(extension("keep_proportions")(image, self))
