"""Refusing a folder of domains where one domain's folder is wanted, since its domains would become the classes."""

from collections import Counter

from dazoo_core import DazooError
from dazoo_core.data import Tree
from dazoo_core.errors import listing
from dazoo_core.interfaces import means_unlabelled

# Domains of an open-set task share only a third of their classes. A class's batches or patients seldom recur so often.
_LEAST_SHARED = 1 / 4
# One labelled domain may lie beside this many unlabelled ones. Among more folders, it is a class with folders inside.
_MOST_UNLABELLED = 3


def check_one_domain(tree: Tree) -> None:
    """Raise a `DazooError` if the folders that would be a domain's classes look like domains."""
    top = tree.unwrapped()
    for level in [split.unwrapped() for split in _named(top)] if top.has_only_splits() else [top]:
        if sign := _same_folders(_named(level)) or _one_with_classes(_named(level)):
            raise DazooError(
                f"{level.path} looks like a folder of domains: {sign}. Give one of them. "
                "If they are classes, list the images in a manifest, or give the folder above as DATA."
            )


def _named(tree: Tree) -> list[Tree]:
    return [child for child in tree.children if not means_unlabelled(child.path.name)]


def _same_folders(folders: list[Tree]) -> str | None:
    inner = Counter(key for folder in folders for key in {below.key for below in folder.walk()} - {folder.key})
    shared = sorted(key for key, count in inner.items() if count > 1)
    if len(shared) < max(2, _LEAST_SHARED * len(inner)):
        return None
    return f"{listing((folder.path.name for folder in folders), 5)} hold the same folders ({listing(shared, 5)})"


def _one_with_classes(folders: list[Tree]) -> str | None:
    flat = [folder.path.name for folder in folders if not folder.unwrapped().children]
    nested = [folder for folder in folders if folder.unwrapped().children[1:] and not folder.unwrapped().files]
    if not (len(nested) == 1 and len(flat) == len(folders) - 1 <= _MOST_UNLABELLED):
        return None
    inner = listing((child.path.name for child in nested[0].unwrapped().children), 5)
    return f"{nested[0].path.name} holds the folders {inner}" + (f", and {listing(flat)} only images" if flat else "")
