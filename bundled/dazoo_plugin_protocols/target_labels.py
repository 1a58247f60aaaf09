"""What the benchmark itself does with target labels before a run: it hands over shots, or orders a stream."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dazoo_core import DazooError
from dazoo_core.data import NO_LABEL, TEST, TRAIN, Samples, TaskData

# MME's protocol, which later papers follow, gives one or three.
USUAL_SHOTS = 3


def with_shots(task: TaskData, shots: int | None, seed: int) -> TaskData:
    """Move labelled images of each class from each target domain to a further source domain.

    Copies of a shot leave the target with it, so that no label that is trained on is scored.
    """
    source, target, classes, shots = task.source, task.target, task.classes, shots or USUAL_SHOTS
    if not source.origins:  # a saved model is being scored
        return task
    order = np.random.default_rng(seed).permutation(len(target))
    chosen = np.full(len(target), False)
    for number, domain in enumerate(target.origins):
        members = order[target.domains[order] == number]
        untested = members[target.splits[members] != TEST]
        members = untested if len(untested) else members
        labels = target.labels[members]
        if (labels == NO_LABEL).all():
            raise DazooError(f"{domain.name!r} has no labels to take --shots from. Label {shots} images of each class.")
        for label in np.unique(labels[labels != NO_LABEL]):
            if len(candidates := members[labels == label]) < shots:
                raise DazooError(
                    f"{domain.name!r} has {len(candidates)} labelled images of {classes[label]!r}, "
                    f"fewer than --shots {shots}. Label more, or lower --shots."
                )
            chosen[candidates[:shots]] = True
    given = target[chosen]
    joined = Samples(
        origins=[*source.origins, *target.origins],
        origin_keys=[*source.origin_keys, *target.origin_keys],
        domains=np.concatenate([source.domains, len(source.origins) + given.domains]),
        rows=np.concatenate([source.rows, given.rows]),
        keys=np.concatenate([source.keys, given.keys]),
        labels=np.concatenate([source.labels, given.labels]),
        splits=np.concatenate([source.splits, np.full_like(given.splits, TRAIN)]),
    )
    return replace(
        task, source=joined, target=target[~np.isin(target.keys, given.keys)], shot_domains=len(target.origins)
    )


def with_stream(task: TaskData, stream: str | None) -> TaskData:
    """A stream is the target's images that are scored, and no others."""
    target = task.target[task.target_parts()[1]]
    if stream == "sorted" and (target.labels == NO_LABEL).any():
        raise DazooError("--stream sorted needs every target image's class, and some have none. Drop --stream.")
    return replace(task, target=target)


def stream_order(target: Samples, stream: str | None, seed: int) -> NDArray[np.intp]:
    """The positions of the target's images in the order of their arrival."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(target))
    if stream == "mixed":
        return shuffled.argsort()
    if stream != "sorted":
        return np.lexsort((shuffled, target.domains))
    # Each domain plays the classes in an order of its own, so that a place in the stream tells no label.
    turns = random.random((len(target.origins), target.labels.max() + 1))
    return np.lexsort((shuffled, turns[target.domains, target.labels], target.domains))
