"""Decoding in several processes. Threads take turns at Python's lock, so they cannot feed a GPU."""

import mmap
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dazoo_core import DazooError
from dazoo_core.data import cores, in_threads

IMAGES_FOR_A_PROCESS = 512
"""Fewer would not repay its start."""
LEAST_PROCESSES = 4
"""Up to about this many threads rarely wait for each other."""
_MOST_PROCESSES = 16
_SLOT_BYTES = 32 * 2**20
"""Holds a GPU's block of pixels. Only the pages that are written take memory."""

Read = Callable[[Any], NDArray[Any]]
_inherited: tuple[Read, mmap.mmap]


def map_blocks(read: Read, parts: Sequence[Any]) -> Iterator[NDArray[Any]]:
    """`map`, in order and ahead of the consumer: in processes for a large job on Linux, and else in threads.

    The processes are forked, as a torch `DataLoader`'s are, so they need no imports and no `__main__` guard.

    Args:
        read: From some positions to an array. It must not use torch.
        parts: The blocks of positions.

    Example:
        >>> for pixels in map_blocks(decode, [range(0, 128), range(128, 256)]): ...
    """
    count = min(cores(), _MOST_PROCESSES, sum(map(len, parts)) // IMAGES_FOR_A_PROCESS)
    if count < LEAST_PROCESSES or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return in_threads(read, parts)
    return _in_processes(read, parts, count)


def _in_processes(read: Read, parts: Sequence[Any], count: int) -> Iterator[NDArray[Any]]:
    shared = mmap.mmap(-1, count * _SLOT_BYTES)  # unlike /dev/shm, this is not small in a container
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for slot in range(count):
        free.put(slot * _SLOT_BYTES)

    def fetch(part: Any) -> NDArray[Any]:
        offset = free.get()
        try:
            found = pool.submit(_read_into, part, offset).result()
            return np.ndarray(*found, shared, offset).copy() if isinstance(found, tuple) else found
        except BrokenProcessPool as error:
            raise DazooError("A process that decodes images died. Free some memory, and run again.") from error
        finally:
            free.put(offset)

    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (read, shared)) as pool:
        try:
            pool.submit(int).result()  # forks them all, before our own threads exist
        except (OSError, BrokenProcessPool):  # the system allows no more processes
            yield from in_threads(read, parts)
        else:
            yield from in_threads(fetch, parts, count)


def _start(read: Read, shared: mmap.mmap) -> None:
    global _inherited
    _inherited = read, shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Otherwise a killed parent's processes would hold its locks for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read_into(part: Any, offset: int) -> NDArray[Any] | tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and type of what was left in the slot, or the rows themselves if they do not fit it."""
    read, shared = _inherited
    if (rows := read(part)).nbytes > _SLOT_BYTES:
        return rows
    np.ndarray(rows.shape, rows.dtype, shared, offset)[...] = rows
    return rows.shape, rows.dtype
