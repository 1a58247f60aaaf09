"""`dazoo rank` and `dazoo embed`."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import click
from rich import box
from rich.table import Table
from rich.text import Text

from dazoo_core.commands import config_options, given, output, print_json
from dazoo_core.records import RunFolder

from .config import EmbedConfig, RankConfig

_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command("rank")
@click.argument("data", required=False)
@config_options(RankConfig, skip=("data",))
@_JSON
def rank_command(as_json: bool, **options: Any) -> None:
    """Rank backbones by LogME on the labelled source, without training. Without DATA, --source is a folder."""
    config = RankConfig(**given(options))

    from .ranking import rank

    ranking = rank(config)
    if as_json:
        print_json([dataclasses.asdict(ranked) for ranked in ranking])
        return
    title = f"LogME on {'+'.join(config.source)}, {ranking[0].images:,} images. Higher is better."
    facts = [
        (
            backbone_row.name,
            f"{backbone_row.logme:.3f}",
            f"{backbone_row.parameters / 1e6:.1f} M",
            str(backbone_row.size),
            f"{backbone_row.images_per_second:,.0f}",
        )
        for backbone_row in ranking
    ]
    output.print(_table(title, ("LogME", "weights", "px", "images/s"), facts))
    if ranking[0].oracle:
        scores = [
            (backbone_row.name, *(f"{score:.3f}" for score in backbone_row.oracle.values())) for backbone_row in ranking
        ]
        output.print(
            _table("ORACLE: LogME on other domains' labels. It does not set the order.", ranking[0].oracle, scores)
        )


def _table(title: str, headings: Iterable[str], rows: Iterable[Iterable[str]]) -> Table:
    table = Table(title=Text(title), box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, min_width=len(title))
    table.add_column("backbone", overflow="fold")
    for heading in headings:
        table.add_column(Text(heading), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


@click.command("embed")
@click.argument("what", metavar="DATA|RUN")
@config_options(EmbedConfig, skip=("run",))
@_JSON
def embed_command(what: str, as_json: bool, **options: Any) -> None:
    """Plot features by domain and by class, and give each pair of domains its proxy A-distance.

    Give DATA with --backbone, or the folder of a finished run.
    """
    is_run = RunFolder(what).result.is_file()
    if options["data"] and not is_run:
        raise click.UsageError(f"--data goes with the folder of a finished run, which {what} is not.")
    config = EmbedConfig(**given(options | {"run" if is_run else "data": what}))

    from .embedding import embed

    embedding = embed(config)
    if as_json:
        print_json(dataclasses.asdict(embedding))
        return
    if embedding.distances:
        table = Table("domain", "domain", "proxy A-distance", caption="0 is alike, 2 is apart.")
        for pair in embedding.distances:
            gap = pair["proxy_a_distance"]
            table.add_row(*map(Text, pair["domains"]), "too few images" if gap is None else f"{gap:.2f}")
        output.print(table)
    output.print(f"The picture is {embedding.picture}, and its points are in {embedding.points}", soft_wrap=True)
