"""Decoding image files as they really come."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

IMAGE_SUFFIXES: tuple[str, ...] = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".jfif",
    ".jpe",
    ".gif",
    ".ppm",
    ".pgm",
)
IMAGE_SUFFIXES += (".avif", ".jp2", ".heic", ".heif", ".jxl")  # those that Pillow lacks are named, not passed over
MAX_PIXELS = 89_000_000
DECODER_VERSION = 1
"""Part of every cache key. Raise it when the pixels that a file decodes to change."""

Item = TypeVar("Item")
Value = TypeVar("Value")


def open_image(file: str | IO[bytes], side: int | None = None) -> Image.Image:
    """Decode to upright RGB. Given the `side` that is wanted, a large JPEG is decoded at a reduced scale."""
    with Image.open(file) as image:
        if image.format == "EPS":  # Pillow would hand it to Ghostscript
            raise ValueError("PostScript, not an image")
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"{image.width} x {image.height} is over the limit of {MAX_PIXELS:,} pixels")
        if side:
            image.draft(None, (side, side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)


def to_rgb(image: Image.Image) -> Image.Image:
    """Any mode to 8-bit RGB: 16 bits are scaled, and transparency is laid on white."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype(np.uint8))
    elif image.mode == "F" and (values := np.asarray(image)).max() <= 1:
        image = Image.fromarray((values.clip(0) * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def to_square(image: Image.Image, side: int) -> NDArray[np.uint8]:
    """The whole image resized to `(side, side, 3)`."""
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def cores() -> int:
    """The CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Value], items: Iterable[Item], threads: int | None = None) -> Iterator[Value]:
    """`map`, in order, working a bounded distance ahead of the consumer."""
    threads = threads or min(cores(), 16)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
