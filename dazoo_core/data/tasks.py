"""From a data set and a choice of domains to one table of classes and the images of each role."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import numpy as np

from dazoo_core.config import RunConfig
from dazoo_core.data.index import readable
from dazoo_core.data.samples import NO_LABEL, TEST, TRAIN, VALIDATION, Samples
from dazoo_core.data.store import Array
from dazoo_core.errors import DazooError, listing
from dazoo_core.interfaces.dataset import Dataset, Domain, match_names, means_unlabelled, spellings
from dazoo_core.plugins.extensions import extension

UNKNOWN = "unknown"
LEFT_OUT = -2
"""The number of a class whose images a task does not use."""


@dataclass(frozen=True)
class TaskData:
    """A task's images. The target's labels are here for scoring; the data feed is never given them."""

    dataset: Dataset
    classes: tuple[str, ...]
    """What the model predicts: the known classes, or clusters."""
    source: Samples
    target: Samples
    shot_domains: int = 0
    """How many of the last source domains are the targets' labelled shots."""

    @property
    def shots(self) -> Array:
        """A mask of the source images that are shots."""
        return self.source.domains >= len(self.source.origins) - self.shot_domains

    def source_parts(self, holdout: float, seed: int) -> tuple[Array, Array]:
        """The positions of training and of validation images: official, or a share of each class."""
        source = self.source
        held = source.splits == VALIDATION
        for domain in range(len(source.origins) - self.shot_domains):
            rows = np.flatnonzero(source.domains == domain)
            if held[rows].any():
                continue
            rows = np.random.default_rng([seed, domain]).permutation(rows)
            rows = rows[np.argsort(source.labels[rows], kind="stable")]
            for members in np.split(rows, np.flatnonzero(np.diff(source.labels[rows])) + 1):
                if source.labels[members[0]] != NO_LABEL:
                    held[members[: int(len(members) * holdout)]] = True
        return np.flatnonzero(~held), np.flatnonzero(held)

    def target_parts(self) -> tuple[Array, Array]:
        """Masks of the target images that are adapted to, and of those that are scored."""
        target = self.target
        tested = target.splits == TEST
        count = len(target.origins)
        has_test = np.bincount(target.domains[tested], minlength=count) > 0
        has_rest = np.bincount(target.domains[~tested], minlength=count) > 0
        return ~tested | ~has_rest[target.domains], tested | ~has_test[target.domains]


@dataclass(frozen=True)
class TaskDomains:
    """A task's domains before their classes have numbers. Each setting numbers them in its own way."""

    dataset: Dataset
    sources: list[Domain]
    targets: list[Domain]
    keys: Callable[[Domain], Array]
    saved_classes: Sequence[str] | None
    """Those of the saved run that the task starts from."""

    def source_classes(self) -> list[str]:
        """Every class that the model could learn."""
        for source in self.sources:
            _check_labelled(source)
        classes = list(self.saved_classes or self.dataset.classes or class_names(self.sources))
        if strays := _unmatched(self.sources, classes):
            raise DazooError(f"{self.dataset.name} has no class {listing(strays)}. Remove or rename its folder.")
        return classes

    def target_only(self, classes: Sequence[str]) -> list[str]:
        """The targets' classes that are not among these."""
        return _unmatched(self.targets, classes)

    def closed_set(self) -> TaskData:
        """The task in which every class of the targets is a source class."""
        classes = self.source_classes()
        if len(classes) > 1 and (extra := self.target_only(classes)):
            raise DazooError(
                f"The target has classes that no source has: {listing(extra)}. "
                f"Rename them if they are source classes ({listing(classes, 5)}), or use --setting open-set. "
                "Folders that are not classes can go into one named `unlabelled`."
            )
        numbers = {name: number for number, name in enumerate(classes)}
        return self.numbered(classes, numbers, numbers)

    def numbered(
        self,
        classes: Sequence[str],
        source_numbers: Mapping[str, int],
        target_numbers: Mapping[str, int],
        unlabelled_source: int = LEFT_OUT,
    ) -> TaskData:
        """The task in which the model predicts `classes`, and each side's class names have these numbers."""
        if len(classes) < 2:
            raise DazooError(
                f"Training needs two or more classes, but the source has only: {listing(classes)}. "
                "Expected images as DOMAIN/CLASS/IMAGE.jpg."
            )
        source = self._samples(self.sources, source_numbers, unlabelled_source)
        target = self._samples(self.targets, target_numbers, NO_LABEL)
        return TaskData(self.dataset, tuple(classes), source[source.splits != TEST], target)

    def _samples(self, domains: list[Domain], numbers: Mapping[str, int], unlabelled: int) -> Samples:
        labels = [_label_numbers(domain, numbers, unlabelled) for domain in domains]
        samples = Samples.of(domains, list(map(self.keys, domains)), labels)
        return samples[samples.labels != LEFT_OUT]


