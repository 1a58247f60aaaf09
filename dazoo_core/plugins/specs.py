"""Light descriptions of what a plugin offers. The code behind one is imported on first use."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from dazoo_core.errors import DazooError
from dazoo_core.settings import Setting


@dataclass(frozen=True)
class Spec:
    """A name, and where its code is: `target` is `"package.module:attribute"` or the object itself."""

    name: str
    target: Any
    summary: str = ""

    def load(self) -> Any:
        """Import and return the object described."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise DazooError(
                f"Cannot load {self.name!r} from {self.target}: {type(error).__name__}: {error}. "
                "Repair or reinstall its plugin."
            ) from error


@dataclass(frozen=True)
class MethodSpec(Spec):
    """Describes a `Method` subclass. `settings` repeats the class's, so that listing imports nothing."""

    paper: str = ""
    settings: tuple[Setting, ...] = ("closed-set",)


@dataclass(frozen=True)
class BackboneSpec(Spec):
    """Describes a function from a `BackboneRequest` to a `Backbone`.

    It serves the backbone `NAME`, and every backbone `NAME:MODEL`.
    """


@dataclass(frozen=True)
class DatasetSpec(Spec):
    """Describes a function from a folder to a `Dataset`. It serves `NAME:FOLDER`."""


@dataclass(frozen=True)
class MetricSpec(Spec):
    """Describes a `Metric` subclass.

    A metric that needs labels is reported in each of `settings`, and wherever a data set asks for it.
    One that needs none is a rule for `--select`, stored at every checkpoint in each of `settings`.
    """

    needs_labels: bool = True
    settings: tuple[Setting, ...] = ()


@dataclass(frozen=True)
class CommandSpec(Spec):
    """Describes a click command, which becomes `dazoo NAME`."""


@dataclass(frozen=True)
class LauncherSpec(Spec):
    """Describes a `Launcher` subclass, which becomes `dazoo bench --launcher NAME`."""


@dataclass(frozen=True)
class LoggerSpec(Spec):
    """Describes a subclass of the `loggers` plugin's `Logger`, which becomes `--loggers NAME`."""


@dataclass(frozen=True)
class ExtensionSpec(Spec):
    """Describes a function or class that the core asks for by name, such as `load_study`."""
