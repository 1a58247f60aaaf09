"""The cache folder and its size limit. Everything in it can be computed again."""

import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from dazoo_core.errors import DazooError

DEFAULT_LIMIT_GB = 50.0
KEEP_FREE_BYTES = 2 * 10**9
_IN_USE_SECONDS = 600
_STORE_NAME = re.compile(r"[a-z]+-[0-9a-f]{32}")


@dataclass(frozen=True)
class CacheEntry:
    """One store of rows: `index`, `pixels` or `trunk`."""

    folder: Path
    kind: str
    bytes: int
    last_used: float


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


def cache_info() -> list[CacheEntry]:
    """The cache's stores, least recently used first. Other files in the folder are not ours."""
    entries = []
    for folder in cache_folder().glob("*-*"):
        with suppress(FileNotFoundError):  # another process may be evicting it
            if _STORE_NAME.fullmatch(folder.name):
                size = sum(file.stat().st_size for file in folder.iterdir())
                entries.append(CacheEntry(folder, folder.name.partition("-")[0], size, folder.stat().st_mtime))
    return sorted(entries, key=lambda entry: entry.last_used)


def clear_cache() -> int:
    """Delete every store. Returns the bytes freed."""
    entries = cache_info()
    for entry in entries:
        shutil.rmtree(entry.folder, ignore_errors=True)
    return sum(entry.bytes for entry in entries)


def make_room(needed: int) -> bool:
    """Evict idle stores, oldest first, until `needed` more bytes fit. If they cannot, evict nothing."""
    entries = cache_info()
    spare = min(
        cache_limit() - sum(entry.bytes for entry in entries), shutil.disk_usage(cache_folder()).free - KEEP_FREE_BYTES
    )
    idle = [entry for entry in entries if time.time() - entry.last_used > _IN_USE_SECONDS]
    if spare + sum(entry.bytes for entry in idle) < needed:
        return False
    for entry in idle:
        if spare >= needed:
            break
        shutil.rmtree(entry.folder, ignore_errors=True)
        spare += entry.bytes
    return True
