"""`dazoo data`."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click
from rich.cells import cell_len

from dazoo_core.commands import print_json
from dazoo_core.errors import listing, printable

if TYPE_CHECKING:
    from dazoo_plugin_datasets.check import DataReport

_SHOWN = 20


@click.group("data")
def data_command() -> None:
    """Check a data set, or download one."""


@data_command.command("check")
@click.argument("data", required=False)
@click.option("--source", default="", metavar="DOMAINS", help="Check one task: its sources, or paths without DATA.")
@click.option("--target", default="", metavar="DOMAINS", help="Its targets.")
@click.option("--json", "as_json", is_flag=True, help="Print every finding, however many.")
def check_command(data: str | None, source: str, target: str, as_json: bool) -> None:
    """Count each domain's classes, and find mismatches, ignored and unreadable files, and images that occur twice.

    Exits with 1 if a file is unreadable or an image is in two domains.
    """
    from dazoo_plugin_datasets.check import check_data

    report = check_data(data, source, target)
    if as_json:
        print_json(dataclasses.asdict(report))
    else:
        findings = list(_findings(report)) or ["No problems found."]
        click.echo(printable("\n".join([*_table(report), "", *findings])))
    click.get_current_context().exit(0 if report.ok else 1)


@data_command.command("fetch")
@click.argument("name")
@click.option("--out", metavar="FOLDER", help="Where the data goes. By default, ./NAME.")
@click.option("--domains", default="", metavar="NAMES", help="Only these domains.")
@click.option("--mirror", metavar="URL", help="Take the files from URL/FILE instead of the official addresses.")
def fetch_command(name: str, out: str | None, domains: str, mirror: str | None) -> None:
    """Download a benchmark that has a direct official address. Its owners' terms apply."""
    from dazoo_plugin_datasets.fetch import fetch

    click.echo(f"Use it as {name}:{fetch(name, out, _names(domains), mirror)}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _table(report: "DataReport") -> Iterator[str]:
    """Plain columns, so that no name is cut to fit a terminal."""
    counts = report.counts
    rows = [["class", *counts]]
    rows += [
        [name, *(f"{own.get(name, 0):,}" for own in counts.values())] for name in sorted(set().union(*counts.values()))
    ]
    rows.append(["total", *(f"{sum(own.values()):,}" for own in counts.values())])
    for split in ("train", "val", "test"):
        if any(split in own for own in report.splits.values()):
            rows.append([f"  in {split}", *(f"{report.splits.get(name, {}).get(split, 0):,}" for name in counts)])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        padded = (" " * (width - cell_len(cell)) + cell for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join([name + " " * (widths[0] - cell_len(name)), *padded])


def _findings(report: "DataReport") -> Iterator[str]:
    for name, count in report.published.items():
        yield f"{name} has {sum(report.counts[name].values()):,} images; the published count is {count:,}."
    for name, classes in report.target_only_classes.items():
        yield f"{name} has classes that no source has, which needs --setting open-set: {listing(classes)}"
    for name, classes in report.missing_classes.items():
        yield f"{name} lacks classes that another domain has: {listing(classes)}"
    for name, count in report.repeated.items():
        yield f"{name} has {count:,} exact repeats of its own images."
    yield from (f"{name}: {words}" for name, words in report.value_ranges.items())
    for reason in dict.fromkeys(report.ignored.values()):
        yield from _some(f"Ignored {reason}", [path for path, why in report.ignored.items() if why == reason])
    yield from _some("Unlabelled images, which a source does not train on", report.unlabelled_sources)
    yield from _some("JPEGs that lack their end", report.cut_off)
    yield from _some("Unreadable files", report.unreadable)
    for title, pairs in (
        ("Images that are in two domains", report.shared),
        ("Images that are in two classes", report.conflicting),
        ("Images that are in two splits", report.across_splits),
    ):
        yield from _some(title, [" = ".join(pair) for pair in pairs])


def _some(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"{title}: {len(lines):,}" + (f" (--json lists all; the first {_SHOWN} follow)" * (len(lines) > _SHOWN))
        yield from (f"  {line}" for line in lines[:_SHOWN])
