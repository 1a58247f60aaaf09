"""The files of which Pillow would drop bits, bands or pages, or which it cannot open.

Each library is imported by the first file that needs it, since every image but a JPEG passes through here.
"""

import importlib
import importlib.util
import io
import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

MAX_VALUES = 750_000_000
"""Pixels times bands: a little more than a phone's largest photo."""

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG_END, _JPEG_FILLER = b"\xff\xd9", 128
_JPEG_2000 = (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
_MINIMUM_IS_WHITE, _MINIMUM_IS_BLACK, _RGB = 0, 1, 2
_ORIENTATION, _NO_DATA = 274, 42113  # the numbers of these tags
_LZW = 5


def read_special_image(content: bytes) -> Image.Image | NDArray[Any] | None:
    """A file's picture, with every bit, band and page.

    Args:
        content: The file's bytes.

    Returns:
        An image, or `(height, width[, bands])` values. `None` if Pillow reads the file in full.

    Example:
        >>> read_special_image(Path("field.tif").read_bytes()).shape
        (64, 64, 13)
    """
    if content.startswith(_TIFF):
        return _tiff(content)
    if content.startswith(_PNG) and content[24:25] == b"\x10" and content[25:26] != b"\0":  # 16 bits, and not grey
        _check_size(*struct.unpack(">II", content[16:24]), 4)
        return _library("imagecodecs").png_decode(content)
    if content.startswith(_JPEG_2000):
        return _jpeg_2000(content)
    if content.startswith(b"P6"):
        return _deep_ppm(content)
    if content[4:8] == b"ftyp" and content[8:12] in _HEIF_BRANDS and b"avif" not in content[:40]:
        # Registering its opener would change the host program's Pillow.
        photo = _library("pillow_heif").open_heif(io.BytesIO(content))
        _check_size(*photo.size, 3)
        return photo.to_pillow()
    return None


def mend_jpeg(content: bytes) -> bytes:
    """Give an end to a JPEG that lacks it. The decoder then fills what is missing with grey.

    Pillow's own switch for that would hold for the whole process.

    Args:
        content: The file's bytes.

    Returns:
        Bytes that decode. If over half of the picture is missing, a `ValueError` says so.
    """
    image = JpegImageFile(io.BytesIO(content + _JPEG_END))
    image.draft(None, (1, 1))
    rows = np.asarray(image)
    if (rows[len(rows) // 2 :] == _JPEG_FILLER).all():
        raise ValueError("truncated: over half of the picture is missing")
    return content + _JPEG_END


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise ValueError(f"this format needs a library: pip install {name.replace('_', '-')}") from None


def _check_size(*sides: int) -> None:
    if math.prod(sides) > MAX_VALUES:
        raise ValueError(f"{' x '.join(map(str, sides))} is over the limit of {MAX_VALUES:,} values")


def _tiff(content: bytes) -> NDArray[Any] | None:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        first, page = file.series[0], file.pages.first
        # Pages of another size are thumbnails or overviews.
        stack = [series for series in file.series if series.keyframe.shape == page.shape]
        one_page = len(stack) == 1 and first.size == page.size
        plain = page.photometric in (_MINIMUM_IS_WHITE, _MINIMUM_IS_BLACK, _RGB)
        colours = page.samplesperpixel == (3 if page.photometric == _RGB else 1)
        if one_page and page.bitspersample <= 8 and page.sampleformat == 1 and (colours or not plain):
            return None
        if one_page and _only_pillow_can_unpack(page):
            return None
        if not plain and (photometric := tifffile.PHOTOMETRIC(page.photometric).name) != "YCBCR":
            raise ValueError(f"a deep or many-page TIFF in {photometric} colours; save it as grey or RGB")
        _check_size(*first.shape, len(stack))
        values = np.concatenate([_bands_last(series.asarray(), series.axes) for series in stack], axis=2)
        no_data, orientation = page.tags.valueof(_NO_DATA), int(page.tags.valueof(_ORIENTATION, 1))
    if values.dtype.kind not in "buif":
        raise ValueError(f"its values are {values.dtype}; save their magnitude")
    if no_data is not None and values.dtype.kind == "f":
        values = np.where(values == values.dtype.type(no_data), np.nan, values)
    if page.photometric == _MINIMUM_IS_WHITE and values.dtype.kind == "u":
        values = ~values
    return _upright(values, orientation)


def _only_pillow_can_unpack(page: Any) -> bool:
    """Without imagecodecs, tifffile lacks LZW. Pillow has it, and keeps every bit of these two kinds of grey."""
    grey = page.samplesperpixel == 1 and page.photometric == _MINIMUM_IS_BLACK and _NO_DATA not in page.tags
    usual = grey and page.dtype in (np.uint16, np.float32) and page.compression == _LZW
    return usual and importlib.util.find_spec("imagecodecs") is None


def _bands_last(values: NDArray[Any], axes: str) -> NDArray[Any]:
    # Unless told otherwise, tifffile writes a (height, width, bands) array as a page for each row.
    if axes == "QYX" and values.shape[2] < min(values.shape[:2]):
        return values
    values = np.moveaxis(values, (axes.index("Y"), axes.index("X")), (0, 1))
    return values.reshape(*values.shape[:2], -1)


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    """TIFF's orientations 5 to 8 are 1 to 4 with rows and columns exchanged."""
    if orientation > 4:
        values, orientation = values.swapaxes(0, 1), orientation - 4
    return values[:: -1 if orientation in (3, 4) else 1, :: -1 if orientation in (2, 3) else 1]


def _jpeg_2000(content: bytes) -> NDArray[Any] | None:
    width, height, bands, depth = struct.unpack_from(">8xII24xHB", content, content.index(_JPEG_2000[1]))
    if bands in (1, 3) and depth < 8:  # the bits less one, plus 128 if they are signed
        return None
    _check_size(width, height, bands)
    return _library("imagecodecs").jpeg2k_decode(content)


def _deep_ppm(content: bytes) -> NDArray[Any] | None:
    image: Any = Image.open(io.BytesIO(content))
    decoder, _, offset, arguments = image.tile[0]
    if decoder != "ppm" or arguments[-1] < 256:  # the header's largest value
        return None
    return np.frombuffer(content, ">u2", 3 * image.width * image.height, offset).reshape(image.height, image.width, 3)
