"""One remembered, parallel pass that hashes and verifies a domain's images."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xxhash
from PIL import Image, UnidentifiedImageError

from dazoo_core.data.images import DECODER_VERSION, Picture, as_picture, decode
from dazoo_core.data.store import KEY, KEY_BYTES, Array, Store
from dazoo_core.data.threads import blocks, read_blocks
from dazoo_core.errors import DazooError, listing
from dazoo_core.files import digest
from dazoo_core.interfaces.dataset import Domain
from dazoo_core.progress import progress_bar

UNREADABLE = b"!" * KEY_BYTES
SKIPPED = "unreadable images"
NEEDS_RANGE, CUT_OFF = b"dee9dee9", b"c070ffc0"
"""How the hash starts of an image that is deep or has many bands, and of a JPEG that lacks its end."""
MAX_FILE_BYTES = 10**9
_BLOCK = 64
_ONE_READER = threading.RLock()  # a user's data set may read from one file handle
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


def content_keys(domain: Domain) -> Array:
    """A hash of each image's content, or `UNREADABLE`. A file is read again only when it has changed."""
    label, everything = f"Checking {domain.name}", np.arange(len(domain))

    def hashes(positions: Array) -> Iterator[Array]:
        def block(some: Array) -> Array:
            keys = [_content_key(domain, at) for at in some.tolist()]
            return np.array(keys, KEY).view(np.uint8).reshape(-1, KEY_BYTES)

        return read_blocks(block, blocks(positions, _BLOCK), files=not domain.reader)

    if domain.reader is None and len(domain):
        place = os.path.commonprefix(list(domain.paths)).rpartition(os.sep)[0]  # noqa: RUF071
        store = Store("index", (place, DECODER_VERSION), (KEY_BYTES,), np.uint8)
        if stored := store.rows(_signatures(domain), hashes, label):
            keys = stored.read(everything).view(KEY).ravel()
            # The cause may have been passing, such as a network fault.
            for at in np.flatnonzero(keys == UNREADABLE).tolist():
                keys[at] = _content_key(domain, at)
            return keys
    parts = [np.empty((0, KEY_BYTES), np.uint8)]
    with progress_bar(label, len(domain)) as advance:
        for block in hashes(everything):
            parts.append(block)
            advance(len(block))
    return np.concatenate(parts).view(KEY).ravel()


def read_image(domain: Domain, at: int, side: int | None) -> tuple[Picture, str]:
    """An image, decoded for use at that side, and the hash of its content."""
    if domain.reader:
        with _ONE_READER:
            picture = as_picture(domain.reader(at))
        key = digest(picture.tobytes(), picture.size if isinstance(picture, Image.Image) else picture.shape)
    else:
        with open(domain.paths[at], "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file is slow)
            if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
                raise ValueError(f"{size:,} bytes is over the limit of {MAX_FILE_BYTES:,}")
            content = file.read()
        picture, key = decode(content, side), xxhash.xxh3_128_hexdigest(content)
    mark = CUT_OFF * ("cut_off" in picture.info) if isinstance(picture, Image.Image) else NEEDS_RANGE
    return picture, mark.decode() + key[len(mark) :]


def failure(error: Exception) -> str:
    """Why an image could not be read, in a few words."""
    if isinstance(error, UnidentifiedImageError):
        return "not an image, or a format that Pillow lacks"
    return getattr(error, "strerror", None) or str(error)


def unreadable_images(domain: Domain, keys: Array, limit: int | None = None) -> list[str]:
    """`path (cause)` for each image that cannot be read."""
    found = []
    for at in np.flatnonzero(keys == UNREADABLE)[:limit].tolist():
        try:
            read_image(domain, at, side=1)
        except Exception as error:
            found.append(f"{domain.paths[at]} ({failure(error)})")
    return found


def readable(domain: Domain) -> Domain:
    """The domain without the images that cannot be read. Each of those is in its `ignored`, with the cause."""
    keys = content_keys(domain)
    skipped = dict.fromkeys(unreadable_images(domain, keys), SKIPPED)
    return replace(domain.subset(np.flatnonzero(keys != UNREADABLE).tolist()), ignored={**domain.ignored, **skipped})


def verified_keys(domain: Domain) -> Array:
    """`content_keys`, or an error that names the images that cannot be read."""
    if not len(domain):
        raise DazooError(f"The domain {domain.name!r} has no images. Check its path and the files' extensions.")
    keys = content_keys(domain)
    if count := int((keys == UNREADABLE).sum()):
        raise DazooError(
            f"{count} of the images in {domain.name!r} cannot be read. Repair them, or add --skip-unreadable: "
            f"{listing(unreadable_images(domain, keys, 20), 20)}{' and more' if count > 20 else ''}"
        )
    return keys


def _signatures(domain: Domain) -> Array:
    """What tells that a file has not changed. The change time cannot be set back, unlike the other."""
    signatures = np.empty(len(domain), KEY)
    with progress_bar(f"Listing {domain.name}", len(domain)) as advance:
        for at, path in enumerate(domain.paths):
            try:
                stat = os.stat(path)  # noqa: PTH116 (a Path for each of 600,000 files is slow)
                # Within a tick of the file clock, a second write would leave the same times.
                now, tick = time.time_ns(), _FINE_TICK_NS if stat.st_ctime_ns % 10**7 else _COARSE_TICK_NS
                fresh = now if 0 <= now - stat.st_ctime_ns < tick else 0
                facts = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino} {fresh}"
            except OSError:
                facts = "missing"
            signatures[at] = xxhash.xxh3_128_hexdigest(os.fsencode(f"{path} {facts}"))
            if at % 1000 == 999:
                advance(1000)
    return signatures


def _content_key(domain: Domain, at: int) -> bytes:
    try:
        return read_image(domain, at, side=1)[1].encode()
    except Exception:  # decoders raise many kinds; unreadable_images reports the cause
        return UNREADABLE
