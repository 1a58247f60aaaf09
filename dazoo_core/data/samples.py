"""Images of one or more domains, as arrays in an order that betrays no label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dazoo_core.data.images import to_rgb
from dazoo_core.data.index import failure, read_image
from dazoo_core.data.preprocessing import Preprocessing
from dazoo_core.data.store import Array
from dazoo_core.data.threads import blocks, read_blocks
from dazoo_core.errors import DazooError
from dazoo_core.files import digest
from dazoo_core.interfaces.dataset import Domain

NO_LABEL = -1
TRAIN, VALIDATION, TEST = 0, 1, 2
_SPLIT_NUMBERS = {"train": TRAIN, "val": VALIDATION, "test": TEST}

ValueRanges = Sequence[dict[str, Any] | None]


@dataclass(frozen=True)
class Samples:
    """Each array has one entry for each image."""

    origins: Sequence[Domain]
    origin_keys: Sequence[Array]
    """The keys of all their images, since a range of values is found from a whole domain."""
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
            keys,
            np.repeat(np.arange(len(origins)), [len(domain) for domain in origins] or 0),
            np.concatenate([none, *(np.arange(len(domain)) for domain in origins)]),
            np.concatenate(keys or [none]),
            np.concatenate([none, *labels]),
            np.concatenate([none, *splits]),
        )
        return pooled[np.lexsort((pooled.labels, pooled.splits, pooled.keys, pooled.domains))]

    @classmethod
    def unlabelled(cls, origins: Sequence[Domain], keys: Sequence[Array]) -> "Samples":
        """Pool domains without their labels."""
        return cls.of(origins, keys, [np.full(len(domain), NO_LABEL) for domain in origins])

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

    def row_keys(self, ranges: ValueRanges) -> Array:
        """What tells each image's pixels apart in the cache: its content, and its domain's range of values."""
        keys = self.keys.copy()
        for number, value_range in enumerate(ranges):
            if value_range:
                members = self.domains == number
                mapping = digest(value_range["bands"], value_range["low"], value_range["high"])
                keys[members] = [digest(key, mapping) for key in keys[members].tolist()]
        return keys

    def pixels(
        self, positions: Array, preprocessing: Preprocessing, ranges: ValueRanges, block: int
    ) -> Iterator[Array]:
        """Decode some of the images on all cores. Yields `(block, height, width, 3)` bytes at a time."""

        def decode(some: Array) -> Array:
            return np.stack([self._decoded(position, preprocessing, ranges) for position in some.tolist()])

        return read_blocks(decode, blocks(positions, block), files=not any(origin.reader for origin in self.origins))

    def _decoded(self, position: int, preprocessing: Preprocessing, ranges: ValueRanges) -> Array:
        origin, row = self.origins[self.domains[position]], int(self.rows[position])
        try:
            picture, key = read_image(origin, row, preprocessing.draft)
            image = to_rgb(picture, ranges[self.domains[position]])
        except Exception as error:  # decoders raise many kinds
            raise DazooError(f"Cannot read {origin.paths[row]} ({failure(error)}). Repair or remove it.") from error
        # Otherwise the new pixels would be cached under the old content's hash.
        if key.encode() != self.keys[position]:
            raise DazooError(f"{origin.paths[row]} changed while dazoo was running. Run the command again.")
        return preprocessing.fitted(image)
