"""Turning Ctrl-C and SIGTERM into a request to save and stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Wrappers such as `timeout` send one signal twice: to the process, and to its group.
_ECHO_SECONDS = 1


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, with its state saved."""


@contextmanager
def deferred_interrupts() -> Iterator[list[int]]:
    """Yield a list that collects the signal. A second Ctrl-C acts at once, and an unheeded one at the end."""
    received: list[int] = []
    with _on_first_signal(received.append):
        yield received
    if received:
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C does, so that the block tidies up. Only a second Ctrl-C cuts that short."""

    def interrupt(_: int) -> None:
        raise KeyboardInterrupt

    with _on_first_signal(interrupt):
        yield


@contextmanager
def _on_first_signal(act: Callable[[int], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    first: float | None = None

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            act(number)
        elif number == signal.SIGINT and time.monotonic() - first > _ECHO_SECONDS:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
