"""Domains, splits and classes from a tree of folders."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dazoo_core.data.images import IMAGE_SUFFIXES
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Domain, Split, name_key, split_named
from dazoo_core.progress import progress_bar

_PLAIN_LEVELS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
_UNLABELLED = frozenset({"unlabelled", "unlabeled"})
_CLUTTER = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})


@dataclass(frozen=True)
class _Tree:
    """A folder's images, and those of its folders that have any."""

    path: Path
    files: list[str]
    children: list["_Tree"]

    @property
    def key(self) -> str:
        return name_key(self.path.name)

    def all_files(self) -> list[str]:
        return self.files + [file for child in self.children for file in child.all_files()]

    def unwrapped(self) -> "_Tree":
        """Past levels that mean nothing: `images`, or the folder's own name again, as unpacking leaves it."""
        if not self.files and len(self.children) == 1:
            (only,) = self.children
            if only.key in _PLAIN_LEVELS or (only.key == self.key and only.children):
                return only.unwrapped()
        return self

    def has_only_splits(self) -> bool:
        named = [child for child in self.children if child.key not in _UNLABELLED]
        return bool(named) and all(split_named(child.path.name) for child in named)

    def holds_domains(self) -> bool:
        """Whether its images lie two meaningful levels down, as `DOMAIN/CLASS/IMAGE`."""
        tree = self.unwrapped()
        inner = [child.unwrapped() for child in tree.children]
        return not tree.files and any(child.children and not child.files for child in inner)


def read_domain(folder: Path, name: str | None = None) -> Domain:
    """A folder of class folders, also below `images/` or `train/`, `val/` and `test/`. Loose images are unlabelled."""
    folder = existing_folder(folder)
    return _domain(name or folder.name, [(_scan(folder), None)])


def read_domains(root: Path, folders: Sequence[Path]) -> list[Domain]:
    """The domains in some of a root's folders, as `DOMAIN/...` or `SPLIT/DOMAIN/...`."""
    tree = _Tree(root, [], [child for folder in folders if _has_images(child := _scan(folder))]).unwrapped()
    while len(tree.children) == 1 and tree.children[0].holds_domains() and not tree.children[0].has_only_splits():
        tree = tree.children[0].unwrapped()
    if not (tree.has_only_splits() and any(child.holds_domains() for child in tree.children)):
        return [_domain(child.path.name, [(child, None)]) for child in tree.children]
    parts: dict[str, list[tuple[_Tree, Split | None]]] = {}
    for split in map(_Tree.unwrapped, tree.children):
        if split.files:
            raise DazooError(f"{split.files[0]} is in no domain. Expected images as SPLIT/DOMAIN/CLASS/IMAGE.jpg.")
        for child in split.children:
            parts.setdefault(child.key, []).append((child, split_named(split.path.relative_to(tree.path).parts[0])))
    return [_domain(own[0][0].path.name, own) for _, own in sorted(parts.items())]


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, sorted, without clutter."""
    return [Path(entry.path) for entry in _entries(folder) if entry.is_dir()]


def image_files(folder: Path, deep: bool = True) -> list[str]:
    """The image files in a folder and, if `deep`, below it."""
    return _scan(folder, deep).all_files() if folder.is_dir() else []


def absolute(path: str | Path) -> Path:
    """A full path that keeps the names of linked folders, unlike `resolve`."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def existing_folder(folder: Path) -> Path:
    """The folder's full path, or an error."""
    if not (folder := absolute(folder)).is_dir():
        raise DazooError(f"There is no folder {folder}. Check the path.")
    return folder


def _domain(name: str, parts: Sequence[tuple[_Tree, Split | None]]) -> Domain:
    paths: list[str] = []
    labels: list[str | None] = []
    splits: list[Split | None] = []
    for tree, outer in parts:
        for files, label, split in _groups(tree.unwrapped(), outer):
            paths += files
            labels += [label] * len(files)
            splits += [split] * len(files)
    return Domain(name, paths, labels, [split or "train" for split in splits] if any(splits) else None)


def _groups(tree: _Tree, split: Split | None) -> Iterator[tuple[list[str], str | None, Split | None]]:
    """Runs of images with their class and split."""
    yield tree.files, None, split
    by_split = split is None and tree.has_only_splits()
    if not by_split:
        _check_classes(tree)
    for child in tree.children:
        if child.key in _UNLABELLED:
            yield child.all_files(), None, split
        elif by_split:
            yield from _groups(child.unwrapped(), split_named(child.path.name))
        else:
            yield child.all_files(), child.path.name, split


def _check_classes(tree: _Tree) -> None:
    """Refuse to take for a class what looks like a level of the layout."""
    nested = [child for child in tree.children if child.children and not child.files]
    splits = [child for child in tree.children if split_named(child.path.name)]
    levels = [child for child in tree.children if child.key in _PLAIN_LEVELS]
    levels = [child for child in levels if child.key != "image" or child in nested]  # it may well be a class
    # A lone `train` among classes is a vehicle, unless it alone has folders inside.
    if len(splits) > 1 or (splits and nested == splits):
        levels += splits
    if levels:
        others = [child.path.name for child in tree.children if child not in levels] or ["loose images"]
        raise DazooError(
            f"In {tree.path}, {listing(child.path.name for child in levels)} lies beside {listing(others, 5)}, so it "
            "is unclear which folders are classes. Move the ones that are not, or list the images in a manifest."
        )


def _has_images(tree: _Tree) -> bool:
    return bool(tree.files or tree.children)


def _scan(folder: Path, deep: bool = True, above: tuple[tuple[int, int], ...] = ()) -> _Tree:
    stat = folder.stat()
    if (here := (stat.st_dev, stat.st_ino)) in above:  # a link back up would list the same images again and again
        return _Tree(folder, [], [])
    files, folders = [], []
    for entry in _entries(folder):
        if entry.is_dir():
            folders += [Path(entry.path)] * deep
        elif entry.name.lower().endswith(IMAGE_SUFFIXES):
            files.append(entry.path)
        elif entry.is_symlink() and not Path(entry.name).suffix and not Path(entry.path).exists():
            raise DazooError(f"The link {entry.path} leads nowhere. Repair or remove it.")
    children = []
    if folders:
        with progress_bar(f"Listing {folder.name}", len(folders)) as advance:
            for inner in folders:
                children.append(_scan(inner, deep, (*above, here)))
                advance(1)
    return _Tree(folder, files, list(filter(_has_images, children)))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            kept = [entry for entry in entries if not entry.name.startswith(".") and entry.name not in _CLUTTER]
    except PermissionError:
        raise DazooError(f"The folder {folder} may not be read. Change its permissions, or move it away.") from None
    return sorted(kept, key=lambda entry: entry.name)
