"""`--fit pad` and `--fit crop`: another shape without squashing."""

import math

from PIL import Image

from dazoo_core.config import height_width
from dazoo_core.data import Preprocessing

_LONGEST_STRIP = 32
"""Of an image that would be longer than this many frames, only the middle is resized, to spare memory."""


def keep_proportions(image: Image.Image, steps: Preprocessing) -> Image.Image:
    """Scale an image to lie within a frame, with black around it, or to fill the frame and lose the excess.

    Args:
        image: In RGB.
        steps: Its `resize` is the frame, and its `fit` is `pad` or `crop`.

    Returns:
        An image of the frame's size, whose centre of the size `crop` is the very one that `steps.library` takes.

    Example:
        >>> keep_proportions(photo, Preprocessing((256, 128), (256, 128), "pad")).size
        (128, 256)
    """
    height, width = height_width(steps.resize)
    by_width = (image.width * height > image.height * width) == (steps.fit == "pad")
    new, old = (width, image.width) if by_width else (height, image.height)
    across = min(image.width, math.ceil(_LONGEST_STRIP * width * old / new))
    down = min(image.height, math.ceil(_LONGEST_STRIP * height * old / new))
    if (across, down) != image.size:
        left, top = (image.width - across) // 2, (image.height - down) // 2
        image = image.crop((left, top, left + across, top + down))
    size = max(across * new // old, 1), max(down * new // old, 1)
    image = image.resize(size, Image.Resampling[steps.filter.upper()])
    crop_height, crop_width = height_width(steps.crop)
    whole = math.floor if steps.library == "transformers" else round
    left = whole((image.width - crop_width) / 2) - (width - crop_width) // 2
    top = whole((image.height - crop_height) / 2) - (height - crop_height) // 2
    return image.crop((left, top, left + width, top + height))  # black, where the box overhangs
