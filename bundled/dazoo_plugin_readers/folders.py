"""Single folders, for plugins that put a data set together from them."""

import os
from pathlib import Path

from dazoo_core import DazooError, Domain
from dazoo_core.data import absolute, domain_from_trees, is_clutter, scan
from dazoo_plugin_readers.levels import check_one_domain


def read_domain(folder: Path, name: str | None = None, labelled: bool = True) -> Domain:
    """Read one domain's folder.

    Args:
        folder: Class folders, also below `images/` or `train/`, `val/` and `test/`. Loose images are unlabelled.
        name: The domain's name. By default, the folder's.
        labelled: If false, images at any depth count, and folders mean nothing.

    Example:
        >>> read_domain(Path("images/photo")).name
        'photo'
    """
    if not (folder := absolute(folder)).is_dir():
        raise DazooError(f"There is no folder {folder}. Check the path.")
    tree, name = scan(folder), name or folder.name
    if not labelled:
        return Domain(name, tree.all_files(), ignored=tree.all_ignored())
    check_one_domain(tree)
    return domain_from_trees(name, [(tree, None)])


def subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, sorted, without hidden ones.

    Args:
        folder: One that exists.

    Example:
        >>> domains = [read_domain(path) for path in subfolders(Path("images"))]
    """
    return sorted(path for path in folder.iterdir() if not is_clutter(path.name) and os.path.isdir(path))  # noqa: PTH112


def image_files(folder: Path, deep: bool = True) -> list[str]:
    """The image files in a folder and, if `deep`, below it."""
    return scan(folder, leave=() if deep else subfolders(folder)).all_files() if folder.is_dir() else []
