"""Measure each method on PACS beside source-only, and write the table in docs/zoo.md.

python benchmarks/zoo.py PACS --out runs/zoo
"""

import random
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from dazoo_core import Dataset, Domain, RunConfig, bench, load_dataset, read_cells
from dazoo_core.files import write_text
from dazoo_core.grid import run_cells

PAGE = Path(__file__).parents[1] / "docs" / "zoo.md"
BASELINE = "source-only"
SINGLE_SOURCE = "dan jan coral mcd adda bsp pada fixmatch srdc shot"
MULTI_SOURCE = "m3sda mfsan dctn simpal"
FROM_SAVED_RUN = ("adabn", "tent")
FROM_PHOTO = ("photo:art_painting", "photo:cartoon", "photo:sketch")
FROZEN = {"tune": "head", "size": 224, "cached_views": 2}


@dataclass(frozen=True)
class Column:
    """One grid: methods with their default options, on the same work."""

    title: str
    methods: str
    tasks: int
    grid: dict[str, Any]
    equal_classes: bool = False


COLUMNS = {
    "pairs": Column("One source", f"dann cdan afn mdd mcc {SINGLE_SOURCE}", 12, FROZEN | {"tasks": "pairs"}),
    "multi": Column("Three sources", f"{SINGLE_SOURCE} {MULTI_SOURCE}", 4, FROZEN | {"tasks": "leave-one-out"}),
    "equal": Column("Three sources, equal classes", "dan pada", 4, FROZEN | {"tasks": "leave-one-out"}, True),
    "partial": Column(
        "Partial",
        "dann pada",
        12,
        FROZEN | {"tasks": "pairs", "setting": "partial", "known": "dog,elephant,giraffe,guitar"},
    ),
    "generalization": Column(
        "Generalization", "coral irm vrex groupdro swad", 4, FROZEN | {"setting": "generalization"}
    ),
    "equal-generalization": Column(
        "Generalization, equal classes", "vrex", 4, FROZEN | {"setting": "generalization"}, True
    ),
    "tuned": Column(
        "Tuned, 64 px",
        "mixstyle adabn tent",
        len(FROM_PHOTO),
        {"tasks": FROM_PHOTO, "tune": "all", "size": 64, "steps": 200, "augment": "flip", "select": "last"},
    ),
}


def with_equal_classes(dataset: Dataset) -> Dataset:
    """Each domain with every class cut, at random, to the size of its smallest."""
    domains = []
    for domain in dataset.domains:
        by_class = defaultdict(list)
        for path, label in zip(domain.paths, domain.labels or (), strict=True):
            by_class[label].append(path)
        count = min(map(len, by_class.values()))
        paths = [path for own in by_class.values() for path in random.Random(0).sample(sorted(own), count)]
        domains.append(Domain(domain.name, paths, [label for label in by_class for _ in range(count)]))
    return Dataset(f"{dataset.name}-equal", domains)


def measure(column: Column, folder: str, out: Path, only: Sequence[str], jobs: int) -> None:
    """Run the cells that are not yet done."""
    data = with_equal_classes(load_dataset(folder)) if column.equal_classes else folder
    methods = [name for name in column.methods.split() if name in only or not only]
    trained = [BASELINE, *(name for name in methods if name not in FROM_SAVED_RUN)]
    cells = bench(data=data, out=out, methods=trained, backbones="resnet18.tv_in1k", jobs=jobs, **column.grid)
    adapted = [
        RunConfig(
            data=data,
            out=out,
            method=method,
            start=cell.folder,
            target=cell.key.target,
            variant=f"from-{cell.key.sources}",
            augment=column.grid["augment"],
            select="last",
        )
        for cell in cells
        for method in methods
        if method in FROM_SAVED_RUN and cell.key.method == BASELINE
    ]
    if adapted:
        run_cells(adapted, out, jobs)


def means(column: Column, out: Path) -> dict[str, float]:
    """Each method's mean accuracy, if it has finished every task."""
    scores = defaultdict(list)
    for cell in read_cells(out):
        if cell.headline is not None:
            scores[cell.key.method].append(cell.headline)
    return {method: round(statistics.mean(own), 1) for method, own in scores.items() if len(own) == column.tasks}


def table(scores: dict[str, dict[str, float]]) -> str:
    """A row for each method and a column for each grid, with the gain over source-only."""

    def entry(method: str, own: dict[str, float]) -> str:
        if method not in own:
            return ""
        return f"{own[method]:.1f}" + ("" if method == BASELINE else f" ({own[method] - own[BASELINE]:+.1f})")

    methods = dict.fromkeys([BASELINE, *(name for column in COLUMNS.values() for name in column.methods.split())])
    rows = [["Method", *(column.title for column in COLUMNS.values())], ["---", *["---:"] * len(COLUMNS)]]
    rows += [[f"`{method}`", *(entry(method, scores[name]) for name in COLUMNS)] for method in methods]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


@click.command(help=__doc__)
@click.argument("data")
@click.option("--out", type=Path, required=True, help="Where the grids are kept. The same command resumes.")
@click.option("--column", "columns", type=click.Choice(list(COLUMNS)), multiple=True, help="Run only these columns.")
@click.option("--method", "methods", multiple=True, help="Run only these methods.")
@click.option("--jobs", default=0, help="Cells to run at once; 0 chooses.")
def main(data: str, out: Path, columns: Sequence[str], methods: Sequence[str], jobs: int) -> None:
    for name in columns or COLUMNS:
        measure(COLUMNS[name], data, out / name, methods, jobs)
    scores = {name: means(column, out / name) for name, column in COLUMNS.items()}
    click.echo(text := table(scores))
    missing = [
        f"{method} ({name})"
        for name, column in COLUMNS.items()
        for method in (BASELINE, *column.methods.split())
        if method not in scores[name]
    ]
    if missing:
        raise click.ClickException(f"{PAGE.name} is unchanged, because these have not finished: {', '.join(missing)}.")
    page = PAGE.read_text(encoding="utf-8")
    write_text(PAGE, re.sub(r"(?s)(?<=<!-- table -->\n\n).*?(?=\n<!-- /table -->)", text, page))


if __name__ == "__main__":
    main()
