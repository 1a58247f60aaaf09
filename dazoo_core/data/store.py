"""Rows of equal shape on disk, addressed by a hash of what they were computed from.

A store is a folder of immutable safetensors shards, each with `keys` and `rows`, and named by its checksum. Shards
appear whole, and writers take turns under a lock, so processes and machines can share one.
"""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from dazoo_core.data.cache import LOCK_FILE, cache_folder, make_room, mark_used, shard_files
from dazoo_core.files import digest, locked, remove_partial_files, whole_file
from dazoo_core.progress import note, progress_bar

KEY_BYTES = 32
KEY = f"S{KEY_BYTES}"
_SHARD_BYTES = 64 * 2**20
_SHARD_SECONDS = 20
_HEADER_BYTES = 256
_SEEK_BYTES = 4096
"""Reading this much more costs about as much as one more read."""
_MARK_SECONDS = 60
_UNCACHED = "they are computed when needed. DAZOO_CACHE moves the cache."

Array = NDArray[Any]
Compute = Callable[[Array], Iterator[Array]]
"""Given positions among the keys, yields their rows in order, a block at a time."""


@dataclass(frozen=True)
class _Shard:
    path: Path
    keys: Array
    rows_offset: int


class StoredRows:
    """Reads rows by their position among the keys asked for. It maps no file, so memory stays small."""

    def __init__(self, store: "Store", shards: list[_Shard], shard_of: Array, row_of: Array, used: list[Path]) -> None:
        self._store, self._shards, self._shard_of, self._row_of = store, shards, shard_of, row_of
        self._used, self._marked = used, time.monotonic()

    def read(self, positions: Array) -> Array:
        """Raises `FileNotFoundError` if the store has been evicted or cleared meanwhile."""
        store = self._store
        if time.monotonic() > self._marked + _MARK_SECONDS:
            self._marked = time.monotonic()
            mark_used(self._used)
        rows = np.empty((len(positions), *store.shape), store.dtype)
        shard_of, row_of = self._shard_of[positions], self._row_of[positions]
        order = np.argsort(shard_of, kind="stable")
        for wanted in np.split(order, np.flatnonzero(np.diff(shard_of[order])) + 1) if len(order) else ():
            shard = self._shards[shard_of[wanted[0]]]
            numbers = row_of[wanted]
            first, span = int(numbers.min()), int(np.ptp(numbers)) + 1
            with shard.path.open("rb", buffering=0) as file:
                if span * store.row_bytes <= len(numbers) * _SEEK_BYTES:
                    self._read_into(stretch := np.empty((span, *store.shape), store.dtype), file, shard, first)
                    rows[wanted] = stretch[numbers - first]
                else:
                    for at, row in zip(wanted.tolist(), numbers.tolist(), strict=True):
                        self._read_into(rows[at], file, shard, row)
        return rows

    def _read_into(self, rows: Array, file: FileIO, shard: _Shard, first: int) -> None:
        file.seek(shard.rows_offset + first * self._store.row_bytes)
        if file.readinto(rows.data) != rows.nbytes:
            raise FileNotFoundError(shard.path)


