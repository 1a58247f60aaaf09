"""`report.tex`: a document of booktabs tables, each of which can be pasted alone, with its charts as PDF files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dazoo_core.files import write_text
from dazoo_plugin_report.blocks import NEGATIVE_MARK, NOTHING, ORACLE_MARK, OVERLAP_MARK, Entry, Report, Section, Table
from dazoo_plugin_report.formats.figures import write_figures

_ROOM, _MOST_ROWS, _LONGEST_LABEL = 150, 42, 50
_REPLACEMENTS = str.maketrans(
    {own: f"\\{own}" for own in "&%$#_{}"}
    | {own: f"{{{own}}}" for own in "[]*"}  # these would be read as part of the \\ or the rule before them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
        "\N{MINUS SIGN}": "$-$",
        NOTHING: "--",
        ORACLE_MARK: r"$^\dagger$",
        OVERLAP_MARK: r"$^\ddagger$",
        NEGATIVE_MARK: r"$\downarrow$",
    }
)
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,float}"""
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def write(report: Report, folder: Path) -> Path:
    """Write the file and return its path."""
    figures = write_figures(report, folder, "pdf")
    lines = [r"\begin{document}", rf"\section*{{{escaped(report.title)}}}", escaped(report.subtitle)]
    for section in report.sections:
        lines += ["", rf"\subsection*{{{escaped(section.title)}}}", *map(escaped, section.notes)]
        lines += [rf"\textbf{{{escaped(warning)}}}" for warning in section.warnings]
        for block in section.blocks:
            if isinstance(block, Table):
                longest = block.widths(lambda entry: len(entry.shown))
                widths = [max(width, len(own)) + 2 for width, own in zip(longest, block.columns, strict=True)]
                for part in block.parts(widths, _ROOM - 20 * len(block.keys), _MOST_ROWS):
                    lines += _table(part, section)
            else:
                picture = (
                    rf"\includegraphics[width=0.65\linewidth,height=0.8\textheight,keepaspectratio]{{{next(figures)}}}"
                )
                caption = _caption(section, block.title, block.note)
                lines += ["", r"\begin{figure}[H]\centering", picture, caption, r"\end{figure}"]
    body = "\n".join([*lines, r"\end{document}", ""])
    write_text(folder / "report.tex", "\n".join([_PREAMBLE, *_stand_ins(body), body]))
    return folder / "report.tex"


def escaped(text: str) -> str:
    """Text that LaTeX prints as it is."""
    text = "".join(own if own.isprintable() else " " for own in text)
    return "{}".join(part.translate(_REPLACEMENTS) for part in re.split(r"(?<=[-',])(?=[-',])", text))  # no ligatures


def _stand_ins(text: str) -> Iterator[str]:
    """pdfLaTeX stops at a character that it has no glyph for. This makes it print the code point."""
    for own in sorted({own for own in text if not own.isascii()}):
        declaration = rf"\DeclareUnicodeCharacter{{{ord(own):04X}}}{{{{[U+{ord(own):04X}]}}}}"
        yield rf"\ifdefined\pdftexversion\ifcsname u8:\detokenize{{{own}}}\endcsname\else{declaration}\fi\fi"


def _caption(section: Section, title: str, note: str) -> str:
    text = f"{title}: {section.title}. {note} Chosen by {section.facts['selection'] or 'no rule'}."
    return rf"\caption{{{escaped(text)}}}"


def _table(table: Table, section: Section) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    longest = [max(len(labels[at]) for labels, _ in table.rows) for at in range(len(table.keys))]
    layout = "".join("l" if length <= _LONGEST_LABEL else "p{8cm}" for length in longest) + "r" * len(table.columns)
    yield from ["", r"\begin{table}[H]\centering\small", _caption(section, table.title, table.note), r"\smallskip"]
    yield from [_FIT, rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    yield from [line(map(escaped, (*table.keys, *table.columns))), r"\midrule"]
    for labels, entries in table.rows:
        yield line([*map(escaped, labels), *map(_entry, entries)])
    yield from [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]


def _entry(entry: Entry) -> str:
    text = rf"\textbf{{{escaped(entry.marked)}}}" if entry.best else escaped(entry.marked)
    return text + rf" {{\scriptsize {escaped(entry.aside)}}}" * bool(entry.aside)
