"""The kinds of task, and which methods take part in each."""

from collections.abc import Iterable
from typing import Literal, get_args

__all__ = ["SETTINGS", "Setting"]

Setting = Literal["closed-set", "open-set", "partial", "generalization", "source-free", "clustering"]
SETTINGS: tuple[Setting, ...] = get_args(Setting)
LABELLED_SETTINGS: tuple[Setting, ...] = ("closed-set", "open-set", "partial", "generalization", "source-free")

# A method made for one setting also runs wherever a task offers at least as much.
_REACH: dict[Setting, tuple[Setting, ...]] = {
    "closed-set": ("closed-set", "open-set", "partial"),
    "partial": ("partial", "closed-set", "open-set"),
    "source-free": ("source-free", "closed-set", "open-set", "partial"),
    "generalization": LABELLED_SETTINGS,
    "open-set": ("open-set",),
    "clustering": ("clustering",),
}


def reach(made_for: Iterable[Setting]) -> tuple[Setting, ...]:
    """Every setting that a method made for these settings takes part in."""
    reached = {setting for own in made_for for setting in _REACH[own]}
    return tuple(setting for setting in SETTINGS if setting in reached)
