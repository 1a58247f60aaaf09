"""The one way in which seeds are averaged: for `bench`'s table, for reports and for the table of results."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class SeedMean(NamedTuple):
    """A mean over tasks and seeds. With `seeds` 0 it is over whatever there is, and compares with no other."""

    value: float
    spread: float | None
    seeds: int
    tasks: int


def seed_mean(scores: ArrayLike) -> SeedMean | None:
    """Average each seed over the tasks, then the seeds. A seed counts only if it has every task.

    Args:
        scores: A row for each task and a column for each seed, with `None` or NaN where there is no score.

    Returns:
        The mean and its standard deviation over seeds, or `None` if there is no score at all.

    Example:
        >>> seed_mean([[60, 70, 99], [80, 70, None]])
        SeedMean(value=70.0, spread=0.0, seeds=2, tasks=2)
    """
    values = np.asarray(scores, float)
    present = ~np.isnan(values)
    if not present.any():
        return None
    if len(whole := values[:, present.all(0)].mean(0)):
        spread = float(whole.std(ddof=1)) if len(whole) > 1 else None
        return SeedMean(float(whole.mean()), spread, len(whole), len(values))
    tasks = present.any(1)
    return SeedMean(float(np.nanmean(values[tasks], 1).mean()), None, 0, int(tasks.sum()))
