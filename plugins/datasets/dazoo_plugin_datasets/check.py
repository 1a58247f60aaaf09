"""`dazoo data check`: what is in a data set, and what would spoil a run on it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dazoo_core import Dataset, Domain, load_dataset
from dazoo_core.data import UNREADABLE, content_keys, unreadable_images
from dazoo_core.interfaces import name_key
from dazoo_plugin_datasets.benchmarks import BENCHMARKS

UNLABELLED = "(unlabelled)"

Copies = dict[bytes, list[int]]
"""The rows that hold each distinct image."""


@dataclass(frozen=True)
class DataReport:
    """The findings, by domain."""

    counts: dict[str, dict[str, int]]
    """Images of each class. Classes are spelled alike in all domains."""
    splits: dict[str, dict[str, int]]
    published: dict[str, int]
    """A benchmark's own count, where this copy has another."""
    missing_classes: dict[str, list[str]]
    """Classes that other domains have."""
    target_only_classes: dict[str, list[str]]
    unreadable: list[str]
    """`path (cause)` for each."""
    shared: list[tuple[str, str]]
    """The paths of an image that is in a source and a target or, if those were not named, in any two domains."""
    conflicting: list[tuple[str, str]]
    """The paths of an image that is in one domain under two classes."""
    across_splits: list[tuple[str, str]]
    repeated: dict[str, int]
    """How many images repeat another of their domain."""

    @property
    def ok(self) -> bool:
        """False if training would refuse the data, or be scored on its own training images."""
        return not (self.unreadable or self.shared)


def check_data(data: str | Path | Dataset | None, source: Sequence[str] = (), target: Sequence[str] = ()) -> DataReport:
    """Read every image. Give `source` and `target` to check one task; without `data`, they are paths."""
    dataset = load_dataset(data, [*source, *target])
    sources, targets = ({dataset.domain(name).name for name in names} for names in (source, target))
    every = {domain.name for domain in dataset.domains}
    if sources or targets:
        sources, targets = sources or every - targets, targets or every - sources
    domains = {domain.name: domain for domain in dataset.domains if domain.name in (sources | targets or every)}
    counts = _class_counts(list(domains.values()))
    labelled = {name: found for name, own in counts.items() if (found := own.keys() - {UNLABELLED})}
    classes = {} if dataset.new_classes else labelled
    unreadable, copies = [], {}
    for name, domain in domains.items():
        keys = content_keys(domain)
        unreadable += unreadable_images(domain, keys)
        copies[name] = _copies(keys.tolist())
    pairs = itertools.product(sorted(sources), sorted(targets)) if sources else itertools.combinations(domains, 2)
    in_sources = set().union(*(classes.get(name, ()) for name in sources))
    in_any = set().union(*classes.values())
    parts = BENCHMARKS[dataset.name].parts if dataset.name in BENCHMARKS and dataset.aliases else ()
    return DataReport(
        counts,
        {name: dict(Counter(domain.splits)) for name, domain in domains.items() if domain.splits},
        {p.name: p.images for p in parts if p.images and p.name in domains and p.images != len(domains[p.name])},
        {name: sorted(in_any - own) for name, own in classes.items() if in_any - own},
        {name: sorted(own - in_sources) for name, own in classes.items() if name in targets and own - in_sources},
        unreadable,
        [
            (domains[one].paths[copies[one][key][0]], domains[other].paths[row])
            for one, other in pairs
            for key, rows in copies[other].items()
            if key in copies[one]
            for row in rows
        ],
        [pair for name, d in domains.items() for pair in _disagreeing(d, copies[name], d.labels)],
        [pair for name, d in domains.items() for pair in _disagreeing(d, copies[name], d.splits)],
        {name: count for name, own in copies.items() if (count := sum(map(len, own.values())) - len(own))},
    )


def _class_counts(domains: Sequence[Domain]) -> dict[str, dict[str, int]]:
    spellings: dict[str, str] = {}
    counts = {}
    for domain in domains:
        own: Counter[str] = Counter()
        for label, count in Counter(domain.labels or [None] * len(domain)).items():
            own[spellings.setdefault(name_key(label), label) if label else UNLABELLED] += count
        counts[domain.name] = dict(sorted(own.items()))
    return counts


def _copies(keys: list[bytes]) -> Copies:
    copies: Copies = defaultdict(list)
    for row, key in enumerate(keys):
        copies[key].append(row)
    copies.pop(UNREADABLE, None)
    return copies


def _disagreeing(domain: Domain, copies: Copies, values: Sequence[str | None] | None) -> list[tuple[str, str]]:
    """The paths of copies of one image that differ in their class, or in their split."""
    if not values:
        return []
    return [
        (domain.paths[first], domain.paths[row])
        for first, *rest in copies.values()
        for row in rest
        if values[row] != values[first] and name_key(values[row] or "") != name_key(values[first] or "")
    ]
