"""Doing the same work for many items, ahead of their consumer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from numpy.typing import NDArray

from dazoo_core.plugins.extensions import optional_extension

Item = TypeVar("Item")
Value = TypeVar("Value")


def cores() -> int:
    """The CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def blocks(positions: NDArray[Any], length: int) -> list[NDArray[Any]]:
    """Consecutive slices of at most that length."""
    return [positions[start : start + length] for start in range(0, len(positions), length)]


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


def read_blocks(read: Callable[[Any], NDArray[Any]], parts: Sequence[Any], files: bool) -> Iterator[NDArray[Any]]:
    """Read blocks of images on all cores, unless they are not `files`: a user's reader may be bound to its thread."""
    return (optional_extension("map_blocks") or in_threads)(read, parts) if files else map(read, parts)
