"""What describes a benchmark, and how its files are found in a user's folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dazoo_plugin_readers.folders import subfolders

from dazoo_core import ClassSplit, Dataset, DazooError, Domain
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key
from dazoo_core.progress import note

_DEPTH = 3


@dataclass(frozen=True)
class Part:
    """One of a benchmark's domains."""

    name: str
    abbreviations: Sequence[str] = ()
    folders: Sequence[str] = ()
    """Other names that its folder or list goes by. They serve as abbreviations too."""
    images: int | None = None
    """The published count."""

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.name, *self.folders


@dataclass(frozen=True)
class Download:
    """A file at an official address."""

    url: str
    domains: Sequence[str] = ()
    """The domains that need it, if not all do."""
    md5: str | None = None
    saved_as: str | None = None
    fallback: str | None = None
    """An address to try if the first fails."""
    advice: str = ""
    """What else to say if it cannot be had."""

    @property
    def file(self) -> str:
        return self.saved_as or self.url.rpartition("/")[2]


@dataclass(frozen=True)
class Place:
    """The folders in which a benchmark's files may lie, the likeliest first. Names match in any spelling."""

    roots: Sequence[Path]

    def folder(self, *names: str) -> Path | None:
        """The first folder with one of these names."""
        return next((path for path in self._named(names) if path.is_dir()), None)

    def file(self, *names: str) -> Path | None:
        """The first file with one of these names."""
        return next((path for path in self._named(names) if path.is_file()), None)

    def inside(self, *names: str) -> "Place":
        """This place, and its folders with these names."""
        return Place([*(path for path in self._named(names) if path.is_dir()), *self.roots])

    def _named(self, names: Sequence[str]) -> Iterator[Path]:
        for root in self.roots:
            entries = sorted(root.iterdir()) if names else []
            found = [(name_key(entry.name), entry) for entry in entries]
            yield from (entry for wanted in map(name_key, names) for key, entry in found if key == wanted)


Reader = Callable[[Place, Sequence[Part]], list[Domain]]
"""Returns the domains that are there."""


@dataclass(frozen=True)
class Benchmark:
    """A named data set. Called with a folder, it returns the `Dataset` found there."""

    name: str
    home: str
    layout: str
    """The expected layout, for the message about missing data."""
    parts: Sequence[Part]
    read: Reader
    wrappers: Sequence[str] = ()
    """Folders that archives and other libraries put around the data."""
    classes: Sequence[str] | None = None
    """The official classes. Without them, the table holds those of all the domains found."""
    conventions: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the `Dataset`."""
    downloads: Sequence[Download] = ()
    splits_from: Callable[[Sequence[str]], Mapping[str, ClassSplit]] | None = None
    """Makes the named splits from the sorted classes, where these are read from the data."""

    def __call__(self, folder: Path) -> Dataset:
        domains = self.find(folder)
        if not domains:
            fetch = f" `dazoo data fetch {self.name} --out {folder}` downloads it." if self.downloads else ""
            searched = listing(self._roots(folder)) if folder.is_dir() else f"{folder}, which is no folder"
            raise DazooError(
                f"{self.name} was not found. Searched: {searched}. Expected {self.layout}. "
                f"Its home is {self.home} .{fetch}"
            )
        if missing := [part.name for part in self.parts if part.name not in {domain.name for domain in domains}]:
            note(f"{folder} lacks {listing(missing)} of {self.name}. Expected {self.layout}; see {self.home} .")
        aliases = {short: part.name for part in self.parts for short in (*part.abbreviations, *part.folders)}
        table, conventions = self._class_table(domains), dict(self.conventions)
        if self.splits_from and table:
            conventions["class_splits"] = self.splits_from(table)
        return Dataset(self.name, domains, table, aliases, **conventions)

    def find(self, folder: Path) -> list[Domain]:
        """Those of its domains that are in a folder."""
        found = self.read(Place(self._roots(folder)), self.parts) if folder.is_dir() else []
        return [domain for domain in found if len(domain)]

    def _roots(self, folder: Path, depth: int = _DEPTH) -> list[Path]:
        inner = subfolders(folder) if depth else []
        wrappers = {name_key(name) for name in (self.name, "images", *self.wrappers)}
        domains = {name_key(name) for part in self.parts for name in part.spellings}
        entered = [
            path
            for path in inner
            if name_key(path.name) in wrappers or (len(inner) == 1 and name_key(path.name) not in domains)
        ]
        return [root for path in entered for root in self._roots(path, depth - 1)] + [folder]

    def _class_table(self, domains: Sequence[Domain]) -> list[str] | None:
        if self.conventions.get("new_classes"):
            return None
        names = sorted({label for domain in domains for label in set(domain.labels or ()) if label}, reverse=True)
        table = {name_key(name): name for name in self.classes or names}
        if strays := sorted(name for name in names if name_key(name) not in table):
            note(f"The official {self.name} has no class {listing(strays, 5)}, so classes come from the sources.")
            return None
        return [table[key] for key in sorted(table)]
