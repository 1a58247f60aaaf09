"""The user's labels of target images: reading them, and asking for more."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dazoo_plugin_readers.tables import read_table

from dazoo_core import DazooError
from dazoo_core.data import absolute
from dazoo_core.errors import listing
from dazoo_core.files import write_csv
from dazoo_core.interfaces import match_names, means_unlabelled, name_key
from dazoo_plugin_adapt.inputs import Inputs

LEARN, CHECK = "learn", "check"
COLUMNS = ("path", "label", "purpose")
_NO_ANSWER = ("", "?", "notsure", "unsure", "skip")


class Label(NamedTuple):
    """What the user said about one target image."""

    answer: int
    """Its place in `Inputs.answers`."""
    purpose: str
    """`learn` labels are fitted. `check` labels never are, and only measure the accuracy."""


Labels = dict[int, Label]
"""By the number of the target image."""


def read_labels(file: Path, inputs: Inputs, purposes: Mapping[int, str]) -> Labels:
    """Read the rows of a table that have a label.

    Args:
        file: A table with the columns `path`, `label` and, if wanted, `purpose`.
        inputs: The target. A path may be whole, or start at the target's folder.
        purposes: What images were asked for. That holds where a row gives no purpose, and otherwise `learn` does.
    """
    table, labels = read_table(file, COLUMNS[:2], COLUMNS[2:]), Labels()
    numbers = {path: at for paths in (inputs.short_paths, inputs.paths) for at, path in enumerate(paths)}
    for row, (path, label, purpose) in enumerate(zip(*(table[column] for column in COLUMNS), strict=True)):
        spellings = path, Path(path.replace("\\", "/")).as_posix(), str(absolute(path))
        if (image := next((numbers[text] for text in spellings if text in numbers), None)) is None:
            raise DazooError(
                f"{table.where(row)} names {path!r}, which is not among the unlabelled images. "
                f"Write its path as in to-label.csv, or from their folder on, such as {inputs.short_paths[0]!r}."
            )
        if name_key(purpose) not in ("", LEARN, CHECK):
            raise DazooError(f"{table.where(row)} has the purpose {purpose!r}. Write {LEARN} or {CHECK}, or nothing.")
        if (answer := match_names([label], inputs.answers).get(label)) is None:
            if name_key(label) in _NO_ANSWER or means_unlabelled(label):
                continue
            raise DazooError(
                f"{table.where(row)} has the unknown class {label!r}. "
                f"Write one of {listing(inputs.answers, 40)}, or leave the cell empty."
            )
        new = Label(inputs.answers.index(answer), name_key(purpose) or purposes.get(image, LEARN))
        if labels.setdefault(image, new) != new:
            raise DazooError(f"{table.where(row)} gives {path!r} a second label or purpose. Keep one row for it.")
    return labels


def read_purposes(file: Path, inputs: Inputs) -> dict[int, str]:
    """What a `to-label.csv` asked for."""
    table, numbers = read_table(file, COLUMNS[:1], COLUMNS[2:]), {path: at for at, path in enumerate(inputs.paths)}
    rows = zip(table["path"], map(name_key, table["purpose"]), strict=True)
    return {numbers[path]: purpose for path, purpose in rows if path in numbers and purpose in (LEARN, CHECK)}


def write_labels(file: Path, labels: Labels, inputs: Inputs) -> None:
    """Write labels so that `read_labels` finds them again, even after the target's folder has moved."""
    rows = ((inputs.short_paths[image], inputs.answers[answer], purpose) for image, (answer, purpose) in labels.items())
    write_csv(file, COLUMNS, sorted(rows))


def write_request(file: Path, purposes: Mapping[int, str], inputs: Inputs) -> None:
    """Write the table that the user fills in. Its paths are those of `predictions.csv`."""
    write_csv(file, COLUMNS, [(inputs.paths[image], "", purpose) for image, purpose in purposes.items()])
