"""Drawing charts with matplotlib."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dazoo_core.files import whole_file
from dazoo_plugin_report.blocks import ORACLE_MARK, Chart, Report, in_two_lines

FOLDER = "report-figures"
# Okabe and Ito's colours, which stay apart under colour blindness. The baseline comes first, and is black.
_COLOURS = ("#222222", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6d31", "#7b3294")
_MARKERS = "osD^vPX<>*p"
_WIDTH, _LEGEND_CHARACTERS, _LONGEST_LABEL = 5.8, 84, 44
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dazoo",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e5e5e5",
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def drawn(chart: Chart, kind: str) -> bytes:
    """The chart as an `svg` or `pdf` file."""
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _figure(chart).savefig(file, format=kind, metadata=_UNDATED[kind])
    return file.getvalue()


def write_figures(report: Report, folder: Path, kind: str) -> Iterator[str]:
    """Write each chart in turn, and give its path from the folder."""
    charts = (block for section in report.sections for block in section.blocks if isinstance(block, Chart))
    for number, chart in enumerate(charts, 1):
        with whole_file(folder / (path := f"{FOLDER}/figure-{number}.{kind}")) as scratch:
            scratch.write_bytes(drawn(chart, kind))
        yield path


def _figure(chart: Chart) -> Figure:
    labels = [_short(label) for label, _, _ in chart.legend]
    columns = _legend_columns(labels)
    height = 0.8 + 0.45 * len(chart.rows) if chart.rows else 3.0
    figure = Figure((_WIDTH, height + 0.19 * -(-len(labels) // columns) + 0.2 * chart.oracle), layout="constrained")
    axes = figure.subplots()
    for curve in chart.curves:
        style = _style(curve.colour, curve.marker, chart.joined)
        if any(curve.x_spread or curve.y_spread or ()):
            axes.errorbar(curve.x, curve.y, curve.y_spread, curve.x_spread, elinewidth=0.8, **style)
        else:
            axes.plot(curve.x, curve.y, **style)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, axisbelow=True)
    axes.grid(axis="x" if chart.rows else "both")
    if chart.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    if chart.x_ticks:
        axes.set_xticks(chart.x_ticks, [f"{x:g}" for x in chart.x_ticks])
    if chart.rows:
        axes.set_yticks(range(len(chart.rows)), [in_two_lines(_short(row)) for row in chart.rows])
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
        for row in range(0, len(chart.rows), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", zorder=0, linewidth=0)
    if chart.oracle:
        axes.set_title(f"{ORACLE_MARK} Oracle: chosen with target labels", color="#b3261e", fontsize=9)
    handles = [Line2D([], [], **_style(colour, marker, chart.joined)) for _, colour, marker in chart.legend]
    figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False, columnspacing=1, handletextpad=0.3
    )
    return figure


def _legend_columns(labels: list[str]) -> int:
    """As many as fit. A legend fills one column after another."""
    lengths = np.array([len(label) + 6 for label in labels])
    counts = range(2, min(len(labels), 8) + 1)
    return max((n for n in counts if sum(map(max, np.array_split(lengths, n))) <= _LEGEND_CHARACTERS), default=1)


def _style(colour: int | None, marker: int, joined: bool) -> dict[str, Any]:
    return {
        "color": "#999999" if colour is None else _COLOURS[colour % len(_COLOURS)],
        "marker": _MARKERS[marker % len(_MARKERS)],
        "markersize": 5,
        "linestyle": "-" if joined else "",
        "linewidth": 1.2,
    }


def _short(label: str) -> str:
    label = "".join(character if character.isprintable() else " " for character in label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[:26]}…{label[-17:]}"
