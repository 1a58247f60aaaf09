"""The Dataset interface: named domains of images, with classes matched by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from numpy.typing import NDArray
from PIL import Image

from dazoo_core.config import rejoined
from dazoo_core.errors import unknown_name

Split = Literal["train", "val", "test"]
_SPLIT_NAMES: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "crossval", "dev"),
    "test": ("test", "testing"),
}
# What labelling tools and people call the folder of images that have no class yet.
_UNLABELLED = re.compile(
    r"-?((un|not|non)(label+ed|annotated|assigned|sorted|tagged|categori[sz]ed)"
    r"|(no|to|without)(label|class|category|annotation|tag)s?)(images|data)?-?"
)


def name_key(name: str) -> str:
    """What is compared when names are matched: letter case, width and separators do not count, and 1.0 is 1."""
    folded = re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", name).casefold().strip())
    # A separator between digits or at either end carries meaning: 1-2 is not 12, -1 is not 1, and A- is not A.
    return re.sub(r"(?<=\D)-(?=.)|(?<=\d)-(?=\D)", "", re.sub(r"[\s_-]+", "-", folded))


def spellings(names: Iterable[str | None]) -> dict[str, set[str]]:
    """The different names under each `name_key`. The two ways to encode an accent are one name."""
    found = defaultdict(set)
    for name in filter(None, set(names)):
        found[name_key(name)].add(unicodedata.normalize("NFC", name))
    return dict(found)


def match_names(names: Iterable[str | None], classes: Iterable[str]) -> dict[str, str]:
    """The class that each of one domain's labels means, for those that mean one.

    Another spelling matches only if neither side has two such spellings: `A` and `a` in one place are two classes.

    Example:
        >>> match_names(["Back Pack", "A", "a"], ["backpack", "a"])
        {'Back Pack': 'backpack', 'a': 'a'}
    """
    labels, exact = sorted(filter(None, set(names))), {unicodedata.normalize("NFC", name): name for name in classes}
    given, known, found = spellings(labels), spellings(exact), {}
    for name in labels:
        key, spelled = name_key(name), unicodedata.normalize("NFC", name)
        if len(known.get(key, ())) == 1 == len(given[key]):
            (spelled,) = known[key]
        if spelled in exact:
            found[name] = exact[spelled]
    return found


def means_unlabelled(name: str) -> bool:
    """Whether a folder or a cell of that name, such as `unlabelled` or `no_label`, stands for no class."""
    return bool(_UNLABELLED.fullmatch(name_key(name)))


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
    reader: Callable[[int], Image.Image | NDArray[Any]] | None = None
    """Returns the image at an index, for images that are not files."""
    columns: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Further facts about each image, such as its camera, for metrics that need labels."""
    ignored: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What its reader passed over, from a path to the reason, such as `empty folders`."""

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, rows: Sequence[int]) -> "Domain":
        """The domain with only the images at these indices."""
        read, given = self.reader, {"paths": self.paths, "labels": self.labels, "splits": self.splits}
        return replace(
            self,
            **{name: values and [values[row] for row in rows] for name, values in given.items()},  # type: ignore[arg-type]
            reader=(lambda at: read(rows[at])) if read else None,
            columns={name: [values[row] for row in rows] for name, values in self.columns.items()},
        )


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
    """Named domains, and the conventions of the benchmark that they form.

    Example:
        >>> lab = Domain("lab", ["1.jpg", "2.jpg"], labels=["cat", "dog"])
        >>> pets = Dataset("pets", [lab, Domain("field", ["3.jpg"])])
    """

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
    ignored: Mapping[str, str] = field(default_factory=dict, compare=False)
    """As for a `Domain`, what was passed over outside the domains."""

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

    def named(self, names: Sequence[str]) -> list[Domain]:
        """The domains of these names, each once. A name that was split at its comma is put together again."""
        keys = {name_key(domain.name) for domain in self.domains}
        found = map(self.domain, rejoined(names, lambda name: name_key(name) in keys))
        return list({domain.name: domain for domain in found}.values())
