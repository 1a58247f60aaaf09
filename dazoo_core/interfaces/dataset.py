"""The Dataset interface: named domains of images, with classes matched by name."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from PIL import Image

from dazoo_core.errors import unknown_name

Split = Literal["train", "val", "test"]
_SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "crossval", "dev"),
    "test": ("test", "testing"),
}


def name_key(name: str) -> str:
    """What is compared when names are matched: letter case, width and separators do not count."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    # A separator between digits, or a leading sign, carries meaning: 1-2 is not 12, and -1 is not 1.
    return re.sub(r"(?<=\D)[\s_-]+|(?<=\d)[\s_-]+(?!\d)", "", re.sub(r"[\s_-]+", "-", folded.strip()))


def split_named(name: str) -> Split | None:
    """The split that a folder, a file or a cell of that name stands for, if any."""
    key = name_key(name).removesuffix("set").removesuffix("images")
    return next((split for split, names in _SPLIT_NAMES.items() if key in names), None)


@dataclass(frozen=True)
class Domain:
    """The images from one place. Every sequence has one entry for each image."""

    name: str
    paths: Sequence[str]
    """Image files, or just identifiers if there is a `reader`."""
    labels: Sequence[str | None] | None = None
    """Class names. `None`, for an image or for the whole domain, means unlabelled."""
    splits: Sequence[Split] | None = None
    """A source trains on `train` and validates on `val`. A target with a `test` part is scored on that."""
    reader: Callable[[int], Image.Image] | None = None
    """Returns the image at an index, for images that are not files."""
    columns: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Further facts about each image, such as its camera, for metrics that need labels."""

    def __len__(self) -> int:
        return len(self.paths)


@dataclass(frozen=True)
class ClassSplit:
    """A named choice of classes for an open-set, partial or universal task."""

    known: Sequence[str]
    unknown: Sequence[str] | None = None
    """The target classes that count as unknown. By default, all the others."""
    source_only: Sequence[str] = ()
    """The known classes that a universal task leaves out of its target."""


@dataclass(frozen=True)
class Dataset:
    """Named domains, and the conventions of the benchmark that they form."""

    name: str
    domains: Sequence[Domain]
    classes: Sequence[str] | None = None
    """The table of class names. By default, those of a task's sources, sorted."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Abbreviations of domain names."""
    metrics: Sequence[str] = ()
    """Metrics to report in closed-set-like settings, the headline one first."""
    class_splits: Mapping[str, ClassSplit] = field(default_factory=dict)
    """Splits that `--known NAME` chooses."""
    augment: str = "standard"
    """The default augmentation when the whole backbone trains."""
    flips: bool = True
    """False if a mirrored image means something else, as for digits. No view is then flipped."""
    tasks: Sequence[str] = ()
    """The benchmark's own tasks, as `--tasks` takes them, if they are not every pair of domains."""
    new_classes: bool = False
    """True if a target shares no class with the sources, as in retrieval. Only `metrics` are then reported."""

    def domain(self, name: str) -> Domain:
        """The domain of that name or abbreviation."""
        for domain in self.domains:
            if domain.name == self.aliases.get(name, name):
                return domain
        aliases = {name_key(alias): name_key(full) for alias, full in self.aliases.items()}
        key = aliases.get(name_key(name), name_key(name))
        for domain in self.domains:
            if name_key(domain.name) == key:
                return domain
        raise unknown_name("domain", name, (domain.name for domain in self.domains))
