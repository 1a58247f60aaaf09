"""Taking part of a domain, so that the backbone need not see all of it."""

from collections.abc import Sequence

import numpy as np

from dazoo_core import Domain


def part(domain: Domain, rows: Sequence[int], most: int) -> Domain:
    """At most `most` of these rows, with each class's share kept. The choice is the same every time."""
    if len(rows) > most:
        shuffled = np.random.default_rng(0).permutation(rows).tolist()
        if labels := domain.labels:
            shuffled.sort(key=lambda row: labels[row] or "")
        rows = sorted(shuffled[at * len(shuffled) // most] for at in range(most))
    return domain if len(rows) == len(domain) else domain.subset(rows)
