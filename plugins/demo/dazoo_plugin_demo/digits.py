"""scikit-learn's handwritten digits, dealt into domains that each have their own look."""

import colorsys
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits

from dazoo_core import Dataset, Domain

SIDE = 32

Array = NDArray[Any]
Style = Callable[[Array, np.random.Generator], Array]
"""From `(SIDE, SIDE, 1)` strokes to a picture, both in [0, 1]."""


def two_domains(_: Path | None = None) -> Dataset:
    """White handwriting on black (`ink`), against coloured handwriting on coloured clouds (`neon`)."""
    return _dataset("demo-digits", (ink, neon))


def four_domains(_: Path | None = None) -> Dataset:
    """The domains `ink`, `neon`, `stripes` and `chalk`, of about 450 digits each."""
    return _dataset("demo-digits-4", (ink, neon, stripes, chalk))


def ink(strokes: Array, random: np.random.Generator) -> Array:
    return strokes.repeat(3, axis=2)


def neon(strokes: Array, random: np.random.Generator) -> Array:
    clouds = Image.fromarray(random.integers(0, 110, (4, 4, 3), np.uint8)).resize(
        (SIDE, SIDE), Image.Resampling.BICUBIC
    )
    return _paint(strokes, _colour(random, saturation=0.5), np.asarray(clouds) / 255)


def stripes(strokes: Array, random: np.random.Generator) -> Array:
    angle, (rows, columns) = random.uniform(0, np.pi), np.indices((SIDE, SIDE, 1))[:2]
    wave = np.sin(0.8 * (rows * np.sin(angle) + columns * np.cos(angle)) + random.uniform(0, 2 * np.pi))
    return _paint(strokes, np.ones(3), (0.35 + 0.35 * wave) * _colour(random, saturation=0.8))


def chalk(strokes: Array, random: np.random.Generator) -> Array:
    board = np.array([0.3, 0.45, 0.35]) + random.normal(0, 0.1, (SIDE, SIDE, 1))
    return _paint(strokes * random.uniform(0.2, 1, strokes.shape), np.full(3, 0.9), board)


def _colour(random: np.random.Generator, saturation: float) -> Array:
    return np.array(colorsys.hsv_to_rgb(random.random(), saturation, 1))


def _paint(strokes: Array, colour: Array, background: Array) -> Array:
    return strokes * colour + (1 - strokes) * background


def _render(digits: Array, style: Style, index: int) -> Image.Image:
    small = Image.fromarray((digits[index] / 16).astype(np.float32))
    strokes = np.asarray(small.resize((SIDE, SIDE), Image.Resampling.BICUBIC)).clip(0, 1)[:, :, None]
    return Image.fromarray((255 * style(strokes, np.random.default_rng(index)).clip(0, 1)).astype(np.uint8))


def _dataset(name: str, styles: Sequence[Style]) -> Dataset:
    digits = load_digits()
    parts = np.array_split(np.random.default_rng(0).permutation(len(digits.target)), len(styles))
    domains = [
        Domain(
            style.__name__,
            paths=[f"{style.__name__}/{number}" for number in part],
            labels=[str(label) for label in digits.target[part]],
            reader=functools.partial(_render, digits.images[part], style),
        )
        for style, part in zip(styles, parts, strict=True)
    ]
    return Dataset(name, domains, augment="shift", flips=False)
