"""`report.html`: one file, with no script and nothing to fetch."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dazoo_core.files import write_text
from dazoo_plugin_report.blocks import Block, Chart, Report, Section

PAGE = "report.html"


def write(report: Report, folder: Path) -> Path:
    """Write the file and return its path."""
    loader = PackageLoader("dazoo_plugin_report")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(report=report, arranged=_arranged, picture=_picture)
    write_text(folder / PAGE, page)
    return folder / PAGE


def is_page_of_first_release(path: Path) -> bool:
    """Release 0.1 kept no note of the files that it wrote. Its page has our title, and does not name its generator."""
    text = path.read_bytes() if path.is_file() else b""
    return b": dazoo report</title>" in text and b'<meta name="generator"' not in text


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
    from dazoo_plugin_report.formats.figures import drawn  # here, so that a report with no page needs no matplotlib

    return f"data:image/svg+xml;base64,{base64.b64encode(drawn(chart, 'svg')).decode()}"
