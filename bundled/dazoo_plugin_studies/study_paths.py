"""Where a study's data and weights lie: beside its file, or where the command says."""

import os
from collections.abc import Sequence
from pathlib import Path

from dazoo_plugin_info.directory import first_party

from dazoo_core import DazooError
from dazoo_core.errors import listing, unknown_name
from dazoo_core.plugins.registry import registry


def data_folders(written: Sequence[str], given: str | Sequence[str], study: Path) -> dict[str, str | None]:
    """For each `data` of the file, the `DATA` to load, or `None` for a named data set that nobody has placed."""
    known = {*registry().names("datasets"), *first_party("datasets")}
    names = {text: _name(text, study.parent, known) for text in written}
    folders = {text: _located(text, name, study.parent) for text, name in names.items()}
    for text in [str(given)] if isinstance(given, str | Path) else map(str, given):
        name, colon, _ = text.partition(":")
        if colon and not Path(text).expanduser().exists():
            placed = [key for key, value in names.items() if value == name.lower()]
            if not placed and (len(names) > 1 or any(names.values())):
                raise unknown_name(f"data set of {study}", name, filter(None, names.values()))
            folders |= dict.fromkeys(placed or names, text)
        elif len(names) > 1:
            raise DazooError(f"{study} has several data sets ({listing(names)}). Write --data NAME:{text}.")
        else:
            folders = {key: f"{value}:{text}" if value else text for key, value in names.items()}
    return folders


def absolute(text: str, folder: Path) -> str:
    """A path that does not depend on the current folder."""
    return os.path.abspath(folder.expanduser() / Path(text).expanduser())  # noqa: PTH100 (links keep their names)


def _name(text: str, beside: Path, known: set[str]) -> str | None:
    """The data set that `NAME` or `NAME:FOLDER` names. A bare known name is that data set even if a folder has it."""
    name, colon, _ = text.partition(":")
    if name in known or (name.lower() in known and not (beside / text).exists()):
        return name.lower()
    return name.lower() if colon and len(name) > 1 and not (beside / Path(text).expanduser()).exists() else None


def _located(text: str, name: str | None, beside: Path) -> str | None:
    if name is None:
        return absolute(text, beside)
    _, colon, folder = text.partition(":")
    if colon:
        return f"{name}:{absolute(folder, beside)}"
    return f"{name}:{absolute(text, beside)}" if (beside / text).is_dir() else None
