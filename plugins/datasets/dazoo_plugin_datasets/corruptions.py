"""Readers of CIFAR-10-C, ImageNet-C and ImageNet-R, each with the clean images that its models are trained on."""

import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.folders import image_files, subfolders

from dazoo_core import Dataset, DazooError, Domain
from dazoo_core.interfaces import Split
from dazoo_plugin_datasets import classes
from dazoo_plugin_datasets.arrays import Array, from_arrays
from dazoo_plugin_datasets.benchmark import Benchmark, Part, Place
from dazoo_plugin_datasets.folders import Row, from_rows

CLEAN = "clean"
SEVERITIES = 5
ARCHIVES = {
    "noise": ("gaussian_noise", "shot_noise", "impulse_noise"),
    "blur": ("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    "weather": ("snow", "frost", "fog", "brightness"),
    "digital": ("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
}
"""The corruptions in each of ImageNet-C's archives, in the order in which the continual protocol plays them."""
CORRUPTIONS = tuple(name for names in ARCHIVES.values() for name in names)
IMAGENET_FOLDERS = ("imagenet", "imagenet1k", "ILSVRC2012", "imagenet2012")

_WORDNET_ID = re.compile(r"n\d{8}")
_ARRAY_PARTS = ("_reconstruct", "ndarray", "dtype")


@dataclass(frozen=True)
class Corrupted(Benchmark):
    """A benchmark of corruptions. `FOLDER@3` asks for a severity other than the highest, which papers report."""

    def __call__(self, folder: Path) -> Dataset:
        name, at, severity = folder.name.rpartition("@")
        if not at or folder.exists():
            dataset = super().__call__(folder)
        elif severity in map(str, range(1, SEVERITIES + 1)):
            chosen = replace(self, read=partial(self.read, severity=int(severity)))  # type: ignore[call-arg]
            dataset = replace(Benchmark.__call__(chosen, folder.parent / name), name=f"{self.name}-severity-{severity}")
        else:
            raise DazooError(f"{self.name} has the severities 1 to {SEVERITIES}, not {severity!r}. Write FOLDER@3.")
        stream = "+".join(domain.name for domain in dataset.domains if domain.name != CLEAN)
        return replace(dataset, tasks=[f"{CLEAN}:{stream}"] if stream else [])


def cifar10_c(place: Place, parts: Sequence[Part], severity: int = SEVERITIES) -> list[Domain]:
    """Each corruption's file holds the test images five times, from the mildest to the worst."""
    domains = [_cifar10(batch.parent)] if (batch := place.file("test_batch")) else []
    for part in parts:
        if not (file := place.file(f"{part.name}.npy")):
            continue
        images, labels = _array(file), _array(file.with_name("labels.npy"))
        count = len(images) // SEVERITIES
        # Some copies have the labels only once.
        if images.ndim != 4 or len(images) % SEVERITIES or len(labels) not in (count, len(images)):
            raise DazooError(f"{file} does not hold five severities of the images in labels.npy. Download both again.")
        if labels.max() >= len(classes.CIFAR10):
            raise DazooError(f"{file.parent} has more than ten classes, so it is not CIFAR-10-C. Check the folder.")
        names = [classes.CIFAR10[number] for number in labels[:count].tolist()]
        domains.append(from_arrays(part.name, file.parent, {None: (images[(severity - 1) * count :][:count], names)}))
    return domains


def imagenet_c(place: Place, parts: Sequence[Part], severity: int = SEVERITIES) -> list[Domain]:
    """`CORRUPTION/SEVERITY/CLASS/IMAGE`, with the classes named by their WordNet ids."""
    domains = [_imagenet(place, CLEAN)]
    for part in parts:
        if part.name != CLEAN and (folder := place.folder(part.name)):
            domains.append(_unsplit(part.name, folder / str(severity)))
    return domains


def imagenet_r(place: Place, _: Sequence[Part]) -> list[Domain]:
    """The renditions, and ImageNet's images of the same 200 classes."""
    if not (folder := next(filter(_class_folders, place.roots), None)):
        return []
    return [_imagenet(place, "photos", {path.name for path in _class_folders(folder)}), _unsplit("renditions", folder)]


def _imagenet(place: Place, name: str, only: set[str] | None = None) -> Domain:
    """Its `val` images are those that were corrupted, so they are a test split, which no source reads."""
    splits: dict[str, Split] = {"train": "train", "val": "test"}
    found = {split: place.inside(*IMAGENET_FOLDERS).folder(folder) for folder, split in splits.items()}
    return from_rows(name, [row for split, folder in found.items() if folder for row in _rows(folder, split, only)])


def _unsplit(name: str, folder: Path) -> Domain:
    return replace(from_rows(name, _rows(folder, "train")), splits=None)


def _rows(folder: Path, split: Split, only: set[str] | None = None) -> list[Row]:
    kept = [inner for inner in _class_folders(folder) if only is None or inner.name in only]
    return [(path, label, split) for inner in kept for label in [inner.name] for path in image_files(inner)]


def _class_folders(folder: Path) -> list[Path]:
    return [path for path in subfolders(folder) if _WORDNET_ID.fullmatch(path.name)] if folder.is_dir() else []


def _array(file: Path) -> Array:
    try:
        return np.load(file, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise DazooError(f"{file} is missing or damaged ({error}). Download it again.") from None


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10's files are pickles, and any other pickle could run a command."""

    def find_class(self, module: str, name: str) -> Any:
        if module not in ("numpy", "numpy.core.multiarray", "numpy._core.multiarray") or name not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return super().find_class(module, name)


def _cifar10(folder: Path) -> Domain:
    def read(*names: str) -> tuple[Array, list[str]]:
        images, labels = [], []
        for name in names:
            try:
                with (folder / name).open("rb") as file:
                    batch = _ArraysOnly(file, encoding="latin1").load()
                images.append(batch["data"].reshape(len(batch["labels"]), 3, 32, 32).transpose(0, 2, 3, 1))
                labels += [classes.CIFAR10[number] for number in batch["labels"]]
            except Exception as error:  # a damaged pickle raises any kind
                raise DazooError(f"{folder / name} is missing or damaged ({error}). Download it again.") from None
        return np.concatenate(images), labels

    training = read(*(f"data_batch_{number}" for number in range(1, 6)))
    return from_arrays(CLEAN, folder, {"train": training, "test": read("test_batch")})
