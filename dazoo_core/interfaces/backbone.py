"""The Backbone interface: images to pooled features, split into a frozen trunk and a trainable rest."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from dazoo_core.errors import DazooError
from dazoo_core.nn.parallel import gather
from dazoo_core.nn.probe import probe_images
from dazoo_core.sizes import Size, size_text

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


@dataclass(frozen=True)
class BackboneRequest:
    """What a backbone plugin is asked to build."""

    model: str
    """The part of the name after `FAMILY:`."""
    size: Size | None = None
    """One side, or a height and a width."""
    weights: str | None = None
    """`None` for the published weights, a file's path, or `"random"`."""
    architecture: Mapping[str, Any] | None = None
    """When a saved model is loaded, the `architecture` of the backbone that it was trained with."""


class Normalise(nn.Module):
    """From pixels in [0, 1] to what a network was trained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.std, images, 1 / self.std)


class Encoder(nn.Module):
    """The trainable part of a backbone, which is all that a method sees of it: `self.backbone`.

    It maps a batch's inputs to `(n, width)` features, whether they are pixels or a frozen trunk's outputs.
    In a training step it takes this process's share of the batch and returns the *whole* batch's features,
    in full precision. So whatever a method does after it is the same on any number of processes.
    """

    def __init__(self, layers: nn.Module, width: int, stages: Sequence[nn.Module], pretrained: bool) -> None:
        super().__init__()
        self.layers = layers
        self.width = width
        self.stages = list(stages)
        """The trainable stages or blocks, first to last, for a method that hooks into them."""
        self.pretrained = pretrained
        self.frozen_batch_norm = False
        self.training_dtype: torch.dtype | None = None
        self.evaluation_dtype: torch.dtype | None = None

    def batch_norms(self) -> list[nn.Module]:
        """The batch-norm layers among the trainable ones."""
        return [layer for layer in self.layers.modules() if isinstance(layer, BATCH_NORMS)]

    def autocast(self, inputs: Tensor) -> AbstractContextManager[object]:
        """The run's mixed precision, for a method's own heavy network."""
        dtype = self.training_dtype if self.training else self.evaluation_dtype
        return nullcontext() if dtype is None else torch.autocast(inputs.device.type, dtype)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_batch_norm:
            for layer in self.batch_norms():
                layer.eval()
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        with self.autocast(inputs):
            features = self.layers(inputs)
        return gather(features.to(torch.promote_types(inputs.dtype, torch.float32)))


@dataclass
class Backbone:
    """A network from normalised `(n, 3, height, width)` images to `(n, width)` features.

    An `nn.Sequential` can be cut between its children. Subclass to cut another kind of network.

    Example:
        >>> layers = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        >>> backbone = Backbone("tiny", layers, size=32, pretrained=False)
    """

    name: str
    """A name that builds the same architecture again, with its weight tag resolved."""
    network: nn.Module
    size: Size = 224
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD
    pretrained: bool = True
    architecture: Mapping[str, Any] | None = None
    """JSON that builds the layers again where the name cannot, as for a model read from a folder. Runs save it."""

    def stages(self) -> list[nn.Module]:
        """The stages or blocks that `--tune N` counts, first to last."""
        children = self.network.children() if isinstance(self.network, nn.Sequential) else ()
        return [child for child in children if any(True for _ in child.parameters())]

    def cut(self, stage: nn.Module) -> tuple[nn.Module, nn.Module]:
        """The layers before one of `stages()`, and the rest from it on. May take `network` apart."""
        children = list(self.network.children())
        at = children.index(stage)
        return nn.Sequential(*children[:at]), nn.Sequential(*children[at:])

    def split(self, tune: str | int) -> tuple[nn.Module | None, Encoder]:
        """The frozen trunk, from pixels in [0, 1], if there is one, and the trainable rest."""
        spare = copy.deepcopy(self)  # since cutting takes the network apart
        spare.network.eval()
        normalise, stages = Normalise(self.mean, self.std), spare.stages()
        probe = probe_images(2, self.size)
        expected = spare._probe(normalise(probe))
        width = expected.shape[1]
        if tune == "all":
            return None, Encoder(nn.Sequential(normalise, spare.network), width, stages, self.pretrained)
        front, rest, count = spare.network, nn.Identity(), 0
        if isinstance(tune, int):
            if tune > len(stages):
                raise DazooError(
                    f"--tune {tune} is too deep: {self.name} has {len(stages)} stages that can be tuned alone. "
                    "Give fewer, or --tune head or all."
                )
            count = tune
            front, rest = spare.cut(stages[-tune])  # type: ignore[assignment]
            self._check_cut(nn.Sequential(normalise, front, rest), probe, expected)
        trunk = nn.Sequential(normalise, front).requires_grad_(False).eval()
        return trunk, Encoder(rest, width, stages[len(stages) - count :], self.pretrained)

    @torch.no_grad()
    def _probe(self, images: Tensor) -> Tensor:
        try:
            features = self.network(images)
        except (RuntimeError, AssertionError, ValueError) as error:
            raise DazooError(
                f"{self.name} cannot take images of {size_text(self.size)} px ({error}). Choose another --size."
            ) from error
        if not isinstance(features, Tensor) or features.ndim != 2:
            raise DazooError(f"{self.name} must return (n, width) features. End it with pooling and nn.Flatten.")
        return features

    @torch.no_grad()
    def _check_cut(self, joined: nn.Module, probe: Tensor, expected: Tensor) -> None:
        try:
            torch.testing.assert_close(joined.eval()(probe), expected, rtol=1e-3, atol=1e-4)
        except Exception as error:
            raise DazooError(f"{self.name} cannot be cut between its stages. Use --tune head or --tune all.") from error
