"""Finding domains, classes and images in what the user points at."""

import os
from collections.abc import Sequence
from pathlib import Path

from dazoo_core.data.images import IMAGE_SUFFIXES
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.dataset import Dataset, Domain
from dazoo_core.plugins.registry import registry


def load_dataset(data: str | Path | Dataset | None, domains: Sequence[str] = ()) -> Dataset:
    """The data set that `DATA` names. Without `DATA`, each of `domains` is a path."""
    if isinstance(data, Dataset):
        return data
    if data is None:
        return _separate_paths(domains)
    path = Path(data).expanduser()
    name, colon, folder = str(data).partition(":")
    if colon and not path.exists():
        spec, _ = registry().find("datasets", name)
        return spec.load()(Path(folder).expanduser().absolute())
    return read_folders(path)


def read_folders(root: Path) -> Dataset:
    """A folder with one folder for each domain."""
    root = _existing(root)
    domains = [domain for folder in subfolders(root) if len(domain := read_domain(folder))]
    if not domains:
        raise DazooError(f"No domains in {root}. Expected images as {root}/DOMAIN/CLASS/IMAGE.jpg.")
    return Dataset(root.name, domains)


def read_domain(folder: Path, name: str | None = None) -> Domain:
    """A folder with one folder for each class. Images that lie directly in it are unlabelled."""
    folder = _existing(folder)
    paths = image_files(folder, deep=False)
    labels: list[str | None] = [None] * len(paths)
    for class_folder in subfolders(folder):
        files = image_files(class_folder)
        paths += files
        labels += [class_folder.name] * len(files)
    return Domain(name or folder.name, paths, labels)


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, sorted, without clutter."""
    with os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in entries if entry.is_dir() and not _is_clutter(entry.name))


def image_files(folder: Path, deep: bool = True) -> list[str]:
    """The image files in a folder and, if `deep`, below it."""
    files: list[str] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if deep and not _is_clutter(name))
        files += [
            f"{parent}{os.sep}{name}"
            for name in sorted(names)
            if name.lower().endswith(IMAGE_SUFFIXES) and not _is_clutter(name)
        ]
    return files


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def _existing(folder: Path) -> Path:
    folder = Path(os.path.abspath(folder.expanduser()))  # noqa: PTH100 (resolve() would rename a linked folder)
    if not folder.is_dir():
        raise DazooError(f"There is no folder {folder}. Check the path.")
    return folder


def _separate_paths(given: Sequence[str]) -> Dataset:
    if not given:
        raise DazooError("No data given. Give DATA, or folders as --source and --target.")
    folders = {text: _existing(Path(text)) for text in given}
    distinct = sorted(set(folders.values()))
    clash = len({folder.name for folder in distinct}) < len(distinct)
    common = os.path.commonpath(distinct)
    names = {folder: folder.relative_to(common).as_posix() if clash else folder.name for folder in distinct}
    domains = [read_domain(folder, name) for folder, name in names.items()]
    return Dataset("folders", domains, aliases={text: names[folder] for text, folder in folders.items()})
