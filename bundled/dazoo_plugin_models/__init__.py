"""`dazoo import` and `dazoo distill`: your classifier as a run, and a run as a small network."""

import lazy_loader

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec

# The module keeps its usual `__dir__`, by which the hooks below are found.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [
        CommandSpec("import", f"{__name__}.commands:import_command", "Make a run from a classifier that you trained."),
        CommandSpec("distill", f"{__name__}.commands:distill_command", "Train a small network on a run's answers."),
    ]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [ExtensionSpec("timm_classifier", f"{__name__}.timm_classifier:read", "A timm classifier, for dazoo import")]
