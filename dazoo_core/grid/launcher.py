"""The interface of an engine that runs a grid's jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationError

from dazoo_core.config import Options
from dazoo_core.errors import DazooError, explain_validation, unknown_name
from dazoo_core.grid.jobs import Job, Outcome
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.plugins.registry import registry

Runner = Callable[[Sequence[Job]], Iterator[tuple[Job, Outcome]]]
"""Calls each job somewhere, and yields it with its outcome as it ends. A job whose process died has failed."""


class Launcher(Options, ABC):
    """An engine. Its fields are what `--launcher-options` sets; refuse what cannot work in a validator.

    Example:
        >>> class InTurn(Launcher):
        ...     @contextmanager
        ...     def session(self, workers, folder):
        ...         yield lambda jobs: ((job, job()) for job in jobs)
    """

    file_options: ClassVar[frozenset[str]] = frozenset()
    """The options that a study file may set to text. List none that could run a command or reach another machine."""

    @abstractmethod
    def session(self, workers: int, folder: Path) -> AbstractContextManager[Runner]:
        """Start the engine and give its runner, which may be called several times.

        `workers` is `--jobs`: the most jobs at once, or 0 for no limit. `folder` is the grid's. Leaving the block,
        also on `KeyboardInterrupt`, must stop every job, if possible with a signal that lets it save.
        """

    def workers_for(self, jobs: Sequence[Job], asked: int) -> int:
        """The `workers` of the session that will run these jobs, given `--jobs`."""
        return asked

    @staticmethod
    def environment() -> dict[str, str]:
        """The variables that a job's process must be started with."""
        return extension("inherited_environment")()


class LocalLauncher(Launcher):
    """This machine. Cells run in turn in this process or, with the `parallel` plugin, side by side in workers."""

    def workers_for(self, jobs: Sequence[Job], asked: int) -> int:
        return extension("count_workers")(jobs, asked) if asked > 1 or has_extension("count_workers") else 1

    def session(self, workers: int, folder: Path) -> AbstractContextManager[Runner]:
        if workers > 1:
            return extension("worker_session")(workers)
        return nullcontext(lambda jobs: ((job, job()) for job in jobs))


def choose_launcher(name: str, options: Mapping[str, Any] | None) -> Launcher:
    """The launcher of that name, with its options checked."""
    given = {key.lower().replace("-", "_"): value for key, value in (options or {}).items()}
    cls: type[Launcher] = registry().find("launchers", name)[0].load()
    if cls.model_config.get("extra") != "allow":
        for key in given.keys() - cls.model_fields.keys():
            raise unknown_name(f"option of the launcher {name}", key, cls.model_fields)
    try:
        return cls(**given)
    except ValidationError as error:
        raise DazooError(explain_validation(error, f"{name}.")) from error
