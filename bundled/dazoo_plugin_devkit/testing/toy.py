"""A tiny data set with an easy domain shift."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image

from dazoo_core import Dataset, Domain

SIDE = 16
CLASSES = ("bars", "checks", "columns", "ring")
_TINTS = {"red": (1, 0.7, 0.7), "green": (0.7, 1, 0.7), "blue": (0.7, 0.7, 1), "grey": (0.8, 0.8, 0.8)}


def toy_dataset(domains: int = 3, classes: int = 3, images: int = 20) -> Dataset:
    """Up to four domains (red, green, blue, grey) of up to four noisy 16 px patterns, `images` of each."""
    labels = [name for name in CLASSES[:classes] for _ in range(images)]
    return Dataset(
        "toy",
        [
            Domain(
                name,
                paths=[f"{name}/{label}/{at % images}.png" for at, label in enumerate(labels)],
                labels=labels,
                reader=functools.partial(_draw, number, images),
            )
            for number, name in enumerate(list(_TINTS)[:domains])
        ],
        augment="flip",
    )


def write_folders(dataset: Dataset, root: Path) -> Path:
    """Save a data set of `toy_dataset` as `root/DOMAIN/CLASS/N.png`. File names repeat across classes."""
    for domain in dataset.domains:
        assert domain.reader is not None
        for at, name in enumerate(domain.paths):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            image = domain.reader(at)
            (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(root / name)
    return root


def _draw(domain: int, images: int, index: int) -> Image.Image:
    random = np.random.default_rng([domain, index])
    rows, columns = np.indices((SIDE, SIDE)) + random.integers(-1, 2, (2, 1, 1))
    patterns = (
        rows // 2 % 2,
        (rows // 4 + columns // 4) % 2,
        columns // 2 % 2,
        np.hypot(rows - 7.5, columns - 7.5) // 3 == 1,
    )
    tint = np.array(list(_TINTS.values())[domain])
    pixels = (0.15 + 0.7 * patterns[index // images])[:, :, None] * tint + random.normal(0, 0.08, (SIDE, SIDE, 3))
    return Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))
