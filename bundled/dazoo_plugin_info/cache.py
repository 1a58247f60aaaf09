"""Listing and clearing the cache."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dazoo_core.data import LOCK_FILE, stored_shards
from dazoo_core.files import remove_partial_files


@dataclass(frozen=True)
class CacheEntry:
    """One store of rows: `index`, `pixels` or `trunk`."""

    folder: Path
    kind: str
    bytes: int
    last_used: float


def cache_info() -> list[CacheEntry]:
    """The cache's stores, least recently used first. Other files in the folder are not ours."""
    entries = []
    for folder, shards in stored_shards().items():
        last_used = max((used for used, _, _ in shards), default=0.0)
        entries.append(CacheEntry(folder, folder.name.partition("-")[0], sum(size for _, size, _ in shards), last_used))
    return sorted(entries, key=lambda entry: entry.last_used)


def clear_cache() -> int:
    """Delete every store, but no file that dazoo did not write. Returns the bytes freed."""
    freed = 0
    for folder, shards in stored_shards().items():
        with suppress(OSError):  # it may be another user's, or hold other files
            for _, size, path in shards:
                path.unlink(missing_ok=True)
                freed += size
            remove_partial_files(folder)
            (folder / LOCK_FILE).unlink(missing_ok=True)
            folder.rmdir()
    return freed
