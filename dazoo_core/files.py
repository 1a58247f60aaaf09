"""Writing files whole or not at all, and never over a file that dazoo did not write."""

import csv
import errno
import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock, SoftFileLease, Timeout

from dazoo_core.errors import DazooError, listing

__all__ = [
    "check_outputs",
    "checksum",
    "claimed_outputs",
    "digest",
    "hold_folder",
    "locked",
    "read_json",
    "remove_partial_files",
    "whole_file",
    "write_csv",
    "write_json",
    "write_text",
]

PARTIAL, LOCK_FILE = ".partial", ".dazoo.lock"
_RECEIPTS = ".dazoo-outputs"  # a line for each output written to its folder: a hash of its name and content
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FLUSHES_AT_ONCE = 32
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 15  # well above the few seconds for which a network file system caches a file's time
_waiting: ContextVar[dict[Path, Path] | None] = ContextVar("waiting", default=None)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended well."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
        if (waiting := _waiting.get()) is None:
            _put_in_place({scratch: path})
        else:
            waiting[scratch] = path
    except BaseException:
        _discard([scratch])
        raise


@contextmanager
def written_together() -> Iterator[dict[Path, Path]]:
    """The block's files appear at its end, in the order written. Yields the place of each scratch file."""
    waiting: dict[Path, Path] = {}
    token = _waiting.set(waiting)
    try:
        yield waiting
        _put_in_place(waiting)
    except BaseException:
        _discard(waiting)
        raise
    finally:
        _waiting.reset(token)


def check_outputs(paths: Iterable[Path], recognise: Callable[[Path], bool] | None = None) -> None:
    """Refuse, before any work, to write where a file would be lost. It writes nothing.

    Args:
        paths: The files or folders that a command is going to write.
        recognise: Tells dazoo's files that `claimed_outputs` did not write, such as an earlier release's.

    Example:
        >>> check_outputs([Path("paper/figure.pdf")])
    """
    present = (path for path in paths if path.is_symlink() or path.exists())
    if taken := [path for path in present if not (_is_replaceable(path) or (recognise and recognise(path)))]:
        raise DazooError(
            f"Refusing to overwrite {listing(taken, 5)}: not written by dazoo, or changed since. "
            "Choose another --out, or move what is there."
        )


@contextmanager
def claimed_outputs(recognise: Callable[[Path], bool] | None = None) -> Iterator[None]:
    """Write a command's outputs among a user's files. All appear at the block's end, or none does.

    Each file written in the block must pass `check_outputs`, and is noted so that it may be replaced later.

    Args:
        recognise: As for `check_outputs`.

    Example:
        >>> with claimed_outputs():
        ...     write_text(Path("paper/table.tex"), table)
    """
    with written_together() as waiting:
        yield
        check_outputs(waiting.values(), recognise)
        for scratch, path in waiting.items():
            with _writing(path), path.with_name(_RECEIPTS).open("ab") as receipts:
                receipts.write(_receipt(path.name, scratch) + b"\n")


def _is_replaceable(path: Path) -> bool:
    """Whether it is empty, as `mktemp` leaves it, or `claimed_outputs` wrote it and nobody has changed it."""
    receipts = path.parent / _RECEIPTS
    if path.is_symlink() or not path.is_file():
        return False
    written = receipts.read_bytes().split() if receipts.is_file() else []
    return not path.stat().st_size or (bool(written) and _receipt(path.name, path) in written)


def _receipt(name: str, content: Path) -> bytes:
    return digest(name, checksum(content)).encode()


def checksum(path: Path) -> str:
    """A hash of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def says_disk_is_full(message: str) -> bool:
    """Whether an error's message, perhaps from another machine, is that of a full disk or quota."""
    return any(os.strerror(number) in message for number in (errno.ENOSPC, errno.EDQUOT))


def _put_in_place(files: dict[Path, Path]) -> None:
    def flush(scratch: Path) -> None:
        with _writing(files[scratch]), scratch.open("r+b") as file:
            os.fsync(file.fileno())

    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        list((pool.map if len(files) > 1 else map)(flush, files))
    for scratch, path in files.items():
        with _writing(path):
            scratch.replace(path)


def _discard(scratches: Iterable[Path]) -> None:
    for scratch in scratches:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DazooError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space or fix the folder, then run the same command again."
        ) from error


def remove_partial_files(folder: Path, older_than: float = 0) -> None:
    """Delete what a killed writer left. Unless you alone hold the folder, give an age in seconds."""
    for leftover in folder.glob(f".{'[0-9a-f]' * 32}{PARTIAL}"):
        with suppress(FileNotFoundError):
            if not older_than or time.time() - leftover.stat().st_mtime > older_than:
                leftover.unlink()


def locked(path: Path, seconds: float = -1) -> AbstractContextManager[object]:
    """Take a lock that dies with its process, for a `with` block. It waits that long, or by default for ever.

    A file system without locks gets a marker that its holder renews, so that a killed holder's expires.
    """
    try:
        return FileLock(path, fallback_to_soft=False).acquire(seconds)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    lease = SoftFileLease(f"{path}.lease", lease_duration=_LEASE_SECONDS)
    return lease.acquire(seconds if seconds < 0 else seconds + _LEASE_SECONDS)


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Keep other commands out of an output folder. The lock dies with the process."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = locked(folder / LOCK_FILE, seconds=2)
        except Timeout:
            raise DazooError(
                f"Another command is writing to {folder}. Wait for it to end, or choose another --out."
            ) from None
    with lock:
        remove_partial_files(folder)
        yield


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    """Write JSON, whole or not at all."""
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON file that dazoo wrote."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DazooError(f"{path} is damaged ({error}). Delete it and run the command again.") from error


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with whole_file(path) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in row]
            for row in rows
        )


def digest(*parts: object) -> str:
    """A stable 32-character hash of bytes and JSON-like values."""
    state = xxhash.xxh3_128()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()
