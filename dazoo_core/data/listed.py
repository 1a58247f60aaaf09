"""What list files and manifests share: reading their text, and finding the files that they name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from dazoo_core.errors import DazooError, listing

_PROBES = 16
_ANCHOR = re.compile(r"(?:[A-Za-z]:)?/|~/|\.\./")


@contextmanager
def open_text(file: Path) -> Iterator[TextIO]:
    """Open a user's UTF-8 file, with or without a byte-order mark."""
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            yield text
    except UnicodeDecodeError:
        raise DazooError(f"{file} is not UTF-8 text. Save it as UTF-8 ('CSV UTF-8' in a spreadsheet).") from None


def locate(written: Sequence[str], file: Path, folders: Sequence[str] = ()) -> list[str]:
    """The full paths of images as `file` names them. `folders` are further folders that they may start from.

    One rule serves all relative paths and one all absolute paths, so a missing image is never found elsewhere.
    """
    near = [file.parent, file.parent.parent]
    below = [place / name for name in (*folders, "images") for place in near]
    bases = [base for base in dict.fromkeys([*near, *below, Path.cwd()]) if base.is_dir()]
    paths = [path.replace("\\", "/") if "\\" in path else path for path in written]
    anchored = [bool(_ANCHOR.match(path)) for path in paths]
    for kind in set(anchored):
        rows = [at for at, own in enumerate(anchored) if own == kind]
        probes = [paths[at] for at in rows[:: -(-len(rows) // _PROBES)]]
        base, cut = _best_rule(probes, bases, kind, file)
        for at in rows:
            paths[at] = _apply(paths[at], base, cut)
    return paths


def _best_rule(probes: list[str], bases: list[Path], anchored: bool, file: Path) -> tuple[str, int]:
    """The folder to start from, and how many leading parts to drop, as of paths from another machine."""
    cuts = range(max(path.count("/") for path in probes) + 1 if anchored else 1)
    best, most = None, 0
    for rule in ((os.path.join(base, ""), cut) for cut in cuts for base in bases):  # noqa: PTH118
        if (found := sum(os.path.lexists(_apply(path, *rule)) for path in probes)) > most:
            best, most = rule, found
        if most == len(probes):
            break
    if best is None:
        raise DazooError(
            f"{file} names images that are not there, such as {probes[0]}. Searched from: {listing(bases)}. "
            "Move the file beside the images, or correct its paths."
        )
    return best


def _apply(path: str, base: str, cut: int) -> str:
    if cut:
        path = path.split("/", cut)[-1]
    elif path.startswith("~/"):
        path = os.path.expanduser(path)  # noqa: PTH111 (a Path for each of 600,000 files is slow)
    return os.path.normpath(path if path[:1] == "/" or path[1:3] == ":/" else base + path)