class Store:
    """The rows of one `kind` that were computed in the way that `recipe` describes."""

    def __init__(self, kind: str, recipe: object, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.row_bytes = math.prod(shape) * self.dtype.itemsize
        self.folder = cache_folder() / f"{kind}-{digest(recipe, shape, self.dtype.str)}"
        self._sound: set[Path] = set()

    def rows(self, keys: Array, compute: Compute, label: str) -> StoredRows | None:
        """The rows of these keys, computing the missing ones first. `None` if they do not fit the cache."""
        found, missing = self.find(keys)
        if not len(missing):
            return found
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = locked(self.folder / LOCK_FILE)
        except OSError as error:
            note(f"{label}: cannot write to {cache_folder()} ({error.strerror}), so {_UNCACHED}")
            return None
        with lock:
            remove_partial_files(self.folder)
            _, missing = self.find(keys)  # whoever held the lock may have computed them
            needed = self._bytes(len(missing))
            if len(missing) and not (make_room(needed) and self._fill(keys[missing], compute(missing), label)):
                note(f"{label}: {needed / 1e9:.2g} GB do not fit the cache (see DAZOO_CACHE_GB), so {_UNCACHED}")
                return None
        return self.find(keys)[0]

    def _bytes(self, rows: int) -> int:
        return rows * (self.row_bytes + KEY_BYTES) + _HEADER_BYTES

    def find(self, keys: Array, damaged: frozenset[Path] = frozenset()) -> tuple[StoredRows | None, Array]:
        """The rows of the keys, if all are stored, and the position of each distinct key that is not."""
        shards = [shard for path in sorted(set(shard_files(self.folder)) - damaged) if (shard := _open_shard(path))]
        stored = np.concatenate([np.array([b""], KEY), *(shard.keys for shard in shards)])
        order = np.argsort(stored, kind="stable")
        at = order[np.searchsorted(stored, keys, sorter=order).clip(max=len(stored) - 1)]
        present = stored[at] == keys
        starts = np.cumsum([1, *(len(shard.keys) for shard in shards)])
        shard_of = np.searchsorted(starts, at, side="right") - 1
        mark_used(used := [shards[number].path for number in np.unique(shard_of[present])])
        if failed := {path for path in set(used) - self._sound if not _has_its_checksum(path)}:
            return self.find(keys, damaged | failed)
        self._sound.update(used)
        if len(absent := np.flatnonzero(~present)):
            return None, np.sort(absent[np.unique(keys[absent], return_index=True)[1]])
        return StoredRows(self, shards, shard_of, at - starts[shard_of], used), absent

    def _fill(self, keys: Array, blocks: Iterator[Array], label: str) -> bool:
        """Returns False if the room ran out meanwhile, taken by other processes or other files."""
        held: list[Array] = []
        written: list[Path] = []
        count, due = 0, time.monotonic() + _SHARD_SECONDS
        with progress_bar(label, len(keys)) as advance:
            for block in blocks:
                held.append(block)
                count += len(block)
                advance(len(block))
                if count == len(keys) or count * self.row_bytes >= _SHARD_BYTES or time.monotonic() > due:
                    mark_used(written)
                    if not make_room(self._bytes(count)):
                        return False
                    written.append(self._write_shard(keys[:count], np.concatenate(held)))
                    keys, held, count, due = keys[count:], [], 0, time.monotonic() + _SHARD_SECONDS
        return True

    def _write_shard(self, keys: Array, rows: Array) -> Path:
        tensors = {"keys": np.ascontiguousarray(keys).view(np.uint8), "rows": np.ascontiguousarray(rows, self.dtype)}
        content = safetensors.numpy.save(tensors)
        with whole_file(path := self.folder / f"{xxhash.xxh3_128_hexdigest(content)}.safetensors") as scratch:
            scratch.write_bytes(content)
        self._sound.add(path)
        return path


def _has_its_checksum(shard: Path) -> bool:
    """A damaged shard is deleted, and its rows are computed again."""
    with suppress(OSError):
        with shard.open("rb") as file:
            if hashlib.file_digest(file, xxhash.xxh3_128).hexdigest() == shard.stem:
                return True
        shard.unlink()
    return False


def _open_shard(path: Path) -> _Shard | None:
    """A shard's keys, or `None` if it is gone or cut off; its rows are then computed again."""
    try:
        with safe_open(path, "np") as tensors:
            keys = tensors.get_tensor("keys").view(KEY)
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            start = json.loads(file.read(length))["rows"]["data_offsets"][0]
    except (SafetensorError, FileNotFoundError):
        with suppress(OSError):
            path.unlink()
        return None
    return _Shard(path, keys, 8 + length + start)
