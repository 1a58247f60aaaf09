"""Drawing the same points twice: by domain and by class."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from dazoo_core.files import whole_file

FORMATS = (".png", ".pdf", ".svg")
_UNLABELLED = (0.75, 0.75, 0.75, 1.0)
_MOST_IN_LEGEND = 20
_LONGEST_NAME = 24


def draw(path: Path, title: str, places: NDArray[Any], domains: Sequence[str], labels: Sequence[str | None]) -> None:
    """Save the picture. Names are never read as formulas."""
    with mpl.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(11, 6.2), layout="constrained")
        figure.suptitle(title)
        left, right = figure.subplots(1, 2)
        _scatter(left, "By domain", places, domains)
        _scatter(right, "By class", places, labels)
        with whole_file(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def _scatter(axes: Axes, heading: str, places: NDArray[Any], groups: Sequence[str | None]) -> None:
    names = sorted({name for name in groups if name})
    if len(names) <= _MOST_IN_LEGEND:
        palette = mpl.colormaps["tab10" if len(names) <= 10 else "tab20"](np.arange(len(names)))
    else:
        palette = mpl.colormaps["turbo"](np.linspace(0, 1, len(names)))
    colours = dict(zip(names, map(tuple, palette), strict=True))
    order = np.random.default_rng(0).permutation(len(places))  # so that no group hides the others
    shades = [colours.get(groups[at] or "", _UNLABELLED) for at in order]
    axes.scatter(
        places[order, 0], places[order, 1], c=shades, s=float(np.clip(20_000 / len(places), 2, 30)), linewidths=0
    )
    axes.set(title=heading, xticks=[], yticks=[])
    if len(names) > _MOST_IN_LEGEND:
        axes.set_xlabel(f"{len(names):,} groups, too many to name")
        return
    keys = [*colours.items(), *([("no label", _UNLABELLED)] if not all(groups) else [])]
    axes.legend(
        [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour in keys],
        [name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name, _ in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=4 if max(len(name) for name, _ in keys) <= 14 else 2,
        frameon=False,
    )
