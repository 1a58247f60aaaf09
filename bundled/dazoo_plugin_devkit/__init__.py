"""For the authors of plugins: a single file or a package to start from, and the conformance kit."""

from dazoo_core import CommandSpec, hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("plugin", f"{__name__}.command:plugin_command", "Start a plugin, or check one.")]


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("testing", f"{__name__}.testing", "The names of dazoo_core.testing"),
        ExtensionSpec("use_plugin_file", f"{__name__}.single_file:use_plugin_file", "--plugin FILE.py"),
        ExtensionSpec("import_plugin_file", f"{__name__}.single_file:import_plugin_file", "Run such a file"),
    ]
