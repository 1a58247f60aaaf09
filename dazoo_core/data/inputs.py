"""What the backbone's trainable part reads: decoded pixels, or a frozen trunk's outputs."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from dazoo_core.data.augment import DRAWS, Parameters, augment, draw_parameters
from dazoo_core.data.images import DECODER_VERSION, in_threads
from dazoo_core.data.samples import Samples
from dazoo_core.data.store import Array, Store
from dazoo_core.interfaces.augmentation import Augmentation
from dazoo_core.nn.kernels import channels_last, with_batch_norm_folded
from dazoo_core.nn.state import state_digest

PLAIN = Augmentation()
_SMALL_ROW_BYTES = 16 * 2**10
_RESIDENT_BYTES = 512 * 2**20


def block_size(size: int, device: torch.device) -> int:
    """How many images to run at once without gradient. On a CPU, more would leave its caches."""
    return max(2, min(512, (16 if device.type == "cpu" else 128) * 224**2 // size**2))


def blocks(positions: Array, length: int) -> Iterator[Array]:
    """Consecutive slices of at most that length."""
    return (positions[start : start + length] for start in range(0, len(positions), length))


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    if tensor.device == device:
        return tensor
    if device.type == "cuda" and tensor.device.type == "cpu" and not tensor.is_pinned():
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type == "cuda")


class Table:
    """One row for each sample: from memory if all are small, else from the cache, else computed again."""

    def __init__(
        self, store: Store | None, samples: Samples, compute: Callable[[Array], Iterator[Array]], label: str
    ) -> None:
        self._compute = compute
        self._stored = store.rows(samples.keys, compute, label) if store and len(samples) else None
        self.resident: Array | None = None
        if store and store.row_bytes <= _SMALL_ROW_BYTES and 0 < store.row_bytes * len(samples) <= _RESIDENT_BYTES:
            self.resident = self.take(np.arange(len(samples)))

    def take(self, positions: Array) -> Array:
        """The rows of some samples."""
        if self.resident is not None:
            return self.resident[positions]
        if self._stored:
            with suppress(FileNotFoundError):
                return self._stored.read(positions)
        return np.concatenate(list(self._compute(positions)))


@dataclass(frozen=True)
class Pipeline:
    """How an image becomes an input: decoded to `side`, cropped to `size`, then through the trunk, if any."""

    side: int
    size: int
    trunk: nn.Module | None
    trunk_name: str
    """Tells architectures apart whose weights are equal."""
    device: torch.device
    dtype: torch.dtype
    autocast: torch.dtype | None = None

    @cached_property
    def trunk_digest(self) -> str:
        """A hash of the trunk's weights and normalisation."""
        return state_digest(self.trunk) if self.trunk else ""

    def pixel_table(self, samples: Samples, cached: bool = True) -> Table:
        """The samples' decoded pixels."""

        def decode(positions: Array) -> Iterator[Array]:
            readers = any(domain.reader for domain in samples.origins)  # a user's reader need not be thread-safe
            return in_threads(lambda block: samples.pixels(block, self.side), blocks(positions, 16), readers or None)

        store = Store("pixels", DECODER_VERSION, (self.side, self.side, 3), np.uint8) if cached else None
        return Table(store, samples, decode, f"Decoding {_names(samples)}")

    def trunk_table(self, samples: Samples, recipe: Augmentation = PLAIN, view: int = 0) -> Table:
        """The trunk's outputs for one view, whose random parameters depend on the image's content alone."""

        def compute(positions: Array) -> Iterator[Array]:
            def load(block: Array) -> tuple[Array, Parameters]:
                seeds = [] if recipe == PLAIN else [(int(key, 16), view) for key in samples.keys[block]]
                draws = np.array([np.random.default_rng(seed).random(DRAWS) for seed in seeds]).reshape(-1, DRAWS)
                return samples.pixels(block, self.side), draw_parameters(recipe, draws)

            # On a CPU the forward pass already keeps every core busy.
            threads = 1 if self.device.type == "cpu" or any(domain.reader for domain in samples.origins) else None
            for loaded in in_threads(load, blocks(positions, block_size(self.size, self.device)), threads):
                yield self.through_trunk(self.images(*loaded)).cpu().numpy()

        how = self.trunk_name, self.trunk_digest, self.side, self.size, self.autocast, DECODER_VERSION
        store = Store("trunk", (how, dataclasses.astuple(recipe), view), self._row.shape, self._row.dtype)
        label = f"Features of {_names(samples)}" + ("" if recipe == PLAIN else f", view {view + 1}")
        return Table(store, samples, compute, label)

    def images(self, pixels: Array | Tensor, parameters: Parameters = Parameters()) -> Tensor:  # noqa: B008
        """Augmented, or else centre-cropped, images on the device."""
        moved = Parameters(*(None if part is None else to_device(part, self.device) for part in parameters))
        return augment(to_device(torch.as_tensor(pixels), self.device), moved, self.size, self.dtype)

    @torch.no_grad()
    def through_trunk(self, images: Tensor) -> Tensor:
        """The trunk's outputs, at full precision."""
        with torch.autocast(self.device.type, self.autocast, enabled=self.autocast is not None):
            return self._placed_trunk(images).to(self.dtype)

    @cached_property
    def _placed_trunk(self) -> nn.Module:
        assert self.trunk is not None
        with torch.autocast(self.device.type, enabled=False):
            probe = torch.linspace(0, 1, 3 * self.size**2).view(1, 3, self.size, self.size)
            trunk = with_batch_norm_folded(copy.deepcopy(self.trunk).to("cpu", self.dtype), probe.to(self.dtype))
        return channels_last(trunk.to(self.device))

    @cached_property
    def _row(self) -> Array:
        return self.through_trunk(self.images(np.zeros((1, self.side, self.side, 3), np.uint8)))[0].cpu().numpy()


def _names(samples: Samples) -> str:
    return "+".join(domain.name for domain in samples.origins)
