"""`report.html`: one file, with no script and nothing to fetch."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dazoo_core.files import write_text
from dazoo_plugin_report.blocks import Block, Chart, Report, Section
from dazoo_plugin_report.formats.figures import drawn


def write(report: Report, folder: Path) -> Path:
    """Write the file and return its path."""
    loader = PackageLoader("dazoo_plugin_report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(report=report, arranged=_arranged, picture=_picture)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _arranged(section: Section) -> dict[str, list[Block]]:
    """The open tables, the charts, the folded tables, and the confusion matrices, which fold together."""
    parts: dict[str, list[Block]] = {"tables": [], "charts": [], "details": [], "matrices": []}
    for block in section.blocks:
        if isinstance(block, Chart):
            parts["charts"].append(block)
        else:
            parts["matrices" if block.matrix else "details" if block.detail else "tables"].append(block)
    return parts


def _picture(chart: Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn(chart, 'svg')).decode()}"
