"""What the shell offers for the value of an option or argument."""

import click
from click.shell_completion import CompletionItem

from dazoo_core.plugins.registry import registry
from dazoo_core.settings import SETTINGS


def _choices(name: str | None) -> list[str] | None:
    if name in ("method", "methods", "name"):
        return registry().names("methods")
    if name == "select":
        return ["auto", "last", "oracle", *(s.name for s, _ in registry().offers("metrics") if not s.needs_labels)]
    if name == "launcher":
        return registry().names("launchers")
    if name == "setting":
        return list(SETTINGS)
    fixed = {"tune": ["all", "head", "lora"], "tasks": ["pairs", "leave-one-out"]}
    return fixed.get(name or "")


class Completed(click.types.StringParamType):
    """Text that completes to a name where the choices are known, also after a comma, and otherwise to a path."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if (choices := _choices(param.name)) is None:
            return [CompletionItem(incomplete, type="file")]
        before, comma, last = incomplete.rpartition(",")
        return [CompletionItem(before + comma + choice) for choice in choices if choice.startswith(last)]
