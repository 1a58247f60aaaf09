"""Finding blank and noise images. A backbone gives them features like any others, so their pixels are read."""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from dazoo_core.interfaces import strided
from dazoo_plugin_adapt.inputs import Inputs

_LOOKED_AT = 150  # evenly spread images, and as many of the most unusual; decoding them takes about a second
_SIDE = 224  # large JPEGs are decoded at about the size that a backbone sees
_BLANK_DEVIATION = 0.5  # in grey levels; even a calm sea from orbit varies more
_NOISE_CORRELATION = 0.25  # of adjacent pixels: 0 in noise, and over 0.6 even in a picture of 28 px


class Faulty(NamedTuple):
    """The images that show nothing, among those that were looked at."""

    images: list[int]
    share: float
    """An estimate for the whole target."""


def faulty_images(inputs: Inputs, features: Tensor) -> Faulty:
    """Look at a sample of the target, and at the images whose features are least like the others'."""
    spread = strided(len(features), _LOOKED_AT).tolist()
    likeness = features @ F.normalize(features[spread]).mean(0) / features.norm(dim=1)
    unusual = likeness.topk(len(spread), largest=False).indices.tolist()
    found = [image for image in sorted({*spread, *unusual}) if shows_nothing(inputs.read(image, _SIDE))]
    return Faulty(found, max(len(set(found) & set(spread)) / len(spread), len(found) / len(features)))


def shows_nothing(image: Image.Image) -> bool:
    """Whether an image is of one colour, or is noise in which no pixel says anything about the next."""
    grey = np.asarray(image.convert("L"), np.float32)
    grey -= grey.mean()
    if (variance := np.square(grey).mean()) < _BLANK_DEVIATION**2:
        return max(high - low for low, high in image.getextrema()) <= 4 * _BLANK_DEVIATION  # type: ignore[misc]
    pairs = (grey[:, 1:] * grey[:, :-1], grey[1:] * grey[:-1])
    return all(part.size and abs(part.mean()) < _NOISE_CORRELATION * variance for part in pairs)
