"""What was read and what was not, in a few lines before training."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dazoo_core import Dataset, Domain
from dazoo_core.data import CUT_OFF, NO_LABEL, SKIPPED
from dazoo_core.errors import listing, printable
from dazoo_core.progress import note
from dazoo_core.records import Finding
from dazoo_plugin_readers.copies import Pairs, differing, repeats, shared

if TYPE_CHECKING:
    from dazoo_core.data import TaskData
    from dazoo_core.run import Workspace

__all__ = ["say_findings", "say_ignored", "survey"]

_SHOWN = 5
# Every cell of a grid stores the findings, so it keeps only so many names of each. Skipped images are all kept.
_STORED = 20


def survey(sources: Sequence[Domain], targets: Sequence[Domain], workspace: "Workspace") -> list[Finding]:
    """Count each domain's images and classes, and find what was ignored and which images occur twice.

    Args:
        sources: The labelled domains.
        targets: The domains that are compared with them.
        workspace: Hashes the images, and remembers the findings. An image that cannot be read raises a `DazooError`.

    Returns:
        The findings, whose names hold no folder above the images' own. `say_findings` prints them.

    Example:
        >>> say_findings(survey([as_domain("lab")], [as_domain("field", labelled=False)], Workspace()))
        lab: 210 images in 2 classes (healthy, sick).
        field: 95 images, unlabelled.
    """

    def once(find: Callable[..., Iterator[Finding]], *domains: Domain) -> list[Finding]:
        # The workspace holds each domain with its keys, so no other can take its id.
        keys = list(map(workspace.keys, domains))
        return workspace.remembered("findings", (find, *map(id, domains)), lambda: list(find(*domains, *keys)))

    return [
        *(finding for domain in (*sources, *targets) for finding in once(_about, domain)),
        *(finding for source in sources for finding in once(_left_out, source)),
        *(finding for pair in itertools.product(sources, targets) for finding in once(_overlap, *pair)),
    ]


def survey_task(task: "TaskData", workspace: "Workspace") -> list[Finding]:
    """The findings that a run records."""
    sources = task.source.origins[: len(task.source.origins) - task.shot_domains]
    found = survey(sources, task.target.origins, workspace)
    if (task.source.labels == NO_LABEL).any():  # clustering trains on unlabelled images too
        found = [finding for finding in found if finding.kind != "left out"]
    return found + workspace.remembered("outside", id(task.dataset), lambda: list(_outside(task.dataset)))


def say_findings(findings: Iterable[Finding]) -> None:
    """Print each different finding once. JPEGs that lack their end were named when the images were checked."""
    for text in dict.fromkeys(finding.text for finding in findings if finding.kind != "cut off"):
        note(text)


def say_ignored(domains: Iterable[Domain]) -> None:
    """Print only what the domains' readers passed over, for a command that does not train."""
    say_findings(finding for domain in domains for finding in _ignored(domain.name, domain.ignored, _base(domain)))


def _about(domain: Domain, keys: NDArray[Any]) -> Iterator[Finding]:
    yield Finding(domain=domain.name, kind="read", count=len(domain), text=printable(_summary(domain)))
    yield from _ignored(domain.name, domain.ignored, base := _base(domain))
    if cut := [domain.paths[at] for at in np.flatnonzero(np.char.startswith(keys, CUT_OFF)).tolist()]:
        yield _finding(domain.name, "cut off", "JPEGs that lack their end", _relative(cut, base))
    copies = repeats(keys)
    for kind, values in ("two classes", domain.labels), ("two splits", domain.splits):
        if pairs := differing(copies, values):
            yield _finding(domain.name, kind, f"images that are in {kind}", _paired(domain, domain, pairs))


def _summary(domain: Domain) -> str:
    classes = Counter(label or None for label in domain.labels or [None] * len(domain))
    unlabelled = classes.pop(None, 0)
    text = f"{domain.name}: {len(domain) - unlabelled if classes else unlabelled:,} images"
    if classes:
        text += f" in {len(classes):,} class{'es' * (len(classes) > 1)} ({listing(sorted(map(str, classes)))})"
    if unlabelled:
        text += f" and {unlabelled:,} unlabelled" if classes else ", unlabelled"
    splits = [f"{split} {count:,}" for split, count in Counter(domain.splits or ()).items()]
    return f"{text}; {listing(splits)}." if splits else f"{text}."


def _left_out(source: Domain, _: NDArray[Any]) -> Iterator[Finding]:
    if not all(source.labels or [None]):
        paths = [path for path, label in itertools.zip_longest(source.paths, source.labels or ()) if not label]
        what = "unlabelled images, which a source does not train on"
        yield _finding(source.name, "left out", what, _relative(paths, _base(source)))


def _overlap(source: Domain, target: Domain, source_keys: NDArray[Any], keys: NDArray[Any]) -> Iterator[Finding]:
    if pairs := shared(source_keys, keys):
        what = f"target images that are also source images of {source.name}"
        yield _finding(target.name, "overlap", what, _paired(source, target, pairs))


def _outside(dataset: Dataset) -> Iterator[Finding]:
    places = [*dataset.ignored, *(path for domain in dataset.domains for path in domain.paths[:1])]
    return _ignored(dataset.name, dataset.ignored, _above(places))


def _ignored(name: str, ignored: Mapping[str, str], base: str) -> Iterator[Finding]:
    by_reason = defaultdict(list)
    for path, reason in ignored.items():
        by_reason[reason].append(path)
    for reason, paths in by_reason.items():
        # Rare suffixes come first, so that one odd image shows among a thousand annotation files.
        suffixes = Counter(path.rpartition(".")[2] for path in paths)
        paths.sort(key=lambda path: suffixes[path.rpartition(".")[2]])
        kind = "skipped" if reason == SKIPPED else "ignored"
        yield _finding(name, kind, f"{kind} {reason}", _relative(paths, base))


def _finding(domain: str, kind: str, what: str, names: Sequence[str]) -> Finding:
    text = printable(f"{domain}: {what} ({len(names):,}): {listing(names, _SHOWN)}")
    kept = list(map(printable, names if kind == "skipped" else names[:_STORED]))
    return Finding(domain=domain, kind=kind, count=len(names), text=text, names=kept)


def _paired(first: Domain, second: Domain, pairs: Pairs) -> list[str]:
    ones = _relative([first.paths[one] for one, _ in pairs], _base(first))
    others = _relative([second.paths[other] for _, other in pairs], _base(second))
    return [f"{one} = {other}" for one, other in zip(ones, others, strict=True)]


def _base(domain: Domain) -> str:
    return _above([min(domain.paths), max(domain.paths), *filter(os.path.isabs, domain.ignored)])


def _above(paths: Sequence[str]) -> str:
    """The start of some paths, without the last folder that they share."""
    common = os.path.commonprefix(list(paths)).rpartition(os.sep)[0]  # noqa: RUF071
    return common[: common.rfind(os.sep) + 1]


def _relative(paths: Iterable[str], base: str) -> list[str]:
    return [path.removeprefix(base) for path in paths]
