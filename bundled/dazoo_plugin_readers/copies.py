"""Images with the same content, within a domain and between two."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from dazoo_core.data import UNREADABLE

Pairs = list[tuple[int, int]]
"""The rows of an image and of a copy of it."""


def repeats(keys: NDArray[Any]) -> Pairs:
    """Each image that repeats an earlier one of its domain, after that one. `keys` are the images' hashes."""
    first: dict[bytes, int] = {}
    listed = keys.tolist()
    if len(set(listed)) == len(listed):
        return []
    return [
        (at, row) for row, key in enumerate(listed) if (at := first.setdefault(key, row)) != row and key != UNREADABLE
    ]


def differing(pairs: Pairs, values: Sequence[str | None] | None) -> Pairs:
    """The pairs whose two images both have a class, or a split, and not the same."""
    return [pair for pair in pairs if values and len({values[row] for row in pair} - {None}) == 2]


def shared(keys: NDArray[Any], others: NDArray[Any]) -> Pairs:
    """Each image of the second domain that the first has too, after its row there."""
    listed = others.tolist()
    if not (both := set(listed).intersection(keys.tolist()) - {UNREADABLE}):
        return []
    rows = {key: row for row, key in enumerate(keys.tolist()) if key in both}
    return [(rows[key], row) for row, key in enumerate(listed) if key in both]
