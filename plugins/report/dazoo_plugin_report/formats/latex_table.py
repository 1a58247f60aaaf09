"""One booktabs table, under the names that a paper uses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dazoo_plugin_report.blocks import Entry, Section, Table
from dazoo_plugin_report.formats.latex_text import escaped

# In characters. The twelve tasks of four domains, with their spreads, still fit, and shrink to a legible size.
_ROOM, _ROOM_FOR_A_LABEL, _LONGEST_LABEL = 200, 20, 50
_MOST_ROWS = 42  # more would run off the page
_NAMING_KEYS = ("backbone", "method", "task", "winner")
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def paper_tables(table: Table, section: Section) -> Iterator[Table]:
    """The table with display names, which its note explains. One that no page would hold comes in parts."""
    titles, used = section.titles, set[str]()

    def titled(name: str) -> str:
        used.add(name)
        return titles.get(name, name)

    columns = table.columns
    if set(columns) - {"mean"} <= titles.keys():  # and not, say, classes
        columns = ["Mean" if name == "mean" else titled(name) for name in columns]
    rows = [
        ([titled(label) if key in _NAMING_KEYS else label for key, label in zip(table.keys, labels, strict=True)], row)
        for labels, row in table.rows
    ]
    legend = "; ".join(dict.fromkeys(line for name in sorted(used) for line in section.legend.get(name, ())))
    about = f"{table.about} {legend}." if legend else table.about
    table = replace(table, keys=[key.capitalize() for key in table.keys], columns=columns, rows=rows, about=about)
    if table.keys[0] == "Backbone" and len(table.keys) > 1 and len({labels[0] for labels, _ in rows}) == 1:
        title, rows = f"{table.title} with {rows[0][0][0]}", [(labels[1:], row) for labels, row in rows]
        table = replace(table, title=title, keys=table.keys[1:], rows=rows)
    longest = table.widths(lambda entry: len(entry.shown))
    widths = [max(width, len(name)) + 2 for width, name in zip(longest, columns, strict=True)]
    return table.parts(widths, _ROOM - _ROOM_FOR_A_LABEL * len(table.keys), _MOST_ROWS)


def caption(section: Section, title: str, note: str) -> str:
    """All that a reader needs, since a pasted table leaves the report's headings behind."""
    text = f"{title}: {section.title}. {note} Chosen by {section.facts['selection'] or 'no rule'}."
    return rf"\caption{{{escaped(text)}}}"


def table_lines(table: Table, section: Section, placement: str, label: str) -> Iterator[str]:
    """A `table` environment."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    longest = [max(len(labels[at]) for labels, _ in table.rows) for at in range(len(table.keys))]
    layout = "".join("l" if length <= _LONGEST_LABEL else "p{8cm}" for length in longest) + "r" * len(table.columns)
    yield from [rf"\begin{{table}}[{placement}]\centering\small", caption(section, table.title, table.note)]
    yield from [rf"\label{{tab:{label}}}", r"\smallskip", _FIT, rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    yield from [line(map(escaped, (*table.keys, *table.columns))), r"\midrule"]
    for labels, entries in table.rows:
        yield line([*map(escaped, labels), *map(_entry, entries)])
    yield from [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]


def _entry(entry: Entry) -> str:
    text = rf"\textbf{{{escaped(entry.marked)}}}" if entry.best else escaped(entry.marked)
    return text + rf" {{\scriptsize {escaped(entry.aside)}}}" * bool(entry.aside)
