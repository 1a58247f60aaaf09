"""Measure what each selection rule loses to the oracle, and test the choice of a default on data it has not seen.

python -m benchmarks.selection run DATA --out runs/rules
python -m benchmarks.selection score runs/rules
"""

import dataclasses
import itertools
import multiprocessing
import random
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

import click

from dazoo_core import Cell, Dataset, Domain, bench, choose, load_dataset, quiet, read_cells

# Each is a folder of DATA.
TASKS = {
    "aerial": "eurosat:nwpu,nwpu:eurosat",
    "bloodcells": "bccd:jtsc,jtsc:bccd",
    "characters": "fonts:street,street:fonts",
    "digits": "mnist:usps,usps:mnist",
    "office31": "amazon:webcam,webcam:amazon",
    "pacs": "photo:cartoon,cartoon:photo",
    "plants": "lab:field,field:lab",
}
METHODS = {
    "closed-set": "source-only,dann,cdan,afn,mdd,mcc",
    "partial": "source-only,dann,mcc,pada",
    "open-set": "source-only,dann,mcc,osbp",
}
BACKBONE, SIZE = "resnet18.tv_in1k", 112
MOST_IMAGES = 500  # of a domain, so that the whole study takes about ten minutes on one core


def sampled(domain: Domain) -> Domain:
    """At most `MOST_IMAGES` of a domain, at random, so that its classes stay as uneven as they are."""
    rows = sorted(random.Random(0).sample(range(len(domain)), min(len(domain), MOST_IMAGES)))
    labels, reader = domain.labels or (), domain.reader
    return Domain(
        domain.name,
        paths=[domain.paths[row] for row in rows],
        labels=[labels[row] for row in rows],
        reader=(lambda at: reader(rows[at])) if reader else None,
    )


def first_half_of_classes(dataset: Dataset) -> list[str]:
    """The known classes of an open-set task, and the target's of a partial one."""
    classes = sorted({str(label) for label in dataset.domains[0].labels or ()})
    return classes[: (len(classes) + 1) // 2]


@click.group(help=__doc__)
def main() -> None:
    pass


def train_methods(data: Path, out: Path, name: str, setting: str, task: str) -> None:
    """One task's grid, on one core."""
    whole = load_dataset(f"digits:{data / name}" if name == "digits" else data / name)
    dataset = dataclasses.replace(whole, domains=[sampled(domain) for domain in whole.domains])
    with quiet():
        bench(
            data=dataset,
            setting=setting,
            known=() if setting == "closed-set" else first_half_of_classes(dataset),
            tasks=task,
            methods=METHODS[setting],
            backbones=BACKBONE,
            size=SIZE,
            tune="head",
            select="source-validation",  # any rule but `last` has all checkpoints judged
            device="cpu",
            jobs=1,
            out=out / name / setting / task.replace(":", "-"),
        )


@main.command()
@click.argument("data", type=Path)
@click.option("--out", type=Path, required=True, help="Where the grids are kept. The same command resumes.")
@click.option("--jobs", default=2, help="Tasks to train at once.")
def run(data: Path, out: Path, jobs: int) -> None:
    """Train every method on every task, and store each rule's score of each checkpoint."""
    grids = [(name, setting, task) for setting in METHODS for name in TASKS for task in TASKS[name].split(",")]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for grid in [pool.submit(train_methods, data, out, *grid) for grid in grids]:
            grid.result()


def losses(grids: Sequence[Sequence[Cell]], among: str) -> dict[str, float]:
    """The points that each rule loses to the oracle, averaged over its choices in some grids."""
    rules = set.intersection(
        *(set(judged.rules) for cells in grids for cell in cells for judged in cell.result.history)
    )

    def mean_score(rule: str) -> float:
        return fmean(cell.headline or 0.0 for cells in grids for cell in choose(cells, rule, among))

    best = mean_score("oracle")
    return {rule: best - mean_score(rule) for rule in [*sorted(rules), *["last"] * (among == "checkpoint")]}


def held_out_loss(by_data: dict[str, dict[str, float]], rules: Sequence[str]) -> tuple[float, list[str]]:
    """The mean loss on each data set of the rule that is best on the others, and the rules that were so chosen."""
    chosen = {
        name: min(rules, key=lambda rule: sum(lost[rule] for other, lost in by_data.items() if other != name))
        for name in by_data
    }
    return fmean(by_data[name][rule] for name, rule in chosen.items()), list(chosen.values())


@main.command()
@click.argument("out", type=Path)
def score(out: Path) -> None:
    """Print each rule's loss by data set, and the loss of choosing the rule on the other data sets."""
    for setting, among in itertools.product(METHODS, ("checkpoint", "method")):
        by_data = {name: losses(list(map(read_cells, (out / name / setting).iterdir())), among) for name in TASKS}
        rules = sorted(set.intersection(*map(set, by_data.values())))
        means = {rule: fmean(lost[rule] for lost in by_data.values()) for rule in rules}
        click.echo(f"\n{setting}, choosing the {among}: mean, then {', '.join(TASKS)}")
        for rule in sorted(rules, key=means.__getitem__):
            click.echo(f"{rule:26}{means[rule]:6.1f} |" + "".join(f"{lost[rule]:6.1f}" for lost in by_data.values()))
        loss, chosen = held_out_loss(by_data, rules)
        click.echo(f"{'chosen on the other six':26}{loss:6.1f} | {', '.join(chosen)}")


if __name__ == "__main__":
    main()
