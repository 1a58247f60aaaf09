"""Readers of MNIST, MNIST-M, SVHN, SYN and USPS: the owners' files, the Digit-Five package, and the peers' copies."""

import gzip
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.folders import image_files
from dazoo_plugin_readers.lists import list_entries

from dazoo_core import DazooError, Domain
from dazoo_core.interfaces import Split
from dazoo_plugin_datasets.arrays import Array, from_arrays
from dazoo_plugin_datasets.benchmark import Part, Place
from dazoo_plugin_datasets.folders import Row, class_folders, from_rows, list_file

SPLITS: tuple[Split, ...] = ("train", "test")
DIGIT_FIVE_IMAGES = {"train": 25_000, "test": 9_000}

Arrays = Sequence[tuple[Array, Array]]
"""Images and labels of the training part, then of the test part."""


def digits(place: Place, part: Part) -> Domain | None:
    """A digit set with its train and test split, from whichever form is there."""
    inner = place.inside(*part.spellings).inside("raw")
    for names, load in _ARRAY_FILES[part.name]:
        files = [file for name in names if (file := inner.file(name, f"{name}.gz"))]
        if len(files) == len(names):
            try:
                return _from_arrays(part.name, files[0], load(*files))
            except Exception as error:  # each format's library raises its inner kinds
                raise DazooError(f"{files[0]} or its companion is damaged ({error}). Download it again.") from error
    return _label_in_name(place, part) or _label_in_list(inner, part) or class_folders(place, part)


def digit_five(place: Place, part: Part) -> Domain | None:
    """The benchmark's share of a digit set. The draw is fixed, so every seed is scored on the same images."""
    if not (domain := digits(place, part)) or not domain.splits:
        return domain
    order = np.random.RandomState(0).permutation(len(domain))  # this generator's stream never changes
    splits = np.array(domain.splits)[order]
    drawn = [order[splits == split][: DIGIT_FIVE_IMAGES.get(split)] for split in set(domain.splits)]
    return domain.subset(np.sort(np.concatenate(drawn)).tolist())


def _label_in_name(place: Place, part: Part) -> Domain | None:
    """Dassl's `train_images/000001_7.jpg`."""
    folder = place.folder(*part.spellings)
    if not folder or not all((folder / f"{split}_images").is_dir() for split in SPLITS):
        return None
    found = [(path, split) for split in SPLITS for path in image_files(folder / f"{split}_images", deep=False)]
    return from_rows(part.name, [(path, Path(path).stem.rpartition("_")[2], split) for path, split in found])


def _label_in_list(place: Place, part: Part) -> Domain | None:
    """MNIST-M's own label files, and TLlib's lists."""
    rows: list[Row] = []
    for split in SPLITS:
        stems = [f"{part.name}_{split}_labels", f"{part.name}_{split}", *[f"{part.name}_balanced"] * (split == "train")]
        if file := list_file(place, *stems):
            paths, labels = list_entries(file)
            bases = file.parent / f"{part.name}_{split}", file.parent, file.parent.parent
            base = next((base for base in bases if (base / paths[0]).exists()), bases[0])
            rows += [(str(base / path), label, split) for path, label in zip(paths, labels, strict=True)]
    return from_rows(part.name, rows) if rows else None


def _from_arrays(name: str, file: Path, arrays: Arrays) -> Domain:
    splits: dict[Split | None, tuple[Array, list[str]]] = {}
    for split, (images, labels) in zip(SPLITS, arrays, strict=True):
        numbers = labels.argmax(axis=1) if labels.shape[1:] == (10,) else labels.ravel().astype(int) % 10
        if len(numbers) != len(images):
            raise ValueError(f"{len(images)} images, but {len(numbers)} labels")
        splits[split] = images, list(map(str, numbers.tolist()))
    return from_arrays(name, file.parent, splits)


def _bytes(values: Array, low: float = 0) -> Array:
    """From values between `low` and 1."""
    return ((values - low) * (255 / (1 - low))).round().clip(0, 255).astype(np.uint8)


def _mat(file: Path) -> Any:
    from scipy.io import loadmat

    return loadmat(file)


def _idx(*files: Path) -> Arrays:
    def array(file: Path) -> Array:
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)

    return [(array(images), array(labels)) for images, labels in (files[:2], files[2:])]


def _samples_last(*files: Path) -> Arrays:
    """SVHN's form, in which the label 10 is the digit 0."""
    return [(np.moveaxis(table["X"], 3, 0), table["y"]) for table in map(_mat, files)]


def _packaged(images: str, labels: str) -> Callable[[Path], Arrays]:
    def load(file: Path) -> Arrays:
        table = _mat(file)
        return [(table[images.format(split)], table[labels.format(split)]) for split in SPLITS]

    return load


def _usps_packaged(file: Path) -> Arrays:
    return [(_bytes(images), labels) for images, labels in _mat(file)["dataset"]]


def _usps_libsvm(*files: Path) -> Arrays:
    """Pixels run from -1 to 1, and labels from 1 to 10."""
    from sklearn.datasets import load_svmlight_file

    tables = (load_svmlight_file(str(file), n_features=256, zero_based=False) for file in files)
    return [(_bytes(pixels.toarray(), low=-1).reshape(-1, 16, 16), labels - 1) for pixels, labels in tables]


def _usps_hdf5(file: Path) -> Arrays:
    import h5py

    with h5py.File(file) as table:
        found = [(table[split]["data"][:], table[split]["target"][:]) for split in SPLITS]
    return [(_bytes(pixels, low=-1 if pixels.min() < 0 else 0).reshape(-1, 16, 16), labels) for pixels, labels in found]


_IDX = [f"{split}-{kind}-ubyte" for split in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]
_ARRAY_FILES: dict[str, list[tuple[Sequence[str], Callable[..., Arrays]]]] = {
    "mnist": [
        (["mnist_data.mat"], _packaged("{}_32", "label_{}")),
        (_IDX, _idx),
        ([name.replace("-idx", ".idx") for name in _IDX], _idx),
    ],
    "mnist_m": [(["mnistm_with_label.mat"], _packaged("{}", "label_{}"))],
    "svhn": [([f"{prefix}{split}_32x32.mat" for split in SPLITS], _samples_last) for prefix in ("svhn_", "")],
    "syn": [
        (["syn_number.mat"], _packaged("{}_data", "{}_label")),
        ([f"synth_{split}_32x32.mat" for split in SPLITS], _samples_last),
    ],
    "usps": [
        (["usps_28x28.mat"], _usps_packaged),
        (["usps.bz2", "usps.t.bz2"], _usps_libsvm),
        (["usps.h5"], _usps_hdf5),
    ],
}
