"""Measure what each selection rule loses to the oracle, and test the choice of a default on data it has not seen.

python -m benchmarks.selection run DATA --out runs/rules
python -m benchmarks.selection score runs/rules
"""

import dataclasses
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from dazoo_core import Dataset, Domain, bench, load_dataset, quiet

# Each is a folder of DATA. Every domain is a target at least once.
TASKS = {
    "aerial": "eurosat:nwpu,nwpu:rsscn7,rsscn7:eurosat",
    "bloodcells": "bccd:cellavision,cellavision:jtsc,jtsc:bccd",
    "characters": "fonts:street,street:fonts",
    "digits": "mnist:mnist_m,usps:mnist,mnist:usps",
    "office31": "amazon:webcam,webcam:dslr,dslr:amazon",
    "pacs": "photo:cartoon,cartoon:sketch,sketch:art_painting,art_painting:photo",
    "plants": "lab:field,field:lab",
}
METHODS = {
    "closed-set": "source-only,dann,cdan,afn,mdd,mcc",
    "partial": "source-only,dann,afn,mcc,pada",
    "open-set": "source-only,dann,afn,mcc,osbp",
}
BACKBONE, SIZE = "resnet18.tv_in1k", 128
MOST_IMAGES = 600  # of a domain, so that the whole study takes a quarter of an hour on one core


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


if __name__ == "__main__":
    main()