def task_domains(dataset: Dataset, config: RunConfig) -> tuple[list[Domain], list[Domain]]:
    """The sources and the targets, each once and by name. Only the targets of a stream keep their given order."""
    sources, targets = dataset.named(config.source), dataset.named(config.target)
    by_name = attrgetter("name")
    return sorted(sources, key=by_name), targets if config.setting == "online" else sorted(targets, key=by_name)


def resolve_task(
    dataset: Dataset,
    config: RunConfig,
    keys: Callable[[Domain], Array],
    saved_classes: Sequence[str] | None = None,
    without_unreadable: Callable[[Domain], Domain] = readable,
) -> TaskData:
    """Check a task and index its images with `keys`. The `protocols` plugin builds all but closed-set tasks."""
    sources, targets = task_domains(dataset, config)
    if both := {domain.name for domain in sources} & {domain.name for domain in targets}:
        raise DazooError(f"{listing(both)} is both a source and a target, so its labels would reach training.")
    if config.skip_unreadable:
        sources, targets = list(map(without_unreadable, sources)), list(map(without_unreadable, targets))
    domains = TaskDomains(dataset, sources, targets, keys, saved_classes)
    is_closed = config.setting in ("closed-set", "generalization", "source-free") and not dataset.new_classes
    has_options = config.known or config.clusters or config.shots or config.stream
    task = domains.closed_set() if is_closed and not has_options else extension("protocol_task")(domains, config)
    for samples in task.source[task.source.splits == TRAIN], task.target:
        for number in np.flatnonzero(np.bincount(samples.domains, minlength=len(samples.origins)) == 0):
            name, option = samples.origins[int(number)].name, "--shots" if task.shot_domains else "--known"
            raise DazooError(f"{name!r} has no image to use in this task. Check {option} and its splits.")
    return task


def class_names(domains: Iterable[Domain]) -> list[str]:
    """The domains' classes, sorted. Spellings of a name are one class, unless one domain has several of them."""
    names, crowded = defaultdict[str, set[str]](set), set()
    for domain in domains:
        for key, spelled in spellings(domain.labels or ()).items():
            names[key] |= spelled
            crowded |= {key} if len(spelled) > 1 else set()
    return [name for key in sorted(names) for name in sorted(names[key])[: None if key in crowded else 1]]


def _label_numbers(domain: Domain, numbers: Mapping[str, int], unlabelled: int) -> Array:
    labels = domain.labels or [None] * len(domain)
    by_name = {None: unlabelled} | {label: numbers[name] for label, name in match_names(labels, numbers).items()}
    return np.array([by_name.get(label or None, LEFT_OUT) for label in labels], np.int64)


def _unmatched(domains: Sequence[Domain], classes: Sequence[str]) -> list[str]:
    labels = [set(filter(None, domain.labels or ())) for domain in domains]
    return sorted({name for names in labels for name in names - match_names(names, classes).keys()})


def _check_labelled(source: Domain) -> None:
    """A source's folder of unlabelled images is left out. Any other image without a class is an oversight."""
    labels = source.labels or [None] * len(source)
    has_labels = any(labels)
    for path in (path for path, label in zip(source.paths, labels, strict=True) if not label):
        if not (has_labels and any(map(means_unlabelled, Path(path).parent.parts))):
            raise DazooError(
                f"The source {source.name!r} has images without a class (the first: {path}). Give each a class folder "
                "or a label in a `label` column, or use this domain as the target."
                + (f" Ignored there: {listing(source.ignored, 5)}." if source.ignored else "")
            )
