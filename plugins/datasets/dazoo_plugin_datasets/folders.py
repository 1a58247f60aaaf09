"""Readers of the benchmarks that come as class folders.

Labels always come from the folders' names. A list only says which split an image is in, so its numbering, its
order and the machine that it was written on do not matter.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dazoo_plugin_readers.folders import image_files, read_domain
from dazoo_plugin_readers.lists import list_entries

from dazoo_core import DazooError, Domain, load_dataset
from dazoo_core.interfaces import Split, name_key
from dazoo_core.progress import note
from dazoo_plugin_datasets import classes
from dazoo_plugin_datasets.benchmark import Part, Place, Reader

Row = tuple[str, str | None, Split]
"""An image's path, class and split."""


def each(read: Callable[[Place, Part], Domain | None]) -> Reader:
    """A reader of all domains, from a reader of one."""
    return lambda place, parts: [domain for part in parts if (domain := read(place, part))]


def from_rows(name: str, rows: Sequence[Row]) -> Domain:
    """A domain with splits."""
    return Domain(name, [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])


def list_file(place: Place, *stems: str) -> Path | None:
    """A list, wherever the libraries keep theirs."""
    return place.inside("image_list", "splits", "txt", "domainnet126_lists").file(*(f"{stem}.txt" for stem in stems))


def class_folders(place: Place, part: Part) -> Domain | None:
    """The domain's folder or, if that has a name that we do not know, its list."""
    if folder := place.folder(*part.spellings):
        return read_domain(Place([folder]).folder("images") or folder, part.name)
    if file := list_file(place, *part.spellings):
        return _listed_folder(place, part, file)
    return None


def _listed_folder(place: Place, part: Part, file: Path) -> Domain:
    """A published list may start with its author's folders. The domain's folder and all below it must still fit."""
    tails = [path.replace("\\", "/").strip("/").split("/") for path in list_entries(file)[0]]
    for start in range(len(tails[0]) - 2):
        for root in place.roots:
            paths = [str(root.joinpath(*tail[start:])) for tail in tails] if (root / tails[0][start]).is_dir() else []
            if paths and Path(paths[0]).exists():
                return Domain(part.name, paths, [tail[-2] for tail in tails])
    return replace(load_dataset(file).domains[0], name=part.name)


def unsplit(place: Place, part: Part) -> Domain | None:
    """For a benchmark that ignores its parent's train and test split."""
    return (domain := class_folders(place, part)) and replace(domain, splits=None)


def office_caltech(place: Place, part: Part) -> Domain | None:
    """Also reads Office-31's own folders, of which it keeps the ten shared classes."""
    if not (domain := class_folders(place, part)):
        return None
    others = set(map(name_key, classes.OFFICE31)) - set(map(name_key, classes.OFFICE_CALTECH))
    return domain.subset([at for at, label in enumerate(domain.labels or ()) if name_key(label or "") not in others])


def pacs(place: Place, part: Part) -> Domain | None:
    """The official validation images, if their list is there. The test list is the whole domain."""
    domain = class_folders(place, part)
    if not domain or not (file := list_file(place, f"{part.name}_crossval_kfold", f"{part.name}_val")):
        return domain
    held = set(map(_class_and_file, list_entries(file)[0]))
    tails = list(map(_class_and_file, domain.paths))
    if absent := sorted(held.difference(tails)):
        raise DazooError(f"{file} lists {len(absent)} images that are not there, such as {absent[0]}. Restore them.")
    splits: list[Split] = ["val" if tail in held else "train" for tail in tails]
    return replace(domain, splits=splits)


def domainnet(place: Place, part: Part) -> Domain | None:
    """The images of the official train and test lists, or else all that are in the folders."""
    if not (folder := place.folder(*part.spellings)):
        return None
    splits: tuple[Split, ...] = ("train", "test")
    files = {split: file for split in splits if (file := list_file(place, f"{part.name}_{split}"))}
    if not files:
        note(f"Without {part.name}_train.txt and {part.name}_test.txt, {part.name} has no official test split.")
        return read_domain(folder, part.name)
    for split in set(splits) - files.keys():
        raise DazooError(f"{part.name}_{split}.txt is missing. Put it beside {next(iter(files.values()))}.")
    rows: list[Row] = []
    names: dict[str, str] = {}
    for split, file in files.items():
        for tail in map(_class_and_file, list_entries(file)[0]):
            label = tail.partition(os.sep)[0]
            rows.append((f"{folder}{os.sep}{tail}", names.setdefault(label, label), split))
    return from_rows(part.name, rows)


def domainnet_126(place: Place, part: Part) -> Domain | None:
    """The images of MME's list, or else all of DomainNet's in its 126 classes. No domain has a split."""
    if not (folder := place.folder(*part.spellings)):
        return None
    if file := list_file(place, f"labeled_source_images_{part.name}", f"{part.name}_list"):
        paths = [f"{folder}{os.sep}{tail}" for tail in map(_class_and_file, list_entries(file)[0])]
    else:
        note(f"Without labeled_source_images_{part.name}.txt, {part.name} may have other images than papers use.")
        paths = image_files(folder)
    names = {name: name for name in classes.DOMAINNET_126}
    rows = [(path, label) for path in paths if (label := names.get(path.split(os.sep)[-2]))]  # noqa: PTH206
    return Domain(part.name, [path for path, _ in rows], [label for _, label in rows])


def vlcs(place: Place, part: Part) -> Domain | None:
    """Dassl's copy has splits, numbers for classes, and a folder `full` that repeats two of the splits."""
    if not (folder := place.folder(*part.spellings)):
        return None
    splits: dict[str, Split] = {"train": "train", "crossval": "val", "test": "test"}
    found = {split: inner for name, split in splits.items() if (inner := Place([folder]).folder(name))}
    if not found:
        return read_domain(folder, part.name)
    names: dict[str | None, str] = {str(number): name for number, name in enumerate(classes.VLCS)}
    rows: list[Row] = []
    for split, inner in found.items():
        own = read_domain(inner)
        rows += [
            (path, names.get(label, label), split) for path, label in zip(own.paths, own.labels or (), strict=True)
        ]
    return from_rows(part.name, rows)


def _class_and_file(path: str) -> str:
    return os.sep.join(path.replace("\\", "/").split("/")[-2:])  # noqa: PTH118 (a Path for each image is slow)
