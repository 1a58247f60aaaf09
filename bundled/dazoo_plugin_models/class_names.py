"""The names of an imported model's outputs, from `--classes` or from the model."""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dazoo_plugin_readers.tables import read_names

from dazoo_core import DazooError
from dazoo_core.config import split_commas
from dazoo_core.errors import listing

_JSON_FORMS = '["cat", "dog"], {"0": "cat", "1": "dog"} or {"cat": 0, "dog": 1}'


def given_names(classes: str | Path | Sequence[str]) -> list[str]:
    """The names in a list, in the text `a,b,c`, or in a text, CSV or JSON file. Spaces of any kind count as one."""
    names = [" ".join(str(name).split()) for name in (_read(classes) if isinstance(classes, str | Path) else classes)]
    for number, name in enumerate(names, 1):
        if not name or any(unicodedata.category(letter) == "Cc" for letter in name):
            raise DazooError(f"Name {number} of --classes, {name!r}, is empty or holds a control code. Correct it.")
    return names


def _read(classes: str | Path) -> list[str]:
    names = split_commas(str(classes))
    # One name is no list of classes, so it must be a file. `isfile` is false for a list too long to be a path.
    if len(names) != 1 and not os.path.isfile(os.path.expanduser(classes)):  # noqa: PTH111, PTH113
        return list(names)
    file = Path(classes).expanduser()
    if file.suffix.lower() in (".yaml", ".yml", ".toml"):
        raise DazooError(f"Cannot take class names from {file}. Give a text file with one on each line, or JSON.")
    return _json_names(file) if file.suffix.lower() == ".json" and file.is_file() else read_names(file)


def _json_names(file: Path) -> list[str]:
    """Training scripts save a list, `id2label` or `class_to_idx`, alone or among other settings."""
    try:
        stored: Any = json.loads(file.read_bytes())
    except ValueError as error:
        raise DazooError(f"{file} is not JSON ({error}). Write the names as {_JSON_FORMS}.") from None
    for key in ("id2label", "class_to_idx", "classes", "class_names", "names", "labels"):
        if isinstance(stored, dict) and isinstance(stored.get(key), dict | list):
            stored = stored[key]
    if isinstance(stored, dict):
        names_first = all(isinstance(number, int) for number in stored.values())
        by_number = {str(number): name for name, number in stored.items()} if names_first else stored
        first = int("0" not in by_number)
        stored = [by_number.get(str(first + at)) for at in range(len(stored))]
    if not (isinstance(stored, list) and all(isinstance(name, str | int) for name in stored)):
        raise DazooError(f"{file} does not give one name for each number. Write the names as {_JSON_FORMS}.")
    return [str(name) for name in stored]


def class_names(given: list[str], published: Sequence[str], outputs: int, model: str) -> list[str]:
    """One name for each output: those that were given, or else those that come with the model."""
    counts = Counter(given or published)
    if not given and len(published) == outputs:  # ImageNet has both a bird and a machine named crane
        return [f"{name} ({at})" if counts[name] > 1 else name for at, name in enumerate(published)]
    if len(given) != outputs:
        raise DazooError(
            f"{model} tells {outputs} classes apart, and --classes names {len(given)}"
            f"{f' ({listing(given)})' if given else ''}. "
            "Name them all, in the order of the model's outputs, as a,b,c or in a file."
        )
    if twice := [name for name, count in counts.items() if count > 1]:
        raise DazooError(f"--classes has {listing(twice)} more than once. Give each output a different name.")
    keys, known = ([name.casefold() for name in names] for names in (given, published))
    if keys != known and sorted(keys) == sorted(known):
        raise DazooError(f"{model} has these classes in another order: {listing(published)}. Drop --classes.")
    return given
