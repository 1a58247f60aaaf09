"""One image file as a PIL image, for thumbnails and the like."""

from pathlib import Path
from typing import IO

from PIL import Image

from dazoo_core.data import decode, to_rgb


def open_image(file: str | IO[bytes], side: int | None = None) -> Image.Image:
    """Decode one file to upright 8-bit RGB. A deep file is scaled by its extremes, as it has no domain here.

    Args:
        file: A path, or an open binary file.
        side: The side that is wanted, so that a large JPEG can be decoded at a reduced scale.

    Returns:
        The image.

    Example:
        >>> thumbnail = open_image("photo.jpg", 96).resize((96, 96))
    """
    return to_rgb(decode(file.read() if hasattr(file, "read") else Path(file).read_bytes(), side))
