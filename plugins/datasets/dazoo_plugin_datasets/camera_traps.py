"""Readers of iWildCam and TerraIncognita, whose labels are in tables beside one flat folder of images."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from dazoo_core import DazooError, Domain
from dazoo_core.interfaces import Split, name_key
from dazoo_plugin_datasets import classes
from dazoo_plugin_datasets.benchmark import Part, Place
from dazoo_plugin_datasets.folders import Row, class_folders, each, from_rows

# The target is adapted to on one set of new cameras, and scored on another.
_IWILDCAM_SPLITS: dict[str, tuple[str, Split]] = {
    "train": ("source", "train"),
    "id_val": ("source", "val"),
    "id_test": ("source", "test"),
    "val": ("target", "train"),
    "test": ("target", "test"),
}


def iwildcam(place: Place, parts: Sequence[Part]) -> list[Domain]:
    """`train/` holds the images of every split."""
    if not (metadata := place.file("metadata.csv")):
        return []
    names = _species(metadata.with_name("categories.csv"))
    rows: dict[str, list[Row]] = defaultdict(list)
    images = metadata.with_name("train")
    for split, file, number in _columns(metadata, "split", "filename", "y"):
        if split not in _IWILDCAM_SPLITS:
            raise DazooError(f"{metadata} has the split {split!r}, which iWildCam 2.0 lacks. Download it again.")
        domain, role = _IWILDCAM_SPLITS[split]
        rows[domain].append((f"{images}/{file}", names.get(number, number), role))
    return [from_rows(part.name, rows[part.name]) for part in parts]


def terra_incognita(place: Place, parts: Sequence[Part]) -> list[Domain]:
    """DomainBed's class folders, or the same images picked from the official annotations."""
    annotations, images = place.folder("eccv_18_annotation_files"), place.folder("eccv_18_all_images_sm")
    if not (annotations and images):
        return each(class_folders)(place, parts)
    found: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for file in sorted(annotations.glob("[!.]*.json")):
        try:
            table = json.loads(file.read_bytes())
            names = {category["id"]: category["name"] for category in table["categories"]}
            pictures = {image["id"]: image for image in table["images"]}
            for annotation in table["annotations"]:
                image, name = pictures[annotation["image_id"]], names[annotation["category_id"]]
                if name in classes.TERRA:
                    found[f"location_{image['location']}"].add((str(images / image["file_name"]), name))
        except (ValueError, KeyError, TypeError) as error:
            raise DazooError(f"{file} is not a file of COCO annotations ({error!r}). Download it again.") from None
    listed = {part.name: sorted(found[part.name]) for part in parts}
    return [Domain(name, [path for path, _ in own], [label for _, label in own]) for name, own in listed.items()]


def _species(categories: Path) -> dict[str, str]:
    """Each label's name. Two labels with one name stay two classes."""
    names = {row[0]: row[1] for row in _columns(categories, "y", "name")}
    uses = Counter(map(name_key, names.values()))
    return {number: name if uses[name_key(name)] == 1 else f"{name} ({number})" for number, name in names.items()}


def _columns(file: Path, *names: str) -> list[tuple[str, ...]]:
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            return [tuple(row[name] for name in names) for row in csv.DictReader(text)]
    except (FileNotFoundError, KeyError, UnicodeDecodeError, csv.Error):
        raise DazooError(f"iWildCam needs {file} with the columns {', '.join(names)}. Download it again.") from None
