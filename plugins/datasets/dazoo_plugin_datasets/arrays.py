"""Domains whose images come as arrays, not as files."""

import bisect
import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dazoo_core import Domain
from dazoo_core.interfaces import Split

Array = NDArray[Any]


def from_arrays(name: str, folder: Path, splits: Mapping[Split | None, tuple[Array, Sequence[str]]]) -> Domain:
    """A domain from the images and class names of each split. A domain without splits has the one key `None`."""
    arrays = [images for images, _ in splits.values()]
    starts = [0, *itertools.accumulate(map(len, arrays))]
    places = {split: f"{folder}/{name}/{split}" if split else f"{folder}/{name}" for split in splits}
    return Domain(
        name,
        [f"{places[split]}/{at}" for split, (images, _) in splits.items() for at in range(len(images))],
        [label for _, labels in splits.values() for label in labels],
        [split for split, (_, labels) in splits.items() if split for _ in labels] or None,
        functools.partial(_picture, arrays, starts),
    )


def _picture(arrays: Sequence[Array], starts: Sequence[int], at: int) -> Image.Image:
    which = bisect.bisect_right(starts, at) - 1
    return Image.fromarray(np.ascontiguousarray(arrays[which][at - starts[which]].squeeze(), np.uint8))
