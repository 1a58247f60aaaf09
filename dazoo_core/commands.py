"""What commands share, also those of plugins: options made from a config, and standard output."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dazoo_core.errors import DazooError
from dazoo_core.progress import PlainConsole

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["config_options", "given", "output", "parse_settings", "print_json"]

Command = TypeVar("Command", bound=Callable[..., Any])

output = PlainConsole()
"""Standard output. It prints users' text as it is."""


def config_options(config: "type[BaseModel]", skip: Collection[str] = ()) -> Callable[[Command], Command]:
    """Add an option for each field of a config. Values stay text, for the config to check; see `given`."""

    def decorate(command: Command) -> Command:
        for name, field in reversed(config.model_fields.items()):
            if name in skip:
                continue
            about: dict[str, Any] = {"help": field.description or "", "metavar": name.rpartition("_")[2].upper()}
            default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
            if field.is_required():
                about["required"] = True
            elif field.annotation is bool:
                about |= {"is_flag": True, "default": None}
            elif default not in (None, ""):
                about["help"] += f"  [default: {default}]"
            command = click.option(f"--{name.replace('_', '-')}", **about)(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {name: value for name, value in options.items() if value is not None}


def parse_settings(texts: Sequence[str]) -> dict[str, dict[str, Any]]:
    """From `OWNER.OPTION=VALUE` texts to options by owner. A value is JSON if it parses, otherwise text."""
    found: dict[str, dict[str, Any]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        owner, _, option = key.strip().rpartition(".")
        if not (equals and option):
            raise DazooError(f"Cannot read --set {text}. Write it as --set method.OPTION=VALUE.")
        try:
            parsed = json.loads(value)
        except ValueError:
            parsed = value.strip()
        found.setdefault(owner.lower() or "method", {})[option] = parsed
    return found


def print_json(value: Any) -> None:
    """Print JSON and nothing else."""
    click.echo(json.dumps(value, indent=2, default=str))
