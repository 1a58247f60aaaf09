"""Batches as a function of the seed, the step and the row: not of workers, processes or a resume."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dazoo_core.data.augment import DRAWS, Parameters, draw_parameters
from dazoo_core.data.inputs import Pipeline, SampleRows, to_device
from dazoo_core.data.store import Array
from dazoo_core.data.threads import blocks
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.interfaces.step import LabelledRows, Rows
from dazoo_core.nn.parallel import rank, world_size

_RESIDENT_BLOCK = 4096


@dataclass(frozen=True)
class Images:
    """Some samples' plain inputs, for passes without gradient."""

    pipeline: Pipeline
    table: SampleRows
    positions: Array

    def __len__(self) -> int:
        return len(self.positions)

    def shared_blocks(self) -> list[Array]:
        """The positions in blocks, the same on any number of processes."""
        features = self.pipeline.trunk is not None and self.table.resident is not None
        return blocks(self.positions, _RESIDENT_BLOCK if features else self.pipeline.engine.block_size)

    def inputs(self, some_blocks: Sequence[Array]) -> Iterator[Tensor]:
        """The inputs of each block, on the device."""
        pipeline = self.pipeline
        for rows in self.table.stream(some_blocks, ahead=pipeline.device.type != "cpu"):
            yield (to_device(torch.from_numpy(rows), pipeline.device) if pipeline.trunk else pipeline.images(rows))


class ViewTables(NamedTuple):
    """One view's recipe, and its pixels or each of its cached trunk outputs."""

    recipe: Augmentation
    tables: Sequence[SampleRows]


class Loaded(NamedTuple):
    """One side of a batch, read but still on the host."""

    indices: Array
    views: list[tuple[Tensor, Parameters]]


class _Shuffle:
    """An endless stream of some indices, shuffled anew for each pass, that can be read at any point."""

    def __init__(self, indices: Array, seed: Sequence[int]) -> None:
        self._indices, self._seed = indices, seed
        self._latest: tuple[int, Array] = -1, indices

    def read(self, start: int, count: int) -> Array:
        parts = []
        while count:
            number, offset = divmod(start, len(self._indices))
            latest = self._latest
            if latest[0] != number:
                latest = self._latest = (
                    number,
                    np.random.default_rng([*self._seed, number]).permutation(self._indices),
                )
            parts.append(part := latest[1][offset : offset + count])
            start, count = start + len(part), count - len(part)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _Stream:
    """One pass in a given order. The last batch is filled up with the images just before it."""

    def __init__(self, order: Array) -> None:
        self._order = order

    def read(self, start: int, count: int) -> Array:
        end = min(start + count, len(self._order))
        return self._order.take(np.arange(end - count, end), mode="wrap")


class Feed:
    """The training images of the sources, or of the target, whose feed is built without labels.

    A batch has an equal block from each group that `groups` numbers. With `order`, the images come once, in it.
    """

    def __init__(
        self,
        plain: Images,
        views: Sequence[ViewTables],
        domains: Array,
        labels: Array | None,
        batch: int,
        seed: Sequence[int],
        groups: Array | None = None,
        order: Array | None = None,
    ) -> None:
        self.plain, self.domains, self.labels = plain, domains, labels
        self._views, self._batch, self._seed = views, batch, seed
        self._share = slice(rank(), None, world_size())
        everything = np.arange(len(plain))
        members = [everything] if groups is None else [everything[groups == group] for group in np.unique(groups)]
        shuffles = [_Shuffle(group, [*seed, 0, number]) for number, group in enumerate(members)]
        self._shuffles: Sequence[_Shuffle | _Stream] = shuffles if order is None else [_Stream(order)]

    @property
    def in_memory(self) -> bool:
        """Whether loading needs no disk."""
        return all(table.resident is not None for view in self._views for table in view.tables)

    @property
    def pass_steps(self) -> int:
        """The steps that see every image once."""
        return -(-len(self.plain) // self._batch)

    def load(self, step: int) -> Loaded:
        """Read this process's share of a step. Safe to call from a thread, ahead of time."""
        each = self._batch // len(self._shuffles)
        indices = np.concatenate([shuffle.read(step * each, each) for shuffle in self._shuffles])
        positions = self.plain.positions[indices[self._share]]
        pipeline, views = self.plain.pipeline, []
        pixels = None if pipeline.trunk else self._tensor(self.plain.table.take(positions))
        for number, (recipe, tables) in enumerate(self._views):
            if pixels is not None:
                draws = np.random.default_rng([*self._seed, 1, step, number]).random((self._batch, DRAWS))
                views.append((pixels, draw_parameters(recipe, draws[self._share])))
            else:
                views.append((self._tensor(self._cached_view(tables, positions, step, number)), Parameters()))
        return Loaded(indices, views)

    def rows(self, loaded: Loaded) -> Rows:
        """Move what was loaded to the device, and augment it there."""
        pipeline = self.plain.pipeline
        views = tuple(
            to_device(rows, pipeline.device) if pipeline.trunk else pipeline.images(rows, parameters)
            for rows, parameters in loaded.views
        )
        columns = [loaded.indices, self.domains[loaded.indices]]
        if self.labels is not None:
            columns.append(self.labels[loaded.indices])
        tensors = (to_device(torch.from_numpy(column), pipeline.device) for column in columns)
        return (Rows if self.labels is None else LabelledRows)(views, *tensors)

    def _cached_view(self, tables: Sequence[SampleRows], positions: Array, step: int, number: int) -> Array:
        if len(tables) == 1:
            return tables[0].take(positions)
        # Offsetting one draw by the view's number keeps an image's views in a step distinct.
        first = np.random.default_rng([*self._seed, 2, step]).integers(len(tables), size=self._batch)
        chosen = (first[self._share] + number) % len(tables)
        rows = np.concatenate([tables[at].take(positions[chosen == at]) for at in np.unique(chosen)])
        return rows[np.argsort(np.argsort(chosen, kind="stable"))]

    def _tensor(self, rows: Array) -> Tensor:
        tensor = torch.from_numpy(rows)
        return tensor.pin_memory() if self.plain.pipeline.device.type == "cuda" else tensor
