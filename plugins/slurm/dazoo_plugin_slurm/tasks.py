"""One task of a job array: some jobs in a row, each of which leaves word of its outcome as it ends."""

import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dazoo_core import Job
from dazoo_core.files import read_json, write_json, write_text
from dazoo_core.grid import Outcome
from dazoo_core.run import Workspace


@dataclass(frozen=True)
class ArrayTask:
    """Jobs by their number, and the folder in which they report."""

    jobs: dict[int, Job]
    reports: Path

    def __call__(self) -> None:
        # Slurm sends SIGTERM before a time limit and on pre-emption, and submitit would ignore it.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        workspace = Workspace()
        try:
            for number, job in self.jobs.items():
                write_json(self.reports / f"{number}.json", job(workspace))
        except KeyboardInterrupt:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            write_text(self._stop_mark, "")

    def was_stopped(self) -> bool:
        """Whether it saved and ended on a signal, and did not die."""
        return self._stop_mark.exists()

    @property
    def _stop_mark(self) -> Path:
        return self.reports / f"{next(iter(self.jobs))}.stopped"


def take_reports(folder: Path) -> Iterator[tuple[int, Outcome]]:
    """The outcomes that have come since the last call."""
    for path in list(folder.glob("*.json")):
        status, reason = read_json(path)
        path.unlink()
        yield int(path.stem), (status, reason)
