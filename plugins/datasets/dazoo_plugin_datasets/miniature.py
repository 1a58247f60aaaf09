"""Tiny copies of the benchmarks in their real layouts, for tests and dry runs. The images are coloured noise."""

import bz2
import gzip
import json
import pickle
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.given import dataset_name
from numpy.typing import NDArray
from PIL import Image

from dazoo_core.errors import unknown_name
from dazoo_core.interfaces import name_key
from dazoo_plugin_datasets import classes
from dazoo_plugin_datasets.corruptions import CORRUPTIONS, SEVERITIES

BIRDS = ("001.Black_footed_Albatross", "002.Laysan_Albatross", "003.Sooty_Albatross")
THINGS = ("aircraft_carrier", "cello", "cell_phone", "The_Eiffel_Tower", "t-shirt")
SPECIES = ("empty", "tayassu pecari", "unknown bird", "unknown bird")
SYNSETS = ("n01440764", "n01443537", "n01484850")
_DOMAINNET = ("clipart", "infograph", "painting", "quickdraw", "real", "sketch")
_EACH = 2

Listed = list[tuple[str, int]]
"""Paths from the folder that was filled, each with its class's position."""


def write_miniature(name: str, folder: str | Path, layout: str = "official") -> Path:
    """Write a benchmark as its owners, or `tllib`, `dassl` or `domainbed`, lay it out. Returns the folder."""
    if (name := dataset_name(name)) not in LAYOUTS:
        raise unknown_name("data set", name, LAYOUTS)
    if layout not in LAYOUTS[name]:
        raise unknown_name(f"layout of {name}", layout, LAYOUTS[name])
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    LAYOUTS[name][layout](folder)
    return folder


def class_colour(label: str) -> NDArray[Any]:
    """The colour that a class's images scatter around, by which a test can tell that labels are right."""
    if label in classes.DIGITS:
        return np.full(3, 15 + 25 * int(label))
    return np.random.default_rng(zlib.crc32(name_key(label).encode())).integers(15, 240, 3)


def _pixels(label: str, seed: str, side: int = 16) -> NDArray[np.uint8]:
    noise = np.random.default_rng(zlib.crc32(seed.encode())).integers(-14, 15, (side, side, 1))
    return (class_colour(label) + noise).astype(np.uint8)


def _save(root: Path, path: str, label: str) -> None:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(_pixels(label, path)).save(root / path, quality=90)


def _lines(file: Path, rows: Iterable[Sequence[object]], separator: str = " ") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def _fill(root: Path, folder: str, names: Sequence[str], file: str = "{label}/{n:05}.jpg") -> Listed:
    listed = []
    for at, label in enumerate(names):
        for n in range(_EACH):
            listed.append((path := f"{folder}/{file.format(label=label, at=at, n=n + _EACH * at)}", at))
            _save(root, path, label)
    return listed


def _tree(top: str, domains: str, names: Sequence[str], *inner: str, lists: str = "") -> Callable[[Path], None]:
    """Class folders. `lists` names a list for each domain, whose numbers run against the folders' order."""

    def write(root: Path) -> None:
        for domain in domains.split(","):
            listed = [row for level in inner or [""] for row in _fill(root / top, domain + level, names)]
            if lists:
                _lines(root / top / lists.format(domain), ((path, len(names) - 1 - at) for path, at in listed))
        (root / top / ".DS_Store").write_bytes(b"\0")

    return write


def _pacs(images: str, lists: str, splits: Sequence[str], first: int) -> Callable[[Path], None]:
    def write(root: Path) -> None:
        for domain in ("art_painting", "cartoon", "photo", "sketch"):
            file = "{label}/{n}." + ("png" if domain == "sketch" else "jpg")
            listed = [(path, at + first) for path, at in _fill(root / images, domain, classes.PACS, file)]
            for split, rows in zip(splits, (listed[::2], listed[1::2], listed), strict=True):
                _lines(root / lists.format(domain, split), rows)

    return write


