"""The table of results. Listing methods reads it, so this imports only the standard library."""

import csv
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

TABLE = Path(__file__).with_name("results.csv")
MEAN = "mean of"
"""How the name of a task starts if its row is a mean over several."""

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Row:
    """One figure in percent, with all that is needed to judge it.

    Args:
        study: Its entry in `studies.toml`, which has the command.
        dataset: The data set's name.
        setting: The kind of task, with the order of a stream.
        sources: How many source domains a task has.
        task: Such as `photo → sketch`, or `mean of 12 tasks`.
        backbone: The backbone's name.
        tune: `all`, `head`, or the number of stages that trained.
        size: The side of the images, or their height and width.
        steps: The run's length. A mean lists those of its tasks.
        method: The method's name.
        variant: `default`, or the name of a set of options.
        metric: What the figures measure.
        seeds: How many seeds they are the mean of.
        value: The score of the checkpoint that was chosen without target labels.
        spread: Its standard deviation over seeds, if there are several.
        rule: The rule that chose the checkpoint.
        oracle: The score of the best checkpoint, if several were scored.
        published: The published figure, if there is one.
        published_in: Its source.
        published_oracle: Whether target labels chose the published model.
        published_note: How the published work differs from ours.
        hardware: What our runs ran on.

    Example:
        >>> gaps = [row.value - row.published for row in read_rows() if row.published is not None]
    """

    study: str
    dataset: str
    setting: str
    sources: int
    task: str
    backbone: str
    tune: str
    size: str
    steps: str
    method: str
    variant: str
    metric: str
    seeds: int
    value: float
    spread: float | None
    rule: str
    oracle: float | None
    published: float | None
    published_in: str
    published_oracle: bool | None
    published_note: str
    hardware: str

    @property
    def label(self) -> str:
        """The method as a command names it: `NAME` or `NAME:VARIANT`."""
        return f"{self.method}:{self.variant}".removesuffix(":default")

    @property
    def is_mean(self) -> bool:
        """Whether it stands for several tasks."""
        return self.task.startswith(MEAN)

    @property
    def work(self) -> tuple[str, str, str, int, str, str, str]:
        """What is equal in rows whose figures can be compared task by task."""
        return self.study, self.dataset, self.setting, self.sources, self.backbone, self.tune, self.metric


def read_rows(path: Path = TABLE) -> list[Row]:
    """Read a table of results.

    Args:
        path: By default, the table that ships with this plugin.

    Returns:
        The rows, in the file's order.

    Example:
        >>> methods = {row.method for row in read_rows()}
    """
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [
            Row(**{column: _PARSERS.get(column, str)(text) for column, text in line.items()})  # type: ignore[arg-type]
            for line in csv.DictReader(file)
        ]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Sort items into groups.

    Args:
        items: What to group.
        key: Gives an item's group.

    Returns:
        The items by key. Groups and their items keep the order in which they came.

    Example:
        >>> grouped([1, 2, 3], lambda number: number % 2)
        {1: [1, 3], 0: [2]}
    """
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _optional_number(text: str) -> float | None:
    return float(text) if text else None


_PARSERS: dict[str, Callable[[str], object]] = {
    "sources": int,
    "seeds": int,
    "value": float,
    "spread": _optional_number,
    "oracle": _optional_number,
    "published": _optional_number,
    "published_oracle": lambda text: {"true": True, "false": False, "": None}[text.lower()],
}
