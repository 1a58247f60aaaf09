"""The cache folder and its size limit. Everything in it can be computed again."""

import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from dazoo_core.errors import DazooError

DEFAULT_LIMIT_GB = 50.0
KEEP_FREE_BYTES = 2 * 10**9
LOCK_FILE = ".lock"
_IN_USE_SECONDS = 600
_STORE_NAME = re.compile(r"(index|pixels|trunk)-[0-9a-f]{32}")
_SHARD_NAME = re.compile(r"[0-9a-f]{32}\.safetensors")


def cache_folder() -> Path:
    """Where caches live: `DAZOO_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("DAZOO_CACHE") or platformdirs.user_cache_dir("dazoo")).expanduser()


def cache_limit() -> int:
    """The most bytes that the cache may hold: `DAZOO_CACHE_GB` gigabytes."""
    text = os.environ.get("DAZOO_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(text) * 10**9)
    except (ValueError, OverflowError):
        raise DazooError(f"DAZOO_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 50.") from None


def make_room(needed: int) -> bool:
    """Evict idle shards, oldest first, until `needed` more bytes fit. If they cannot, evict nothing."""
    files = sorted(file for shards in stored_shards().values() for file in shards)
    free = shutil.disk_usage(cache_folder()).free
    spare = min(cache_limit() - sum(size for _, size, _ in files), free - KEEP_FREE_BYTES)
    idle = [(size, path) for used, size, path in files if time.time() - used > _IN_USE_SECONDS]
    if spare + sum(size for size, _ in idle) < needed:
        return False
    for size, path in idle:
        if spare >= needed:
            break
        with suppress(OSError):
            path.unlink(missing_ok=True)
            spare += size
    return spare >= needed


def mark_used(shards: Iterable[Path]) -> None:
    """Keep some shards from eviction for a while."""
    for shard in shards:
        with suppress(OSError):  # it may be gone, or another user's
            os.utime(shard)


def shard_files(store: Path) -> list[Path]:
    """The files of rows in a store's folder."""
    return [file for file in store.glob("*.safetensors") if _SHARD_NAME.fullmatch(file.name)]


def stored_shards() -> dict[Path, list[tuple[float, int, Path]]]:
    """For each store's folder, when each of its shards was last used, its size and its path."""
    return {folder: _files(folder) for folder in cache_folder().glob("*-*") if _STORE_NAME.fullmatch(folder.name)}


def _files(folder: Path) -> list[tuple[float, int, Path]]:
    found = []
    for file in shard_files(folder):
        with suppress(FileNotFoundError):  # another process may be evicting it
            stat = file.stat()
            found.append((stat.st_mtime, stat.st_size, file))
    return found