def _domainnet(top: str, lists: str) -> Callable[[Path], None]:
    def write(root: Path) -> None:
        for domain in _DOMAINNET:
            for split in ("train", "test"):
                names = THINGS[:-1] if (domain, split) == ("painting", "train") else THINGS
                listed = _fill(root / top, domain, names, f"{{label}}/{domain}_{split}_{{n:06}}.jpg")
                _lines(root / top / lists / f"{domain}_{split}.txt", listed)
            _save(root / top, f"{domain}/cello/unlisted.jpg", "cello")

    return write


def _visda(root: Path) -> None:
    for split, suffix in ("train", "png"), ("validation", "jpg"):
        listed = _fill(root, split, classes.VISDA, "{label}/{n}." + suffix)
        _lines(root / split / "image_list.txt", ((path.partition("/")[2], at) for path, at in listed))
    _save(root, "test/trunk01/0.jpg", "car")


def _vlcs_dassl(root: Path) -> None:
    for domain in ("CALTECH", "LABELME", "PASCAL", "SUN"):
        for split in ("train", "crossval", "test", "full"):
            _fill(root / "VLCS", f"{domain}/{split}", classes.VLCS, "{at}/{n}.jpg")


def _cub(root: Path) -> None:
    listed = _fill(root / "CUB_200_2011", "images", BIRDS)
    _lines(root / "CUB_200_2011/images.txt", enumerate((path.partition("/")[2] for path, _ in listed), 1))
    _lines(root / "CUB_200_2011/image_class_labels.txt", enumerate((at + 1 for _, at in listed), 1))
    listed = _fill(root, "birds/art", BIRDS)
    _lines(root / "cub200_drawing.txt", ((f"/home/author/{path}", at) for path, at in listed))


def _iwildcam(root: Path) -> None:
    root /= "iwildcam_v2.0"
    rows: list[Sequence[object]] = [("", "split", "location_remapped", "sequence_remapped", "y", "filename")]
    for place, split in enumerate(("train", "id_val", "id_test", "val", "test")):
        listed = _fill(root, "train", SPECIES[: 3 if split == "test" else 4], split + "-{n}.jpg")
        rows += [(len(rows) + n, split, place, n, at, path.partition("/")[2]) for n, (path, at) in enumerate(listed)]
    _lines(root / "metadata.csv", rows, ",")
    _lines(root / "categories.csv", [("y", "name"), *enumerate(SPECIES), (99999, "unused")], ",")


def _terra(root: Path) -> None:
    names = (*classes.TERRA, "car")
    for file, locations in ("train", (38, 43, 7)), ("trans_test", (46, 100)):
        table: dict[str, list[dict[str, object]]] = {"images": [], "annotations": []}
        table["categories"] = [{"id": 3 * at, "name": name} for at, name in enumerate(names)]
        for location in locations:
            for path, at in _fill(root, "eccv_18_all_images_sm", names, f"{location}-{{n}}.jpg"):
                table["images"].append({"id": path, "file_name": path.partition("/")[2], "location": location})
                table["annotations"] += [{"image_id": path, "category_id": 3 * at}] * 2  # two animals
        _lines(root / f"eccv_18_annotation_files/{file}_annotations.json", [[json.dumps(table)]])


def _digit_arrays(seed: str, side: int) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    digits = np.arange(10 * _EACH) % 10
    return np.stack([_pixels(str(digit), f"{seed}{at}", side) for at, digit in enumerate(digits)]), digits


def _svhn_files(root: Path, prefix: str) -> None:
    from scipy.io import savemat

    for split in ("train", "test"):
        images, digits = _digit_arrays(prefix + split, 32)
        labels = np.where(digits, digits, 10)[:, None]
        savemat(root / f"{prefix}{split}_32x32.mat", {"X": np.moveaxis(images, 0, 3), "y": labels})


