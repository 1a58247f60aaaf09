"""`report.md`, with its charts as SVG files."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dazoo_core.files import write_text
from dazoo_plugin_report.blocks import Report, Table
from dazoo_plugin_report.formats.figures import write_figures

# An underscore inside a word starts no emphasis. Entities, unlike backslashes, work in every dialect.
_ESCAPED = re.compile(r"[\\`*|]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^#")
_ENTITIES = re.compile(r"[$~]")


def write(report: Report, folder: Path) -> Path:
    """Write the file and return its path."""
    figures = write_figures(report, folder, "svg")
    paragraphs = [f"# {escaped(report.title)}", escaped(report.subtitle)]
    for section in report.sections:
        paragraphs += [f"## {escaped(section.title)}", *map(escaped, section.notes)]
        paragraphs += [f"> **{escaped(warning)}**" for warning in section.warnings]
        for block in section.blocks:
            body = "\n".join(_lines(block)) if isinstance(block, Table) else f"![Chart]({next(figures)})"
            paragraphs += [f"### {escaped(block.title)}", body, escaped(block.note)]
    write_text(folder / "report.md", "\n\n".join(filter(None, paragraphs)) + "\n")
    return folder / "report.md"


def escaped(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    text = _ESCAPED.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))
    return _ENTITIES.sub(lambda found: f"&#{ord(found[0])};", text)


def _lines(table: Table) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield line(map(escaped, (*table.keys, *table.columns)))
    yield line(["---"] * len(table.keys) + ["--:"] * len(table.columns))
    for labels, entries in table.rows:
        yield line(
            [*map(escaped, labels), *(f"**{escaped(e.shown)}**" if e.best else escaped(e.shown) for e in entries)]
        )
