"""The kinds of task, and which methods take part in each."""

from collections.abc import Iterable
from typing import Literal, get_args

__all__ = ["LABELLED_SETTINGS", "OPEN_SETTINGS", "SETTINGS", "Setting", "reach"]

Setting = Literal[
    "closed-set",
    "open-set",
    "partial",
    "universal",
    "semi-supervised",
    "generalization",
    "source-free",
    "online",
    "clustering",
]
SETTINGS: tuple[Setting, ...] = get_args(Setting)
LABELLED_SETTINGS: tuple[Setting, ...] = tuple(setting for setting in SETTINGS if setting != "clustering")
OPEN_SETTINGS: tuple[Setting, ...] = ("open-set", "universal")
"""The settings in which `unknown` is an answer."""

# A method made for one setting also runs wherever a task offers at least as much.
_WITH_BOTH_SIDES: tuple[Setting, ...] = ("closed-set", "partial", "semi-supervised", *OPEN_SETTINGS)
_REACH: dict[Setting, tuple[Setting, ...]] = {
    "closed-set": _WITH_BOTH_SIDES,
    "partial": _WITH_BOTH_SIDES,
    "source-free": ("source-free", *_WITH_BOTH_SIDES),
    "generalization": LABELLED_SETTINGS,
    "open-set": OPEN_SETTINGS,
    "universal": OPEN_SETTINGS,
}


def reach(made_for: Iterable[Setting]) -> tuple[Setting, ...]:
    """Every setting that a method made for these settings takes part in."""
    reached = {setting for home in made_for for setting in _REACH.get(home, (home,))}
    return tuple(setting for setting in SETTINGS if setting in reached)