def _digits(root: Path) -> None:
    _svhn_files(root, "")
    _svhn_files(root, "synth_")
    for split, mnist, usps in ("train", "train", "usps.bz2"), ("test", "t10k", "usps.t.bz2"):
        images, digits = _digit_arrays(split, 28)
        for name, array in ("images-idx3", images[..., 0]), ("labels-idx1", digits.astype(np.uint8)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (root / f"{mnist}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
        rows = zip(digits + 1, _digit_arrays(usps, 16)[0][..., 0].reshape(-1, 256) / 127.5 - 1, strict=True)
        lines = (f"{label} " + " ".join(f"{at}:{v:.4f}" for at, v in enumerate(row, 1)) for label, row in rows)
        (root / usps).write_bytes(bz2.compress("\n".join(lines).encode()))
        listed = _fill(root / "mnist_m", f"mnist_m_{split}", classes.DIGITS, "{n:08}.png")
        _lines(root / f"mnist_m/mnist_m_{split}_labels.txt", ((path.partition("/")[2], at) for path, at in listed))


def _digits_tllib(root: Path) -> None:
    for name in ("mnist_train", "mnist_test", "usps_train", "usps_test", "svhn_balanced"):
        own = root / name.partition("_")[0].upper()
        _lines(own / f"image_list/{name}.txt", _fill(own, f"{name}_image", classes.DIGITS, "{n}.png"))


def _digit_five(root: Path) -> None:
    from scipy.io import savemat

    (root := root / "Digit-Five").mkdir(exist_ok=True)
    _svhn_files(root, "svhn_")
    tables: dict[str, dict[str, Any]] = {"mnist_data": {}, "mnistm_with_label": {}, "syn_number": {}}
    usps = np.empty((2, 2), object)
    for at, split in enumerate(("train", "test")):
        images, digits = _digit_arrays(f"mnist{split}", 32)
        one_hot = {f"label_{split}": np.eye(10)[digits]}
        tables["mnist_data"] |= {f"{split}_32": images[..., 0]} | one_hot
        tables["mnistm_with_label"] |= {split: _digit_arrays(f"m{split}", 28)[0]} | one_hot
        tables["syn_number"] |= {f"{split}_data": _digit_arrays(split, 32)[0], f"{split}_label": digits[:, None]}
        usps[at, 0], usps[at, 1] = _digit_arrays(f"usps{split}", 28)[0][:, None, :, :, 0] / 255, digits[:, None]
    for name, table in (tables | {"usps_28x28": {"dataset": usps}}).items():
        savemat(root / f"{name}.mat", table)


def _digit_five_dassl(root: Path) -> None:
    for domain in ("mnist", "mnist_m", "svhn", "syn", "usps"):
        for split in ("train", "test"):
            _fill(root / "digit5", f"{domain}/{split}_images", classes.DIGITS, "{n:06}_{label}.jpg")


def _market(root: Path) -> None:
    root /= "Market-1501-v15.09.15"
    people = {"bounding_box_train": "0002 0007 0010", "query": "0001 0003", "bounding_box_test": "-1 0000 0001 0003"}
    for folder, names in people.items():
        for camera in range(1, 7):
            _fill(root, folder, names.split(), f"{{label}}_c{camera}s1_{{n:06}}_00.jpg" + ".jpg" * (camera == 6))
        (root / folder / "Thumbs.db").write_bytes(b"\0")


def _domainnet_126(top: str, lists: str) -> Callable[[Path], None]:
    def write(root: Path) -> None:
        for domain in ("clipart", "painting", "real", "sketch"):
            _fill(root / top, domain, THINGS[-1:])  # one of DomainNet's other classes
            listed = _fill(root / top, domain, THINGS[:-1])
            if lists:
                _lines(root / top / lists.format(domain), listed)
                _save(root / top, f"{domain}/cello/unlisted.jpg", "cello")

    return write


def _cifar10_c(root: Path) -> None:
    def images(seed: str, repeats: int) -> tuple[NDArray[np.uint8], list[int]]:
        labels = list(range(10)) * repeats
        return np.stack([_pixels(classes.CIFAR10[n], f"{seed}{at}", 32) for at, n in enumerate(labels)]), labels

    (clean := root / "cifar-10-batches-py").mkdir(exist_ok=True)
    for name in ("test_batch", *(f"data_batch_{number}" for number in range(1, 6))):
        pixels, labels = images(name, 1)
        batch = {"data": pixels.transpose(0, 3, 1, 2).reshape(10, -1), "labels": labels}
        (clean / name).write_bytes(pickle.dumps(batch, protocol=4))
    (corrupted := root / "CIFAR-10-C").mkdir(exist_ok=True)
    for name in CORRUPTIONS:
        pixels, labels = images(name, _EACH * SEVERITIES)
        np.save(corrupted / f"{name}.npy", pixels)
    np.save(corrupted / "labels.npy", np.array(labels, np.uint8))


def _imagenet(root: Path, names: Sequence[str], folders: Iterable[str]) -> None:
    for split in ("train", "val"):
        _fill(root, f"imagenet/{split}", SYNSETS, "{label}/{n}.JPEG")
    for folder in folders:
        _fill(root, folder, names)


_SEVERITY_FOLDERS = [f"ImageNet-C/{name}/{severity}" for name in CORRUPTIONS for severity in (1, SEVERITIES)]
_TLLIB = "image_list/{}.txt"
_KFOLD = ("train", "crossval", "test")
_HOME, _LOWER_HOME = "Art,Clipart,Product,Real World", "art,clipart,product,real_world"
_CALTECH = ("backpack", *classes.OFFICE_CALTECH[1:])
LAYOUTS: dict[str, dict[str, Callable[[Path], None]]] = {
    "office31": {
        "official": _tree("", "amazon,dslr,webcam", classes.OFFICE31, "/images"),
        "tllib": _tree("", "amazon,dslr,webcam", classes.OFFICE31, "/images", lists=_TLLIB),
        "dassl": _tree("office31", "amazon,dslr,webcam", classes.OFFICE31),
    },
    "office-caltech10": {"official": _tree("", "amazon,Caltech,dslr,webcam", _CALTECH)},
    "office-home": {
        "official": _tree("OfficeHomeDataset_10072016", _HOME, classes.OFFICE_HOME, lists="imagelist.txt"),
        "tllib": _tree("", _HOME.replace(" ", "_"), classes.OFFICE_HOME, lists=_TLLIB),
        "dassl": _tree("office_home_dg", _LOWER_HOME, classes.OFFICE_HOME, "/train", "/val"),
        "domainbed": _tree("office_home", _HOME, classes.OFFICE_HOME),
    },
    "domainnet": {
        "official": _domainnet("", ""),
        "tllib": _domainnet("", "image_list"),
        "dassl": _domainnet("domainnet", "splits"),
        "domainbed": _tree("domain_net", ",".join(_DOMAINNET), THINGS),
    },
    "domainnet-126": {
        "official": _domainnet_126("multi", "labeled_source_images_{}.txt"),
        "adacontrast": _domainnet_126("domainnet-126", "{}_list.txt"),
        "domainbed": _domainnet_126("domain_net", ""),
    },
    "visda2017": {
        "official": _visda,
        "tllib": _tree("", "train,validation", classes.VISDA, lists=_TLLIB),
        "dassl": lambda root: _visda(root / "visda17"),
    },
    "pacs": {
        "official": _pacs("kfold", "{}_{}_kfold.txt", _KFOLD, 1),
        "tllib": _pacs("", "image_list/{}_{}.txt", ("train", "val", "all"), 0),
        "dassl": _pacs("pacs/images", "pacs/splits/{}_{}_kfold.txt", _KFOLD, 1),
        "domainbed": _tree("PACS", "art_painting,cartoon,photo,sketch", classes.PACS),
    },
    "vlcs": {"official": _tree("VLCS", "Caltech101,LabelMe,SUN09,VOC2007", classes.VLCS), "dassl": _vlcs_dassl},
    "cub": {"official": _cub, "tllib": _tree("", "cub200,CUB_painting", BIRDS, "/train", "/test", lists=_TLLIB)},
    "iwildcam": {"official": _iwildcam},
    "terra-incognita": {
        "official": _terra,
        "domainbed": _tree("terra_incognita", "location_100,location_38,location_43,location_46", classes.TERRA),
    },
    "digits": {"official": _digits, "tllib": _digits_tllib},
    "digit-five": {"official": _digit_five, "dassl": _digit_five_dassl},
    "digits-dg": {"official": _tree("digits_dg", "mnist,mnist_m,svhn,syn", classes.DIGITS, "/train", "/val")},
    "market1501": {"official": _market},
    "cifar10-c": {"official": _cifar10_c},
    "imagenet-c": {"official": lambda root: _imagenet(root, SYNSETS, _SEVERITY_FOLDERS)},
    "imagenet-r": {"official": lambda root: _imagenet(root, SYNSETS[1:], ["imagenet-r"])},
}
