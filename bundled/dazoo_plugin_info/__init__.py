"""What is on this machine: `dazoo list`, `info` and `cache`, and the names that a shell completes."""

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [
        CommandSpec("list", f"{__name__}.list_command:list_command", "List methods, backbones, datasets or plugins."),
        CommandSpec("info", f"{__name__}.info_command:info_command", "Show a method's paper, settings and options."),
        CommandSpec("cache", f"{__name__}.cache_command:cache_command", "Show or clear the cache."),
    ]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("available", f"{__name__}.catalogue:available", "What dazoo list shows"),
        ExtensionSpec("describe", f"{__name__}.facts:describe", "The facts that dazoo info shows"),
        ExtensionSpec("completed_text", f"{__name__}.completion:Completed", "An option's type that a shell completes"),
        ExtensionSpec("first_party", f"{__name__}.directory:first_party", "What the project's plugins offer"),
        ExtensionSpec("explain_missing", f"{__name__}.directory:explain_missing", "Say what to install"),
    ]
