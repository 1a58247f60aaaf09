"""Listing a tree of folders: its images, and a reason for everything else in it."""

import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dazoo_core.data.images import IMAGE_SUFFIXES
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.dataset import means_unlabelled, name_key, split_named
from dazoo_core.progress import progress_bar

# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH123 (a Path for each of 600,000 files is slow)

MAX_DEPTH = 100
PLAIN_LEVELS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
_CLUTTER = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"})
# How the web's formats start. TIFF is not among them, since a camera's raw files start as it does.
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP", re.DOTALL)


@dataclass(eq=False)
class Tree:
    """A folder's images, those of its folders that have any, and why its other entries do not count."""

    path: Path
    files: list[str] = field(default_factory=list)
    children: list["Tree"] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return name_key(self.path.name)

    def walk(self) -> Iterator["Tree"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def all_files(self) -> list[str]:
        return [file for tree in self.walk() for file in tree.files]

    def all_ignored(self) -> dict[str, str]:
        return {path: why for tree in self.walk() for path, why in tree.ignored.items()}

    def unwrapped(self) -> "Tree":
        """Past levels that mean nothing: `images`, or the folder's name again, as unpacking leaves it."""
        if not self.files and len(self.children) == 1:
            (only,) = self.children
            if only.key in PLAIN_LEVELS or (only.key == self.key and only.children):
                return only.unwrapped()
        return self

    def has_only_splits(self) -> bool:
        named = [child.path.name for child in self.children if not means_unlabelled(child.path.name)]
        return bool(named) and all(map(split_named, named))

    def holds_domains(self) -> bool:
        """Whether its images lie two meaningful levels down, as `DOMAIN/CLASS/IMAGE`."""
        tree = self.unwrapped()
        return not tree.files and any(
            inner.children and not inner.files for inner in map(Tree.unwrapped, tree.children)
        )


def scan(folder: Path, leave: Collection[Path] = (), apart: bool = False) -> Tree:
    """List a folder, without those in `leave`. With `apart`, its folders may link to the same images, as domains do."""
    top = Tree(folder)
    inner = [Tree(path) for path in _read(top) if path not in leave]
    seen = {path.resolve() for path in (folder, *folder.resolve().parents)}
    with progress_bar(f"Listing {folder.name}", len(inner)) as advance:
        siblings = {tree.path.resolve() for tree in inner} if apart else set()
        for trees in ([tree] for tree in inner) if apart else [inner]:
            # Links come last and no folder is entered twice, so loops end, and an image keeps its real folder's class.
            waiting = deque((top, tree, 1) for tree in sorted(trees, key=lambda tree: tree.path.is_symlink()))
            entered, starts = set(seen), {tree.path.resolve() for tree in trees}
            while waiting:
                parent, tree, depth = waiting.popleft()
                if depth > MAX_DEPTH:
                    raise DazooError(f"{folder} has folders nested deeper than the limit of {MAX_DEPTH}. Flatten them.")
                if (real := tree.path.resolve()) in entered or (real in siblings and real not in starts):
                    parent.ignored[str(tree.path)] = "links to folders that are read elsewhere"
                    continue
                entered.add(real)
                parent.children.append(tree)
                for path in _read(tree):
                    (waiting.append if path.is_symlink() else waiting.appendleft)((tree, Tree(path), depth + 1))
                advance(depth == 1)
    for tree in reversed(list(top.walk())):
        empty = [child for child in tree.children if not (child.files or child.children)]
        for child in empty:
            tree.ignored |= child.ignored or {str(child.path): "empty folders"}
        tree.children = sorted(set(tree.children) - set(empty), key=lambda child: child.path.name)
    return top


def is_image_file(path: str) -> bool:
    """Whether a file is named as an image is, or starts as one does."""
    if path.lower().endswith(IMAGE_SUFFIXES):
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb", buffering=0) as file:
        return bool(_SIGNATURE.match(file.read(12)))


def absolute(path: str | os.PathLike[str]) -> Path:
    """A full path that keeps the names of linked folders, unlike `resolve`."""
    return Path(os.path.abspath(Path(path).expanduser()))


def is_clutter(name: str) -> bool:
    """Whether a file or folder of that name is hidden, or the system's."""
    return name[0] == "." or name in _CLUTTER


def _read(tree: Tree) -> list[Path]:
    """Fill in a folder's files, and return its folders."""
    try:
        with os.scandir(tree.path) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except PermissionError:
        raise DazooError(f"The folder {tree.path} may not be read. Change its permissions, or move it away.") from None
    folders = []
    for entry in entries:
        is_link = entry.is_symlink()
        if is_clutter(entry.name):
            tree.ignored[entry.path] = "hidden or system files"
        elif os.path.isdir(entry) if is_link else entry.is_dir():
            folders.append(Path(entry.path))
        elif (is_link or entry.is_file()) and is_image_file(entry.path):
            tree.files.append(entry.path)
        elif is_link and "." not in entry.name and not os.path.exists(entry):
            raise DazooError(f"The link {entry.path} leads nowhere. Repair or remove it.")
        else:
            tree.ignored[entry.path] = "files of no known image format"
    return folders
