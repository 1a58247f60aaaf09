"""What `bench` prints when it ends."""

from collections import Counter
from collections.abc import Sequence

from dazoo_core.commands import output
from dazoo_core.plugins.extensions import extension, has_extension
from dazoo_core.records import Cell


def print_summary(cells: Sequence[Cell]) -> None:
    """Print the report's table of means for these cells or, without the report plugin, each cell's score."""
    if has_extension("print_means"):
        extension("print_means")(cells)
    else:
        for key, score in ((cell.key, cell.headline) for cell in cells if cell.headline is not None):
            output.print(
                f"{key.method_label}, {key.backbone}, {key.task}, seed {key.seed}: {score:.1f}", soft_wrap=True
            )
    reasons = Counter((cell.key.method_label, cell.status, cell.reason) for cell in cells if cell.reason)
    for (method, status, reason), count in reasons.items():
        output.print(f"{method}: {count} cell{'s' * (count > 1)} {status}. {reason}", soft_wrap=True)
