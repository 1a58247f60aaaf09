"""Showing a run's curves while it trains: as JSON lines and, on request, for TensorBoard."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from dazoo_core.errors import DazooError
from dazoo_core.nn.parallel import rank
from dazoo_core.training.curves import Curves

TENSORBOARD_FOLDER = "tensorboard"
_FIRST_SECONDS, _LATER_SECONDS = 1, 5


def check_tensorboard() -> None:
    """Refuse `--tensorboard` without its library."""
    if find_spec("tensorboard") is None:
        raise DazooError("--tensorboard needs TensorBoard, which is not installed. Run: pip install tensorboard")


@contextmanager
def live_curves(curves: Curves, folders: Sequence[Path], tensorboard: bool) -> Iterator[None]:
    """Keep the folders' curves a few seconds behind the training inside the block."""
    due = time.monotonic() + _FIRST_SECONDS

    def write_if_due() -> None:
        nonlocal due
        if time.monotonic() >= due:
            curves.write(folders)
            due = time.monotonic() + _LATER_SECONDS

    with ExitStack() as stack:
        stack.callback(curves.listeners.clear)
        if rank() == 0:
            curves.listeners.append(write_if_due)
            for folder in folders if tensorboard else ():
                stack.enter_context(_events(curves, folder / TENSORBOARD_FOLDER))
        yield


@contextmanager
def _events(curves: Curves, folder: Path) -> Iterator[None]:
    from torch.utils.tensorboard import SummaryWriter

    # The checkpoint has every earlier point, and older files may have points past it.
    for earlier in folder.glob("events.out.tfevents.*"):
        earlier.unlink()
    written = 0
    with SummaryWriter(folder, flush_secs=_LATER_SECONDS) as writer:

        def add_new_points() -> None:
            nonlocal written
            for point in curves.points[written:]:
                for name, value in point["losses"].items():
                    writer.add_scalar(f"{point['stage']}/{name}", value, point["step"])
            written = len(curves.points)

        add_new_points()
        curves.listeners.append(add_new_points)
        yield
