"""A small real benchmark that needs no download."""

from dazoo_core import CommandSpec, DatasetSpec, hookimpl


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [CommandSpec("demo", f"{__name__}.command:demo_command", "Run a small benchmark, with no download.")]


@hookimpl
def dazoo_datasets() -> list[DatasetSpec]:
    return [
        DatasetSpec("demo-digits", f"{__name__}.digits:two_domains", "Handwritten digits in two styles; no folder"),
        DatasetSpec("demo-digits-4", f"{__name__}.digits:four_domains", "Handwritten digits in four styles; no folder"),
    ]
