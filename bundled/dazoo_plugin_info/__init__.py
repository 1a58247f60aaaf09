"""Help with names: `dazoo info`, and what a shell completes."""

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("info", f"{__name__}.command:info_command", "Show a method's paper, settings and options.")]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("describe", f"{__name__}.facts:describe", "The facts that dazoo info shows"),
        ExtensionSpec("completed_text", f"{__name__}.completion:Completed", "An option's type that a shell completes"),
    ]
