"""Names and messages for files that are made to be shared, which hold no folders of the user's machine."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# As in `resnet50@/home/me/best.pt`, `hf:~/models/mine` or `head_init=../names.pt`, but not in `hf:google/siglip`.
_PATH_IN_LABEL = re.compile(r"(?<=[@:=])(?:[A-Za-z]:|[~.]*)[/\\][^@]*")
_FOLDERS_IN_TEXT = re.compile(r"(?<![\w.:/])/(?:[^/\s]+/)+|\b[A-Za-z]:\\(?:[^\\\s]+\\)+")


def short_label(label: str, parts: int = 1) -> str:
    """A backbone's or variant's name with only the last parts of each path in it."""
    return _PATH_IN_LABEL.sub(lambda path: "/".join(re.split(r"[/\\]", path[0].rstrip("/\\"))[-parts:]), label)


def short_labels(labels: Iterable[str]) -> dict[str, str]:
    """Each label with just as much of its paths as sets it apart from the others.

    Example:
        >>> list(short_labels(["net@/home/me/a/best.pt", "net@/home/me/b/best.pt", "net@/home/me/last.pt"]).values())
        ['net@a/best.pt', 'net@b/best.pt', 'net@last.pt']
    """
    short = dict.fromkeys(labels, "")
    with_paths = [label for label in short if _PATH_IN_LABEL.search(label)]
    for label in short:
        rivals = [other for other in short if other != label] if label in with_paths else []
        tries = (n for n in range(1, len(label)) if all(short_label(label, n) != short_label(o, n) for o in rivals))
        short[label] = short_label(label, next(tries, len(label)))
    return short


def without_folders(message: str, known: Iterable[Path] = ()) -> str:
    """A message without the start of its absolute paths. Only `known` folders are found if their names have spaces."""
    for folder in sorted({Path.home(), *known}, key=lambda folder: -len(folder.parts)):
        if folder.is_absolute() and folder != folder.parent:
            message = message.replace(f"{folder}{os.sep}", "")
    return _FOLDERS_IN_TEXT.sub("", message)
