"""From values in any range and number of bands to the 8-bit RGB that a backbone reads."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MAX_BANDS = 27
"""Three by three pictures of three bands. More would leave each too few of the input's pixels."""

_PIXELS = 2**14
"""How many pixels of an image its range is found from."""
_STRAY_PIXELS, _STRAY_IMAGES = 0.001, 0.01
"""The shares at either end that do not widen a range, such as hot pixels and a few faulty frames."""
_FILL_GAP = 3
"""A lone extreme value this many spans away from all others, such as -9999, stands for missing data."""
_LEAST_SHARE = 1 / 8
"""Bands share one range, which keeps their colours, unless one of them would span less than this of it."""


def apply_value_range(values: NDArray[Any], value_range: dict[str, Any] | None = None) -> Image.Image:
    """Turn an image's values into the picture that the network is shown.

    Args:
        values: `(height, width, bands)` numbers.
        value_range: One of a model's `preprocessing.ranges`. By default the image's extremes, for a thumbnail.

    Returns:
        An RGB image. Each three bands make a picture, and the pictures lie side by side. NaN is black.

    Example:
        >>> image = apply_value_range(tifffile.imread("field.tif"), load("runs/fields").preprocessing.ranges[0])
    """
    count = values.shape[2]
    if value_range is None:
        bands = list(range(1, min(count, MAX_BANDS) + 1))
        low, high = find_range([some_pixels(values)[:, : len(bands)]])
    else:
        bands, low, high = value_range["bands"], value_range["low"], value_range["high"]
        if count != value_range["stored_bands"] or values.dtype.kind != np.dtype(value_range["type"]).kind:
            usual = f"{value_range['stored_bands']} of {value_range['type']}"
            raise ValueError(f"it has {count} bands of {values.dtype.name}, where its domain has {usual}")
    planes = [_bytes(values[..., band - 1], *ends) for band, *ends in zip(bands, low, high, strict=True)]
    rows, columns = layout(len(bands))
    height, width = values.shape[:2]
    sheet = np.zeros((rows * height, columns * width, 3), np.uint8)
    for number, start in enumerate(range(0, len(planes), 3)):
        top, left, group = number // columns * height, number % columns * width, planes[start : start + 3]
        group = group * 3 if len(group) == 1 else group
        sheet[top : top + height, left : left + width, : len(group)] = np.stack(group, axis=2)
    return Image.fromarray(sheet)


def layout(bands: int) -> tuple[int, int]:
    """The rows and columns of pictures that show that many bands."""
    pictures = math.ceil(bands / 3)
    columns = math.ceil(math.sqrt(pictures))
    return math.ceil(pictures / columns), columns


def some_pixels(values: NDArray[Any]) -> NDArray[Any]:
    """`(n, bands)` values from all over an image."""
    height, width, bands = values.shape
    if height * width <= _PIXELS:
        return values.reshape(-1, bands)
    return values[np.divmod(np.random.default_rng(0).integers(height * width, size=_PIXELS), width)]


def find_range(images: Sequence[NDArray[Any]]) -> tuple[list[float], list[float]]:
    """For each band, the values that become black and white, from `some_pixels` of some images."""
    dtype, count = images[0].dtype, images[0].shape[1]
    if dtype == np.uint8:
        return [0.0] * count, [255.0] * count
    low, high = np.array([_band_range([image[:, band] for image in images]) for band in range(count)]).T
    if np.all(high - low >= _LEAST_SHARE * (high.max() - low.min())):
        low, high = np.full(count, low.min()), np.full(count, high.max())
    # A band that holds one value has no range but that of its type.
    flat, largest = low == high, np.iinfo(dtype).max if dtype.kind in "ui" else 1
    lows, highs = np.where(flat, np.minimum(low, 0), low), np.where(flat, np.maximum(high, largest), high)
    return np.asarray(lows).tolist(), np.asarray(highs).tolist()


def _band_range(images: Sequence[NDArray[Any]]) -> tuple[float, float]:
    finite = [image[np.isfinite(image)].astype(np.float64) for image in images]
    if not len(levels := np.unique(np.concatenate(finite))):
        return 0, 0
    while len(levels) > 3 and levels[1] - levels[0] > _FILL_GAP * (levels[-2] - levels[1]):
        levels = levels[1:]
    while len(levels) > 3 and levels[-1] - levels[-2] > _FILL_GAP * (levels[-2] - levels[0]):
        levels = levels[:-1]
    kept = (image[(image >= levels[0]) & (image <= levels[-1])] for image in finite)
    ends = np.array([_quantiles(image, _STRAY_PIXELS) for image in kept if len(image)])
    low, high = _quantiles(ends[:, 0], _STRAY_IMAGES)[0], _quantiles(ends[:, 1], _STRAY_IMAGES)[1]
    return (low, high) if low < high else (levels[0], levels[-1])


def _quantiles(values: NDArray[Any], share: float) -> NDArray[Any]:
    return np.quantile(values, [share, 1 - share], method="nearest")


def _bytes(plane: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    scaled = (np.clip(plane.astype(np.float64), low, high) - low) * (255 / (high - low))
    return np.nan_to_num(scaled, copy=False).round().astype(np.uint8)
