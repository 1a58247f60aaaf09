"""How often the drift note appears, for other domains and for new images of the same one.

    python -m benchmarks.drift FEATURES

`FEATURES` is a folder of `DATASET.DOMAIN.npz` files, each with `labels` and one `(n, width)` array for each name in
`--arrays`. A ridge classifier fitted on half of a domain stands for a model adapted to it. The labels fit it and find
the pairs whose accuracy falls; the note itself sees none.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
import torch.nn.functional as F
from dazoo_plugin_drift.statistics import LARGEST_USUAL_SHIFT, Summary
from torch import Tensor

BATCHES = (20, 50, 200)
DRAWS = 10
FALL = 0.1  # a pair counts if accuracy falls by 10 points
KINDS = ("other domain", "same domain", "same, one class")
LIMITS = np.arange(0, 0.61, 0.05)


class Trial(NamedTuple):
    """One batch, and its shift from the domain that the model was fitted to."""

    dataset: str
    kind: str
    batch: int
    shift: float


def read(file: Path, arrays: Sequence[str]) -> tuple[Tensor, np.ndarray]:
    """A domain's features, each array at unit length and side by side, and its class names."""
    with np.load(file) as stored:
        parts = [F.normalize(torch.from_numpy(stored[name])) for name in arrays]
        return torch.cat(parts, dim=1), stored["labels"]


def trials(dataset: str, domains: Sequence[tuple[Tensor, np.ndarray]]) -> Iterator[Trial]:
    """Fit on half of each domain in turn, and draw batches from its other half and from the other domains."""
    classes = np.unique(np.concatenate([names for _, names in domains]))
    numbered = [(features, torch.from_numpy(classes.searchsorted(names))) for features, names in domains]
    for home, (features, labels) in enumerate(numbered):
        seen, unseen = torch.randperm(len(labels)).chunk(2)
        centre = features[seen].mean(dim=0)
        fitted = features[seen] - centre
        targets = F.one_hot(labels[seen], len(classes)).float()
        head = torch.linalg.solve(fitted.T @ fitted + torch.eye(len(centre)), fitted.T @ targets)
        summary = Summary.of(fitted, fitted @ head)
        assert summary is not None
        pools = [("same domain", features[unseen] - centre)]
        pools += [("same, one class", pools[0][1][labels[unseen] == label]) for label in labels[unseen].unique()[:5]]
        usual = ((pools[0][1] @ head).argmax(dim=1) == labels[unseen]).float().mean()
        for other, truth in numbered[:home] + numbered[home + 1 :]:
            if (((other - centre) @ head).argmax(dim=1) == truth).float().mean() <= usual - FALL:
                pools.append(("other domain", other - centre))
        for kind, pool in pools:
            for batch in BATCHES * DRAWS:
                rows = pool[torch.randperm(len(pool))[:batch]]
                yield Trial(dataset, kind, batch, summary.shift(rows, rows @ head))


def noted(found: Sequence[Trial], kind: str, limit: float) -> float:
    """The percentage of batches of a kind that get the note."""
    shifts = [trial.shift for trial in found if trial.kind == kind]
    return 100 * float(np.mean(np.array(shifts) > limit)) if shifts else float("nan")


def best_limit(found: Sequence[Trial]) -> float:
    """The limit with the fewest errors, where missed notes weigh as much as both kinds of needless ones."""
    needless = [(noted(found, KINDS[1], limit) + noted(found, KINDS[2], limit)) / 2 for limit in LIMITS]
    return float(
        LIMITS[np.argmin([wrong - noted(found, KINDS[0], at) for wrong, at in zip(needless, LIMITS, strict=True)])]
    )


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--arrays", default="siglip,dino", show_default=True, help="The arrays to join.")
def main(folder: Path, arrays: str) -> None:
    """Print the share of batches that get the note: by data set with a limit chosen on the others, then by size."""
    torch.manual_seed(0)
    found: list[Trial] = []
    for dataset in sorted({file.name.partition(".")[0] for file in folder.glob("*.npz")}):
        found += trials(dataset, [read(file, arrays.split(",")) for file in sorted(folder.glob(f"{dataset}.*.npz"))])

    def row(name: str, chosen: Sequence[Trial], limit: float) -> None:
        click.echo(f"{name:<16}{limit:>6.2f}" + "".join(f"{noted(chosen, kind, limit):>17.1f}" for kind in KINDS))

    click.echo(f"{'':<16}{'limit':>6}" + "".join(f"{kind:>17}" for kind in KINDS))
    for dataset in sorted({trial.dataset for trial in found}):
        others = [trial for trial in found if trial.dataset != dataset]
        row(dataset, [trial for trial in found if trial.dataset == dataset], best_limit(others))
    for batch in BATCHES:
        row(f"{batch} images", [trial for trial in found if trial.batch == batch], LARGEST_USUAL_SHIFT)


if __name__ == "__main__":
    main()
