"""Domains, splits and classes from a tree of folders."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from dazoo_core.data.scanning import PLAIN_LEVELS, Tree, scan
from dazoo_core.data.tasks import class_names
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain, Split, match_names, means_unlabelled, split_named


def read_domains(root: Path, leave: Collection[Path] = ()) -> Dataset:
    """The domains in a root, as `DOMAIN/...` or `SPLIT/DOMAIN/...`, without its folders in `leave`."""
    whole = scan(root, leave, apart=True)
    tree = Tree(root, children=whole.children).unwrapped()
    while len(tree.children) == 1 and tree.children[0].holds_domains() and not tree.children[0].has_only_splits():
        tree = tree.children[0].unwrapped()
    parts: dict[str, list[tuple[Tree, Split | None]]] = {child.path.name: [(child, None)] for child in tree.children}
    if tree.has_only_splits() and any(child.holds_domains() for child in tree.children):
        parts = {}
        for split in tree.children:
            if loose := split.unwrapped().files:
                raise DazooError(f"{loose[0]} is in no domain. Expected images as SPLIT/DOMAIN/CLASS/IMAGE.jpg.")
            for child in split.unwrapped().children:
                parts.setdefault(child.key, []).append((child, split_named(split.path.name)))
    domains = [domain_from_trees(trees[0][0].path.name, trees) for _, trees in sorted(parts.items())]
    rest = whole.all_ignored() | dict.fromkeys(whole.files, "images that are in no domain's folder")
    placed = {path for domain in domains for path in domain.ignored}
    return Dataset(root.name, domains, ignored={path: why for path, why in rest.items() if path not in placed})


def domain_from_trees(name: str, parts: Sequence[tuple[Tree, Split | None]]) -> Domain:
    """One domain from scanned folders, each with the split that it stands for, if any."""
    groups = [group for tree, split in parts for group in _groups(tree.unwrapped(), split)]
    # Each split may spell a class in its own way, as each domain may.
    labels = {part: [label for _, label, split in groups if split == part] for part in {group[2] for group in groups}}
    classes = class_names(Domain(name, [], names) for names in labels.values())
    meant = {split: match_names(names, classes) for split, names in labels.items()}
    return Domain(
        name,
        [path for files, _, _ in groups for path in files],
        [label and meant[split][label] for files, label, split in groups for _ in files],
        [split or "train" for files, _, split in groups for _ in files] if any(labels) else None,
        ignored={path: why for tree, _ in parts for path, why in tree.all_ignored().items()},
    )


def _groups(tree: Tree, split: Split | None) -> Iterator[tuple[list[str], str | None, Split | None]]:
    """Runs of images with their class and split."""
    yield tree.files, None, split
    by_split = split is None and tree.has_only_splits()
    if not by_split:
        _check_classes(tree)
    for child in tree.children:
        if means_unlabelled(child.path.name):
            yield child.all_files(), None, split
        elif by_split:
            yield from _groups(child.unwrapped(), split_named(child.path.name))
        else:
            yield child.all_files(), child.path.name, split


def _check_classes(tree: Tree) -> None:
    """Refuse to take for a class what looks like a level of the layout."""
    nested = [child for child in tree.children if child.children and not child.files]
    splits = [child for child in tree.children if split_named(child.path.name)]
    levels = [child for child in tree.children if child.key in PLAIN_LEVELS]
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
