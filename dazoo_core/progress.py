"""Progress bars and notes, on standard error."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.segment import Segment

from dazoo_core.errors import printable

__all__ = ["PlainConsole", "duration", "is_silent", "note", "progress_bar", "quiet"]


class PlainConsole(Console):
    """A console on which users' text stays text: it is no markup, and it cannot command the terminal."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, **options)

    def render(self, renderable: Any, options: Any = None) -> Iterator[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(printable(segment.text), segment.style)


console = PlainConsole(stderr=True, soft_wrap=True)

_FIRST_LINE_SECONDS = 2
_LINE_SECONDS = 20
_silenced = ContextVar("silenced", default=False)
_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def quiet() -> Iterator[None]:
    """Show no progress and no notes inside the block.

    Example:
        >>> with quiet():
        ...     images = load_dataset("images")
    """
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def is_silent() -> bool:
    """Whether this process shows no progress: inside `quiet()`, or as a rank other than the first."""
    return _silenced.get() or os.environ.get("RANK", "0") != "0"


def note(message: str) -> None:
    """Tell the user something that is not an error."""
    if not is_silent():
        console.print(message)


def duration(seconds: float) -> str:
    """A rough length of time, such as `40 s` or `2.5 h`."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield `advance(count)`. A terminal shows a bar; a log gets a line now and then."""
    if is_silent():
        yield lambda count: None
    elif console.is_terminal:
        with _shared_display() as display:
            task = display.add_task(label, total=total, completed=done)
            try:
                yield lambda count: display.advance(task, count)
            finally:
                display.remove_task(task)
    else:
        yield _line_printer(label, total, done)


@contextmanager
def _shared_display() -> Iterator[Progress]:
    if (display := _display.get()) is not None:
        yield display
        return
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as display:
        token = _display.set(display)
        try:
            yield display
        finally:
            _display.reset(token)


def _line_printer(label: str, total: int, first: int) -> Callable[[int], None]:
    started = time.monotonic()
    due, done = started + _FIRST_LINE_SECONDS, first

    def advance(count: int) -> None:
        nonlocal due, done
        done += count
        if (now := time.monotonic()) >= due and done > first:
            due = now + _LINE_SECONDS
            left = (now - started) * (total - done) / (done - first)
            console.print(f"{label}: {done:,}/{total:,}, about {duration(left)} left")

    return advance
