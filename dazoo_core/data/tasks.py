"""From a data set and a choice of domains to one table of classes and the images of each role."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dazoo_core.config import RunConfig, rejoined
from dazoo_core.data.protocols import USUAL_SHOTS, move_shots
from dazoo_core.data.samples import NO_LABEL, TEST, TRAIN, VALIDATION, Samples
from dazoo_core.data.store import Array
from dazoo_core.errors import DazooError, listing, unknown_name
from dazoo_core.interfaces.dataset import (
    ClassSplit,
    Dataset,
    Domain,
    match_names,
    means_unlabelled,
    name_key,
    spellings,
)
from dazoo_core.progress import note
from dazoo_core.settings import OPEN_SETTINGS

UNKNOWN = "unknown"
_LEFT_OUT = -2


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
            own = np.flatnonzero(source.domains == domain)
            if held[own].any():
                continue
            own = np.random.default_rng([seed, domain]).permutation(own)
            own = own[np.argsort(source.labels[own], kind="stable")]
            for members in np.split(own, np.flatnonzero(np.diff(source.labels[own])) + 1):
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


def task_domains(dataset: Dataset, config: RunConfig) -> tuple[list[Domain], list[Domain]]:
    """The sources and the targets, each once and by name. Only the targets of a stream keep their given order."""
    return _domains(dataset, config.source), _domains(dataset, config.target, as_given=config.setting == "online")


def resolve_task(
    dataset: Dataset, config: RunConfig, keys: Callable[[Domain], Array], classes: Sequence[str] | None = None
) -> TaskData:
    """Check a task and index its images with `keys`. `classes` are those of the saved run that it starts from."""
    sources, targets = task_domains(dataset, config)
    if both := {domain.name for domain in sources} & {domain.name for domain in targets}:
        raise DazooError(f"{listing(both)} is both a source and a target, so its labels would reach training.")
    if config.known and config.setting not in (*OPEN_SETTINGS, "partial"):
        raise DazooError("--known applies to --setting open-set, partial or universal. Add one, or drop --known.")
    for option, setting in {"clusters": "clustering", "shots": "semi-supervised", "stream": "online"}.items():
        if getattr(config, option) and config.setting != setting:
            raise DazooError(f"--{option} applies to --setting {setting}. Add that, or drop --{option}.")
    if config.start and config.setting == "semi-supervised":
        raise DazooError("Shots are trained on beside the source, which --start does not read. Give --source instead.")
    if dataset.new_classes and config.setting not in ("closed-set", "generalization", "source-free"):
        raise DazooError(f"{dataset.name} has no {config.setting} task: its targets share no class with its sources.")
    if config.setting == "clustering":
        table, source_numbers, target_numbers = _cluster_tables(config, sources + targets)
    else:
        table, source_numbers, target_numbers = _class_tables(dataset, config, sources, targets, classes)
    unlabelled = NO_LABEL if config.setting == "clustering" else _LEFT_OUT
    source = Samples.of(sources, [keys(d) for d in sources], [_numbers(d, source_numbers, unlabelled) for d in sources])
    target = Samples.of(targets, [keys(d) for d in targets], [_numbers(d, target_numbers) for d in targets])
    source = source[(source.labels != _LEFT_OUT) & (source.splits != TEST)]
    target = target[target.labels != _LEFT_OUT]
    task = TaskData(dataset, table, source, target)
    if config.setting == "online":  # a stream is what is scored, and nothing more
        task = replace(task, target=(target := target[task.target_parts()[1]]))
        if config.stream == "sorted" and (target.labels == NO_LABEL).any():
            raise DazooError("--stream sorted needs every target image's class, and some have none. Drop --stream.")
    elif config.setting == "semi-supervised" and sources:
        source, target = move_shots(source, target, table, config.shots or USUAL_SHOTS, config.seed)
        task = TaskData(dataset, table, source, target, shot_domains=len(targets))
    for samples, usable in (source, source.splits == TRAIN), (target, np.full(len(target), True)):
        for number, domain in enumerate(samples.origins):
            if not (usable & (samples.domains == number)).any():
                option = "--shots" if task.shot_domains else "--known"
                raise DazooError(f"{domain.name!r} has no image to use in this task. Check {option} and its splits.")
    if shared := _shared_images(source, target):
        note(f"{shared:,} of {len(target):,} target images are also source images. `dazoo data check` lists them.")
    return task


Numbers = dict[str, int]
"""From a class's name to its number, or to `_LEFT_OUT`."""


def class_names(domains: Iterable[Domain]) -> list[str]:
    """The domains' classes, sorted. Spellings of a name are one class, unless one domain has several of them."""
    names, crowded = defaultdict[str, set[str]](set), set()
    for domain in domains:
        for key, spelled in spellings(domain.labels or ()).items():
            names[key] |= spelled
            crowded |= {key} if len(spelled) > 1 else set()
    return [name for key in sorted(names) for name in sorted(names[key])[: None if key in crowded else 1]]


