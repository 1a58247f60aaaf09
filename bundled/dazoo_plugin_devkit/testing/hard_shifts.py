"""Toy shifts that source-only fails, each with a network that trains on it in half a second.

An image's class is its faint hue, and the target's classes stay apart, so a method can get nearly every image right.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from dazoo_core import Dataset, Domain

SOURCES, TARGET = ("first", "second"), "shifted"
CLASSES = ("red", "lime", "cyan", "violet")
"""A quarter of the colour circle apart."""

_SIDE = 8
# Of each class. A stream needs many, since each image passes once.
_SOURCE_IMAGES, _TARGET_IMAGES = 30, 120
# A unit of colour or shading is this share of the pixels' range, so that the strongest shading is seldom clipped.
_UNIT = 0.06
# About that of the pixels, so that the network's inputs have a deviation of 1.
_DEVIATION = 0.1
# Within a class, in units. The classes lie 1.4 apart, so they do not overlap.
_SPREAD = 0.12
_HUE_PLANE = np.array([[2, -1, -1], [0, 1, -1]]) / np.sqrt([[6], [2]])
# A half and a whole wave, down and across: they are as strong as a colour, and wide enough to survive a crop.
_SHADINGS = np.cos(np.pi / _SIDE * np.concatenate([(np.indices((_SIDE, _SIDE)) + 0.5) * n for n in (1, 2)])) / 1.5**0.5


@dataclass(frozen=True)
class Shift:
    """How the target differs from the sources, in units of a class's colour."""

    turn: float = 0.0
    """The mean angle in degrees by which its hues are turned. At 45, half of its images look like another class."""
    cue: float = 0.0
    """The strength of a shading that also tells the class, in the sources."""
    clutter: float = 0.0
    """The deviation of the target's shading, which tells nothing."""
    cast: float = 0.0
    """How much redder it is."""
    batch_norm: bool = False
    """Whether the network has batch norm. That alone undoes clutter, once a batch holds both domains."""

    def dataset(self) -> Dataset:
        """Two sources and the target."""
        domains = []
        for name in (*SOURCES, TARGET):
            labels = np.arange(len(CLASSES)).repeat(_TARGET_IMAGES if name == TARGET else _SOURCE_IMAGES)
            reader = functools.partial(_picture, self._pixels(name, labels))
            paths = [f"{name}/{at}" for at in range(len(labels))]
            domains.append(Domain(name, paths=paths, labels=[CLASSES[label] for label in labels], reader=reader))
        return Dataset("hard-toy", domains, augment="none")

    def backbone(self, width: int) -> ImageTextBackbone:
        """One dense layer. A sentence's embedding is a source's mean feature of the class that it ends with."""
        network, mean, deviation = self._network(width), (0.5,) * 3, (_DEVIATION,) * 3
        embed_text = functools.partial(self._embed, width)
        return ImageTextBackbone("dense", network, _SIDE, mean, deviation, pretrained=False, embed_text=embed_text)

    def _pixels(self, domain: str, labels: NDArray[np.int64]) -> NDArray[np.uint8]:
        random = np.random.default_rng((*SOURCES, TARGET).index(domain))
        hues = 1j**labels + random.normal(0, _SPREAD, (len(labels), 2)) @ [1, 1j]
        shading = random.normal(self.cue * (np.eye(len(CLASSES))[labels] - 1 / len(CLASSES)), _SPREAD)
        if domain == TARGET:
            hues = hues * np.exp(1j * np.radians(random.normal(self.turn, self.turn / 4, len(labels)))) + self.cast
            shading = random.normal(0, self.clutter or _SPREAD, shading.shape)
        colours = np.stack([hues.real, hues.imag], 1) @ _HUE_PLANE
        images = colours[:, None, None] + np.tensordot(shading, _SHADINGS, 1)[..., None]
        return (255 * (0.5 + _UNIT * images).clip(0, 1)).astype(np.uint8)

    def _network(self, width: int) -> nn.Module:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            dense = nn.Linear(3 * _SIDE**2, width, bias=False)
        return nn.Sequential(nn.Sequential(nn.Flatten(), dense, *[nn.BatchNorm1d(width)] * self.batch_norm, nn.ReLU()))

    @torch.no_grad()
    def _embed(self, width: int, sentences: Sequence[str]) -> Tensor:
        labels = np.repeat([CLASSES.index(sentence.split()[-1]) for sentence in sentences], _SOURCE_IMAGES)
        images = torch.from_numpy(self._pixels(SOURCES[0], labels)).movedim(3, 1) / 255
        features = self._network(width).eval()((images - 0.5) / _DEVIATION)
        return F.normalize(features.view(len(sentences), _SOURCE_IMAGES, width).mean(1))


# No one shift suits every family. Turned hues are for self-training, which moves boundaries into the gaps between
# classes, shading for methods that align the domains, and the cast for those that work through batch norm.
SHIFTS = {
    "turned hues": Shift(turn=37),
    "misleading shading": Shift(cue=0.5, clutter=1.7),
    "a colour cast": Shift(cast=0.95, batch_norm=True),
    "turned hues and batch norm": Shift(turn=37, batch_norm=True),
}


def _picture(pixels: NDArray[np.uint8], index: int) -> Image.Image:
    return Image.fromarray(pixels[index])
