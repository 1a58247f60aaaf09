"""Decoding ordinary image files. The extension `read_special_image` reads deep, many-band and HEIC files."""

import functools
import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.plugins.registry import registry

IMAGE_SUFFIXES: tuple[str, ...] = (".jpg", ".jpeg", ".jfif", ".jpe", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
IMAGE_SUFFIXES += (".ppm", ".pgm", ".avif", ".jp2", ".heic", ".heif", ".jxl")
"""Those that no reader knows are named, not passed over."""
MAX_PIXELS = 89_000_000
"""Just under the size at which Pillow suspects a decompression bomb."""
MAX_PHOTO_PIXELS = 250_000_000
"""A JPEG decodes at an eighth of its size, so it may be as large as a phone's largest, of 200 megapixels."""
DECODER_VERSION = 2
"""Part of every cache key. Raise it when the pixels that a file decodes to change."""

_JPEG_START = b"\xff\xd8\xff"
_TIFF_BITS, _TIFF_BANDS = 258, 277

Picture = Image.Image | NDArray[Any]
"""An RGB image, or `(height, width, bands)` values that become one by their domain's range."""


def decode(content: bytes, side: int | None = None) -> Picture:
    """The picture in a file's bytes. A JPEG that lacks its end gets `cut_off` in its `info`."""
    if content.startswith(_JPEG_START):
        return as_picture(_decode_jpeg(content, side))
    if (special := _special_reader(registry())) and (picture := special(content)) is not None:
        return as_picture(picture)
    with Image.open(io.BytesIO(content)) as image:
        if image.format == "EPS":  # Pillow would hand it to Ghostscript
            raise ValueError("PostScript, not an image")
        if not special and _holds_more_than_rgb(image):
            raise ValueError("it has over 8 bits, or several bands or pages, which the plugin `imaging` reads")
        return as_picture(_loaded(image, MAX_PIXELS))


def as_picture(image: Picture) -> Picture:
    """Only bytes in one or three bands are colours already. Transparency is laid on white."""
    if isinstance(image, Image.Image) and image.mode[0] not in "IF":
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")
    values = np.atleast_3d(np.asarray(image))
    if values.dtype == np.uint8 and values.shape[2] in (1, 3):
        return Image.fromarray(values.repeat(3 // values.shape[2], axis=2))
    return values


def to_rgb(image: Picture, value_range: dict[str, Any] | None = None) -> Image.Image:
    """Any picture as 8-bit RGB, by its domain's range of values or else by its extremes."""
    picture = as_picture(image)
    return picture if isinstance(picture, Image.Image) else extension("apply_value_range")(picture, value_range)


@functools.lru_cache(1)
def _special_reader(_plugins: object) -> Any:
    """Looking it up for each file would take a third as long as a small file's decoding."""
    return optional_extension("read_special_image")


def _decode_jpeg(content: bytes, side: int | None) -> Image.Image:
    try:  # `Image.open` would only add a search for the format
        return _loaded(JpegImageFile(io.BytesIO(content)), MAX_PHOTO_PIXELS, side)
    except OSError as error:
        if "truncated" not in str(error):
            raise
    image = _loaded(JpegImageFile(io.BytesIO(extension("mend_jpeg")(content))), MAX_PHOTO_PIXELS, side)
    image.info["cut_off"] = True
    return image


def _loaded(image: Image.Image, limit: int, side: int | None = None) -> Image.Image:
    if image.width * image.height > limit:
        raise ValueError(f"{image.width} x {image.height} is over the limit of {limit:,} pixels")
    if side:
        image.draft(None, (side, side))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _holds_more_than_rgb(image: Any) -> bool:
    """Whether Pillow would drop bits, bands or pages of this file, or leave its range open."""
    if image.format == "TIFF":
        deep = np.max(image.tag_v2.get(_TIFF_BITS, 1)) > 8
        return bool(deep or image.tag_v2.get(_TIFF_BANDS, 1) > len(image.getbands()) or image.is_animated)
    return image.mode[0] in "IF" or re.search(";16[BL]", str(getattr(image, "tile", ""))) is not None