def _domains(dataset: Dataset, names: Sequence[str], as_given: bool = False) -> list[Domain]:
    keys = {name_key(domain.name) for domain in dataset.domains}
    found = {(domain := dataset.domain(name)).name: domain for name in rejoined(names, lambda n: name_key(n) in keys)}
    return [found[name] for name in (found if as_given else sorted(found))]


def _shared_images(source: Samples, target: Samples) -> int:
    shared = np.full(len(target), False)
    for number in range(len(source.origins)):
        keys = source.keys[source.domains == number]  # sorted
        shared |= keys[np.searchsorted(keys, target.keys).clip(max=len(keys) - 1)] == target.keys
    return int(shared.sum())


def _numbers(domain: Domain, numbers: Numbers, unlabelled: int = NO_LABEL) -> Array:
    labels = domain.labels or [None] * len(domain)
    by_name = {None: unlabelled} | {label: numbers[name] for label, name in match_names(labels, numbers).items()}
    return np.array([by_name.get(label or None, _LEFT_OUT) for label in labels], np.int64)


def _unmatched(domains: Sequence[Domain], classes: Sequence[str]) -> list[str]:
    labels = [set(filter(None, domain.labels or ())) for domain in domains]
    return sorted({name for names in labels for name in names - match_names(names, classes).keys()})


def _cluster_tables(config: RunConfig, domains: list[Domain]) -> tuple[tuple[str, ...], Numbers, Numbers]:
    found = class_names(domains)
    if (count := config.clusters or len(found)) < 2:
        raise DazooError("The data has no class folders to count. Say how many clusters with --clusters K.")
    table = tuple(f"cluster-{number}" for number in range(count))
    return table, dict.fromkeys(found, NO_LABEL), {name: number for number, name in enumerate(found)}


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


def _class_tables(
    dataset: Dataset, config: RunConfig, sources: list[Domain], targets: list[Domain], saved: Sequence[str] | None
) -> tuple[tuple[str, ...], Numbers, Numbers]:
    for source in sources:
        _check_labelled(source)
    every = list(saved or dataset.classes or class_names(sources))
    if strays := _unmatched(sources, every):
        raise DazooError(f"{dataset.name} has no class {listing(strays)}. Remove or rename its folder.")
    extra, split = _unmatched(targets, every), _class_split(dataset, config.known, every)
    kept, is_open = set(split.known or every), config.setting in OPEN_SETTINGS
    table = tuple(name for name in every if name in kept or not is_open)
    if saved and len(table) < len(every):
        raise DazooError(f"The saved run knows {listing(saved)}, which --known cannot change. Drop --known.")
    if is_open and UNKNOWN in map(name_key, table):
        raise DazooError("In an open-set task no source class may be named 'unknown'. Leave it out of --known.")
    if len(table) < 2:
        raise DazooError(
            f"Training needs two or more classes, but the source has only: {listing(table)}. "
            "Expected images as DOMAIN/CLASS/IMAGE.jpg."
        )
    numbers = dict.fromkeys(every, _LEFT_OUT) | {name: number for number, name in enumerate(table)}
    if dataset.new_classes:
        if sources and match_names(class_names(targets), every):
            raise DazooError(
                f"The target shares classes with the sources, which {dataset.name} does not allow. "
                f"Its tasks are: {listing(dataset.tasks)}."
            )
        return table, numbers, dict.fromkeys([*every, *extra], len(table))
    if extra and not is_open:
        raise DazooError(
            f"The target has classes that no source has: {listing(extra)}. "
            f"Rename them if they are source classes ({listing(every, 5)}), or use --setting open-set. "
            "Folders that are not classes can go into one named `unlabelled`."
        )
    others = [name for name in (*every, *extra) if name not in kept]
    unknown = () if not is_open else others if split.unknown is None else match_names(others, split.unknown)
    absent = match_names(every, split.source_only if is_open else ())
    return table, numbers, numbers | dict.fromkeys([*others, *absent], _LEFT_OUT) | dict.fromkeys(unknown, len(table))


def _class_split(dataset: Dataset, known: Sequence[str], classes: Sequence[str]) -> ClassSplit:
    """The split that `--known` names or lists, with the known classes spelled as in `classes`."""
    named = {name_key(name): split for name, split in dataset.class_splits.items()}
    keys = set(map(name_key, classes))
    split = named.get(name_key(known[0])) if len(known) == 1 else None
    split = split or ClassSplit(rejoined(known, lambda name: name_key(name) in keys))
    matched = {name: found for name in split.known for found in match_names([name], classes).values()}
    for name in sorted(set(split.known) - matched.keys()):
        raise unknown_name("class in --known", name, [*classes, *dataset.class_splits])
    return replace(split, known=list(matched.values()))
