"""Finding the files that a list or a manifest names, and never others in their place."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dazoo_core import DazooError
from dazoo_core.data import IMAGE_SUFFIXES
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key
from dazoo_core.progress import note

# ruff: noqa: PTH111, PTH112, PTH118, PTH208 (a Path for each of 600,000 files is slow)

LIST_FOLDERS = frozenset({"imagelist", "imagelists", "list", "lists", "split", "splits", "txt"})
# Folders that are named for holding tables lie beside the images, so their paths start one folder up.
_TABLE_FOLDERS = LIST_FOLDERS | {"annotations", "csv", "labels", "manifests", "meta", "metadata", "tables"}
# So many paths, evenly spread, decide where all start. The others are checked when they are read.
_PROBES = 16
_FULL = re.compile(r"(?:[A-Za-z]:)?/|~/")


def locate(written: Sequence[str], file: Path, domain: str) -> list[str]:
    """The full paths of a domain's images, as `file` names them.

    A full path is taken as it stands. All relative paths start from one folder.
    """
    text = "\n".join(written)
    paths = text.replace("\\", "/").split("\n") if "\\" in text else list(written)
    relative = [path for path in paths if not _FULL.match(path)] if re.search(r"(?m)^(.:|[/\\~])", text) else paths
    base = _start(_probes(relative), file, domain) if relative else ""
    if len(relative) == len(paths):
        paths = [base + path for path in paths]
    else:
        _check_full_paths(_probes([path for path in paths if _FULL.match(path)]), file)
        paths = [os.path.expanduser(path) if _FULL.match(path) else base + path for path in paths]
    if any(part in text for part in ("./", ".\\", "//", "\\\\")):
        paths = _normalised(paths)
    return paths if any(map(os.path.lexists, _probes(paths))) else _with_suffixes(paths, file)


def _probes(paths: Sequence[str]) -> Sequence[str]:
    return paths[:: -(-len(paths) // _PROBES)]


def _start(probes: Sequence[str], file: Path, domain: str) -> str:
    """The folder that relative paths start from: the file's, or else the only usual one that holds them."""
    here = file.parent
    tops = {path.removeprefix("./").partition("/")[0] for path in probes}
    near = [here, here.parent] if name_key(here.name) in _TABLE_FOLDERS or tops == {here.name} else [here]
    places = [*near, *(place / name for place in near for name in (domain, file.stem, "images"))]
    bases = [os.path.join(place, "") for place in dict.fromkeys(places) if place.is_dir()]
    for exists in os.path.lexists, _FilesByStem():
        found = {base: count for base in bases if (count := sum(bool(exists(base + path)) for path in probes))}
        if found.get(bases[0]) == len(probes) or len(set(map(os.path.realpath, found))) == 1:
            if Path(base := next(iter(found))) not in near:
                note(f"The images that {file} names are not beside it, and are taken from {base}.")
            return base
        if found:
            raise DazooError(
                f"The paths in {file}, such as {probes[0]}, could start from each of {listing(found)}. "
                f"Write them from {here}."
            )
    raise DazooError(
        f"{file} names images that are not there, such as {probes[0]}. Searched from: {listing(bases)}. "
        "Move the file to the folder that its paths start from, or correct them."
    )


def _check_full_paths(probes: Sequence[str], file: Path) -> None:
    paths = list(map(os.path.expanduser, probes))
    if not any(map(os.path.lexists, paths)) and not any(map(_FilesByStem(), paths)):
        raise DazooError(
            f"{file} names images that are not there, such as {probes[0]}. Mount that drive or, if the images "
            f"have moved, write their paths from {file.parent}."
        )


def _normalised(paths: Sequence[str]) -> list[str]:
    """Without `.` and `..`. Going up from a linked folder leads where the link's target lies, not the link."""
    tidy = functools.cache(lambda folder: (os.path.realpath if "/.." in folder else os.path.normpath)(folder))
    return [os.path.join(tidy(folder), name) for folder, name in map(os.path.split, paths)]


class _FilesByStem:
    """Finds the images that a path without its suffix could mean, listing each folder once."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}

    def __call__(self, path: str) -> list[str]:
        folder, stem = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = defaultdict(list)
            for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
                if name.lower().endswith(IMAGE_SUFFIXES):
                    self._folders[folder][name.rpartition(".")[0]].append(os.path.join(folder, name))
        return self._folders[folder].get(stem, [])


def _with_suffixes(paths: Sequence[str], file: Path) -> list[str]:
    """For a table of identifiers, such as `0001` for `0001.png`."""
    meant = list(map(_FilesByStem(), paths))
    if several := next((files for files in meant if files[1:]), None):
        raise DazooError(f"The names in {file} lack a suffix, and one could mean {listing(several)}. Add the suffixes.")
    return [files[0] if files else path for files, path in zip(meant, paths, strict=True)]
