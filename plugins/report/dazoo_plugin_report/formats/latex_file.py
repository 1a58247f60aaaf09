"""`report.tex`, a document with its charts as PDF files, and each of its tables in a file that a paper can input."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from dazoo_core.files import write_text
from dazoo_plugin_report.blocks import Report, Section, Table
from dazoo_plugin_report.formats.figures import write_figures
from dazoo_plugin_report.formats.latex_table import caption, paper_tables, table_lines
from dazoo_plugin_report.formats.latex_text import escaped, stand_ins

TABLES_FOLDER = "report-tables"
_LONGEST_NAME = 150  # file systems allow 255 bytes
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,float}"""
_PICTURE = r"\includegraphics[width=0.65\linewidth,height=0.8\textheight,keepaspectratio]"


def write(report: Report, folder: Path) -> Path:
    """Write the files and return the document's path."""
    figures, names = write_figures(report, folder, "pdf"), set[str]()
    lines = [r"\begin{document}", rf"\section*{{{escaped(report.title)}}}", escaped(report.subtitle)]
    for section in report.sections:
        lines += ["", rf"\subsection*{{{escaped(section.title)}}}", *map(escaped, section.notes)]
        lines += [rf"\textbf{{{escaped(warning)}}}" for warning in section.warnings]
        for block in section.blocks:
            if not isinstance(block, Table):
                picture, text = f"{_PICTURE}{{{next(figures)}}}", caption(section, block.title, block.note)
                lines += ["", r"\begin{figure}[H]\centering", picture, text, r"\end{figure}"]
                continue
            for part in paper_tables(block, section):
                names.add(name := next(name for name in _names(section, block) if name not in names))
                lines += ["", *table_lines(part, section, "H", name)]
                _write_alone(folder / TABLES_FOLDER / f"{name}.tex", part, section)
    body = "\n".join([*lines, r"\end{document}", ""])
    write_text(folder / "report.tex", "\n".join([_PREAMBLE, *stand_ins(body), body]))
    return folder / "report.tex"


def _names(section: Section, table: Table) -> Iterator[str]:
    """A table keeps its file's name as the grid grows, so that a paper's `\\input` goes on working."""
    words = [*(section.facts[fact] for fact in ("dataset", "setting", "tune")), table.title]
    name = "-".join(re.findall(r"[a-z0-9]+", " ".join(words).lower()))[:_LONGEST_NAME]
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def _write_alone(path: Path, table: Table, section: Section) -> None:
    remarks = [r"Needs \usepackage{booktabs,graphicx}.", *map(escaped, section.warnings)]
    body = "\n".join([*table_lines(table, section, "tbp", path.stem), ""])
    write_text(path, "\n".join([*(f"% {remark}" for remark in remarks), *stand_ins(body), body]))
