"""`dazoo data check`: what is in a data set, and what would spoil a run on it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dazoo_plugin_readers.copies import differing, repeats, shared
from numpy.typing import NDArray

from dazoo_core import DazooError, Domain, load_dataset, quiet
from dazoo_core.config import paths_or_names
from dazoo_core.data import (
    CUT_OFF,
    NEEDS_RANGE,
    Preprocessing,
    class_names,
    content_keys,
    unreadable_images,
    with_data_objects,
)
from dazoo_core.interfaces import match_names
from dazoo_core.plugins import optional_extension
from dazoo_plugin_datasets.benchmarks import BENCHMARKS

UNLABELLED = "(unlabelled)"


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
    ignored: dict[str, str]
    """What was passed over, and why."""
    cut_off: list[str]
    """JPEGs that lack their end, and are read as far as they go."""
    unlabelled_sources: list[str]
    """The images of a source that have no class."""
    value_ranges: dict[str, str]
    """How a domain's deep or many-band images become RGB, or why they cannot."""

    @property
    def ok(self) -> bool:
        """False if an image cannot be read, or a run would be scored on its own training images."""
        return not (self.unreadable or self.shared)


def check_data(data: Any = None, source: Any = (), target: Any = ()) -> DataReport:
    """Read every image, and find all that `train` would note.

    Args:
        data: What `train` takes as `data`.
        source: To check one task, its sources. Without `data`, paths or images, as for `train`.
        target: Its targets.

    Returns:
        The findings, with full paths.

    Example:
        >>> check_data(source="lab", target="field").conflicting
        [('/data/lab/healthy/7.png', '/data/lab/sick/7.png')]
    """
    given = with_data_objects({"data": data, "source": source, "target": target})
    roles = [paths_or_names(given[role]) for role in ("source", "target")]
    dataset = load_dataset(given["data"], [*roles[0], *roles[1]])
    sources, targets = ({domain.name for domain in dataset.named(names)} for names in roles)
    every = {domain.name for domain in dataset.domains}
    if sources or targets:
        sources, targets = sources or every - targets, targets or every - sources
    domains = {domain.name: domain for domain in dataset.domains if domain.name in (sources | targets or every)}
    counts = _class_counts(list(domains.values()))
    labelled = {name: found for name, counted in counts.items() if (found := counted.keys() - {UNLABELLED})}
    classes = {} if dataset.new_classes else labelled
    in_sources = set().union(*(classes.get(name, ()) for name in sources))
    in_any = set().union(*classes.values())
    keys = {name: content_keys(domain) for name, domain in domains.items()}
    copies = {name: repeats(keys[name]) for name in domains}
    pairs = itertools.product(sorted(sources), sorted(targets)) if sources else itertools.combinations(domains, 2)
    parts = BENCHMARKS[dataset.name].parts if dataset.name in BENCHMARKS and dataset.aliases else ()

    def paths(first: str, second: str, rows: Iterable[tuple[int, int]]) -> list[tuple[str, str]]:
        return [(domains[first].paths[one], domains[second].paths[other]) for one, other in rows]

    return DataReport(
        counts=counts,
        splits={name: dict(Counter(domain.splits)) for name, domain in domains.items() if domain.splits},
        published={
            part.name: part.images
            for part in parts
            if part.images and part.name in domains and part.images != len(domains[part.name])
        },
        missing_classes={name: sorted(in_any - held) for name, held in classes.items() if in_any - held},
        target_only_classes={
            name: sorted(held - in_sources) for name, held in classes.items() if name in targets and held - in_sources
        },
        unreadable=[line for name, domain in domains.items() for line in unreadable_images(domain, keys[name])],
        shared=[pair for one, other in pairs for pair in paths(one, other, shared(keys[one], keys[other]))],
        conflicting=[pair for n, d in domains.items() for pair in paths(n, n, differing(copies[n], d.labels))],
        across_splits=[pair for n, d in domains.items() for pair in paths(n, n, differing(copies[n], d.splits))],
        repeated={name: len(rows) for name, rows in copies.items() if rows},
        ignored={path: why for part in (dataset, *domains.values()) for path, why in part.ignored.items()},  # type: ignore[attr-defined]
        cut_off=[
            domain.paths[row]
            for name, domain in domains.items()
            for row in np.flatnonzero(np.char.startswith(keys[name], CUT_OFF)).tolist()
        ],
        unlabelled_sources=[
            path
            for name in sorted(sources)
            for path, label in itertools.zip_longest(domains[name].paths, domains[name].labels or ())
            if not label
        ],
        value_ranges=_value_ranges(domains, keys),
    )


def _class_counts(domains: Sequence[Domain]) -> dict[str, dict[str, int]]:
    classes, counts = class_names(domains), {}
    for domain in domains:
        labels = domain.labels or [None] * len(domain)
        meant = match_names(labels, classes)
        counts[domain.name] = dict(sorted(Counter(meant[label] if label else UNLABELLED for label in labels).items()))
    return counts


def _value_ranges(domains: Mapping[str, Domain], keys: Mapping[str, NDArray[Any]]) -> dict[str, str]:
    deep = {name: np.char.startswith(keys[name], NEEDS_RANGE) for name in domains}
    if not (any(map(np.any, deep.values())) and (choose := optional_extension("choose_value_range"))):
        return {}
    chosen, words = list[Any](), dict[str, str]()
    for name, domain in domains.items():
        try:
            with quiet():  # the size of the input plays no part in the choice
                chosen.append(found := choose(domain, keys[name], deep[name], Preprocessing(1, 1), chosen))
            words |= {name: found["steps"]} if found else {}
        except DazooError as error:
            words[name] = str(error)
    return words
