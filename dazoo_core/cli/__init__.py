"""The `dazoo` command. Each subcommand is a thin shell over a public function, loaded on first use."""

import atexit
import gc
import sys

import click
from click.shell_completion import CompletionItem

from dazoo_core.errors import explain, printable
from dazoo_core.host import take_over_process
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.plugins.registry import registry
from dazoo_core.plugins.specs import CommandSpec

_CORE_COMMANDS = [
    CommandSpec("train", f"{__name__}.train:train_command", "Train one model."),
    CommandSpec("bench", f"{__name__}.bench:bench_command", "Cross methods with backbones, tasks and seeds."),
]


def _use_plugin_files(ctx: click.Context, _: click.Parameter, files: tuple[str, ...]) -> None:
    for file in () if ctx.resilient_parsing else files:
        extension("use_plugin_file")(file)


_PLUGIN_OPTION = click.Option(
    ["--plugin"],
    multiple=True,
    metavar="FILE.py",
    is_eager=True,
    expose_value=False,
    callback=_use_plugin_files,
    help="Also use the methods that this file defines.",
)


def _adopted(command: click.Command) -> click.Command:
    """The command with `--plugin` and shell completion."""
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _adopted(subcommand)
    elif _PLUGIN_OPTION not in command.params:
        command.params.append(_PLUGIN_OPTION)
    for parameter in command.params if has_extension("completed_text") else ():
        if parameter.type is click.STRING:
            parameter.type = extension("completed_text")()
    return command


class _Commands(click.Group):
    def _specs(self) -> dict[str, CommandSpec]:
        return {spec.name: spec for spec in (*(spec for spec, _ in registry().offers("commands")), *_CORE_COMMANDS)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._specs())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for spec in _CORE_COMMANDS:
            if spec.name == cmd_name:
                return _adopted(spec.load())
        installable = extension("first_party")("commands") if has_extension("first_party") else ()
        if cmd_name in self._specs() or cmd_name in installable:
            return _adopted(registry().find("commands", cmd_name)[0].load())
        return None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        # From the specs: click's own way loads every command for its help.
        named = [CompletionItem(n, help=s.summary) for n, s in self._specs().items() if n.startswith(incomplete)]
        return named + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, spec.summary) for name, spec in sorted(self._specs().items())])


@click.group(
    cls=_Commands,
    params=[_PLUGIN_OPTION],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="dazoo")
@click.option("--debug", is_flag=True, expose_value=False, help="Show the traceback of an error.")
def dazoo() -> None:
    """Train on labelled images from one place, and do well on unlabelled images from another."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. Any error ends in one message, unless `--debug` stands anywhere in it."""
    if arguments is None:
        arguments = sys.argv[1:]
        take_over_process()
        atexit.register(gc.freeze)  # or Python's exit spends over a second collecting torch's modules
    try:
        status = dazoo.main([a for a in arguments if a != "--debug"], "dazoo", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort as error:
        click.echo(str(error.__cause__ or "") or "Stopped. The same command goes on from here.", err=True)
        status = 130
    except Exception as error:
        if "--debug" in arguments:
            raise
        click.echo(printable(f"Error: {explain(error)}"), err=True)
        status = 1
    sys.exit(status if isinstance(status, int) else 0)
