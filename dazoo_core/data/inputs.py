"""What the backbone's trainable part reads: decoded pixels, or a frozen trunk's outputs."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from dazoo_core.data import augment as augmenting_code
from dazoo_core.data.augment import DRAWS, Parameters, augment, draw_parameters
from dazoo_core.data.images import DECODER_VERSION
from dazoo_core.data.index import NEEDS_RANGE
from dazoo_core.data.preprocessing import Preprocessing
from dazoo_core.data.samples import Samples, ValueRanges
from dazoo_core.data.store import Array, Compute, Store
from dazoo_core.data.threads import blocks, in_threads
from dazoo_core.files import digest
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.nn.engine import Engine, Precision
from dazoo_core.plugins.extensions import extension, optional_extension
from dazoo_core.sizes import height_width

PLAIN = Augmentation()
_SMALL_ROW_BYTES = 16 * 2**10
_RESIDENT_BYTES = 512 * 2**20


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    if tensor.device == device:
        return tensor
    if device.type == "cuda" and tensor.device.type == "cpu" and not tensor.is_pinned():
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type == "cuda")


class SampleRows:
    """One row for each key: from memory if all are small, else from the cache, else computed again.

    Large rows that are read only `once` come from the cache if they are there, but are not worth its room.
    """

    def __init__(self, store: Store, keys: Array, compute: Compute, label: str, once: bool) -> None:
        small = store.row_bytes <= _SMALL_ROW_BYTES
        self._compute = compute
        self._stored = store.find(keys)[0] if once and not small else store.rows(keys, compute, label)
        self.resident: Array | None = None
        if small and 0 < store.row_bytes * len(keys) <= _RESIDENT_BYTES:
            self.resident = self.take(np.arange(len(keys)))

    def take(self, positions: Array) -> Array:
        """The rows of some samples."""
        if self.resident is not None:
            return self.resident[positions]
        if self._stored:
            with suppress(FileNotFoundError):
                return self._stored.read(positions)
        return np.concatenate(list(self._compute(positions)))

    def stream(self, parts: Sequence[Array], ahead: bool) -> Iterator[Array]:
        """The rows of some blocks, in order. With `ahead`, threads read the next ones meanwhile."""
        if parts and self.resident is None and not self._stored:
            return self._compute(np.concatenate(parts))
        return in_threads(self.take, parts, 2) if ahead else map(self.take, parts)


@dataclass(frozen=True)
class Pipeline:
    """How an image becomes an input: it is decoded and cropped, and goes through the frozen trunk, if any."""

    preprocessing: Preprocessing
    trunk: nn.Module | None
    device: torch.device
    precision: Precision
    once: bool = False
    """Whether each image is read only once, as by a saved model."""
    _ranges: dict[str, dict[str, Any] | None] = field(default_factory=dict, init=False)

    @cached_property
    def engine(self) -> Engine:
        """What runs the trunk."""
        return self._engine(self.trunk or nn.Identity())

    def _engine(self, network: nn.Module) -> Engine:
        kind = optional_extension("fast_engine") or Engine
        return kind(network, self.preprocessing.crop, self.device, self.precision)

    @cached_property
    def _parts(self) -> list[Engine]:
        """A network with `parts` and `join` is several backbones side by side. Each has its own cache."""
        network: Any = self.trunk[-1] if isinstance(self.trunk, nn.Sequential) else None
        return list(map(self._engine, network.parts)) if hasattr(network, "parts") and hasattr(network, "join") else []

    def value_ranges(self, samples: Samples) -> ValueRanges:
        """For each domain, how its deep or many-band images become RGB. `None` if it has no such images."""
        found = []
        for domain, keys in zip(samples.origins, samples.origin_keys, strict=True):
            if (content := digest(domain.name, keys.tobytes())) not in self._ranges:
                deep, earlier = np.char.startswith(keys, NEEDS_RANGE), [*self._ranges.values()]
                needed = deep.any() or any(earlier) or self.preprocessing.ranges or self.preprocessing.bands
                choose = extension("choose_value_range") if needed else lambda *_: None
                self._ranges[content] = choose(domain, keys, deep, self.preprocessing, earlier)
            found.append(self._ranges[content])
        return found

    def table(self, samples: Samples, recipe: Augmentation = PLAIN, view: int = 0) -> SampleRows:
        """The samples' pixels, or one view of them through the trunk. Fills the cache if need be."""
        ranges, names = self.value_ranges(samples), "+".join(domain.name for domain in samples.origins)
        steps, keys, block = self.preprocessing, samples.row_keys(ranges), self.engine.block_size
        decoding = DECODER_VERSION, steps.resize, steps.crop, steps.fit, steps.filter, steps.library
        decode = partial(samples.pixels, preprocessing=steps, ranges=ranges, block=block)
        if self.trunk is None:
            store = Store("pixels", decoding, (*height_width(steps.resize), 3), np.uint8)
            return SampleRows(store, keys, decode, f"Decoding {names}", self.once)
        augmenting = recipe != PLAIN and (dataclasses.astuple(recipe), view, inspect.getsource(augmenting_code))
        label = f"Features of {names}" + f", view {view + 1}" * (recipe != PLAIN)

        def inputs(positions: Array) -> Iterator[Tensor]:
            for some, pixels in zip(blocks(positions, block), decode(positions), strict=True):
                # A view's random parameters depend on the image's content alone.
                contents = samples.keys[some] if recipe != PLAIN else []
                draws = [np.random.default_rng((int(key, 16), view)).random(DRAWS) for key in contents]
                yield self.images(pixels, draw_parameters(recipe, np.reshape(draws, (-1, DRAWS))))

        def cached(
            engine: Engine, forward: Callable[[Any], Tensor], read: Callable[[Array], Iterable[Any]]
        ) -> SampleRows:
            def compute(positions: Array) -> Iterator[Array]:
                # A thread waits for each block's outputs, so that a GPU is handed the next block meanwhile.
                return in_threads(lambda rows: rows.cpu().numpy(), map(forward, read(positions)), 1)

            how, dtype = (decoding, engine.digest, augmenting), f"f{self.precision.dtype.itemsize}"
            return SampleRows(Store("trunk", how, engine.behaviour.shape, dtype), keys, compute, label, self.once)

        tables = [cached(engine, engine.for_job(len(keys)), inputs) for engine in self._parts or [self.engine]]

        def joined(positions: Array) -> Tensor:
            return cast(Any, self.trunk)[-1].join([torch.from_numpy(table.take(positions)) for table in tables])

        return cached(self.engine, joined, partial(blocks, length=block)) if self._parts else tables[0]

    def images(self, pixels: Array | Tensor, parameters: Parameters = Parameters()) -> Tensor:  # noqa: B008
        """Augmented, or else centre-cropped, images on the device."""
        moved = Parameters(*(None if part is None else to_device(part, self.device) for part in parameters))
        pixels = to_device(torch.as_tensor(pixels), self.device)
        return augment(pixels, moved, self.preprocessing.crop, self.precision.dtype)

    def recorded(self, target: Samples, source: Samples) -> Preprocessing:
        """What a saved model needs in order to repeat this run's answers."""
        ranges = [found for samples in (target, source) for found in self.value_ranges(samples) if found]
        return dataclasses.replace(self.preprocessing, ranges=ranges)
