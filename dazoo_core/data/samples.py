"""Images of one or more domains, as arrays in an order that betrays no label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dazoo_core.data.images import to_square
from dazoo_core.data.index import failure, read_image
from dazoo_core.data.store import KEY, Array
from dazoo_core.errors import DazooError
from dazoo_core.files import digest
from dazoo_core.interfaces.dataset import Domain

NO_LABEL = -1
TRAIN, VALIDATION, TEST = 0, 1, 2
_SPLIT_NUMBERS = {"train": TRAIN, "val": VALIDATION, "test": TEST}


@dataclass(frozen=True)
class Samples:
    """Each array has one entry for each image."""

    origins: Sequence[Domain]
    domains: Array
    """Which of `origins` the image is from."""
    rows: Array
    """Its index there."""
    keys: Array
    labels: Array
    splits: Array

    @classmethod
    def of(cls, origins: Sequence[Domain], keys: Sequence[Array], labels: Sequence[Array]) -> "Samples":
        """Pool domains. Within each, images are ordered by content hash: paths would betray labels."""
        splits = [
            np.array([_SPLIT_NUMBERS[split] for split in domain.splits], np.int8)
            if domain.splits
            else np.full(len(domain), TRAIN, np.int8)
            for domain in origins
        ]
        none = np.empty(0, np.int64)
        pooled = cls(
            origins,
            np.repeat(np.arange(len(origins)), [len(domain) for domain in origins] or 0),
            np.concatenate([none, *(np.arange(len(domain)) for domain in origins)]),
            np.concatenate(keys or [none]),
            np.concatenate([none, *labels]),
            np.concatenate([none, *splits]),
        )
        return pooled[np.lexsort((pooled.labels, pooled.splits, pooled.keys, pooled.domains))]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Array) -> "Samples":
        arrays = ("domains", "rows", "keys", "labels", "splits")
        return replace(self, **{name: getattr(self, name)[which] for name in arrays})

    @cached_property
    def content(self) -> str:
        """A hash of the images, in order."""
        return digest(self.keys.tobytes())

    def paths(self) -> list[str]:
        """Each image's path."""
        pairs = zip(self.domains.tolist(), self.rows.tolist(), strict=True)
        return [self.origins[domain].paths[row] for domain, row in pairs]

    def pixels(self, positions: Array, side: int) -> Array:
        """Decode some of the images to `(n, side, side, 3)` bytes."""
        block = np.empty((len(positions), side, side, 3), np.uint8)
        for at, position in enumerate(positions.tolist()):
            origin, row = self.origins[self.domains[position]], int(self.rows[position])
            try:
                image, key = read_image(origin, row, side)
            except Exception as error:  # decoders raise many kinds
                raise DazooError(f"Cannot read {origin.paths[row]} ({failure(error)}). Repair or remove it.") from error
            # Otherwise the new pixels would be cached under the old content's hash.
            if self.keys.dtype == KEY and key.encode() != self.keys[position]:
                raise DazooError(f"{origin.paths[row]} changed while dazoo was running. Run the command again.")
            block[at] = to_square(image, side)
        return block
