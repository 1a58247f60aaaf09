"""Ranking backbones by LogME, and plotting features."""

from dazoo_core import CommandSpec, hookimpl


@hookimpl
def dazoo_commands() -> list[CommandSpec]:
    return [
        CommandSpec("rank", f"{__name__}.commands:rank_command", "Rank backbones by LogME on the labelled source."),
        CommandSpec("embed", f"{__name__}.commands:embed_command", "Plot features by t-SNE; measure the domain gap."),
    ]
