"""Refusing labels that are not one class an image."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from dazoo_core import DazooError
from dazoo_core.errors import listing
from dazoo_core.interfaces import name_key

_MEASUREMENT = re.compile(r"([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*([^\W\d_]{0,3}|%|°[CF]?)", re.IGNORECASE)
_COLLECTION = re.compile(r"""[\[({]\s*(["'].+["']|\d+)\s*[,:].*[\])}]""")
# Grades and magnifications such as 0.5, 1 and 1.5 are classes, but no such scale has more steps than this.
_MOST_STEPS = 20
# Letters and genotypes (A and a, Aa and aa) differ by case on purpose. In a longer name it may be a slip.
_LONGEST_CODE = 2
# A name that joins two others may be a class (`baseball bat`). So many, and such a share of all, are a habit.
_FEWEST_JOINED_BY_SPACES, _LEAST_SHARE_JOINED = 3, 0.1


def check_labels(labels: Sequence[str | None], where: object) -> None:
    """Raise a `DazooError` if labels are measurements or name several classes each. `where` is their origin."""
    counts = Counter(filter(None, labels))
    if _are_measurements(counts):
        raise DazooError(
            f"The labels of {where} look like measurements: {len(counts):,} numbers for {counts.total():,} images "
            f"({listing(counts, 4)}). Regression is not supported. Group them into classes or, if they are classes, "
            "put a word before each."
        )
    if joined := _joined_labels(counts):
        raise DazooError(
            f"{where} has several labels for one image ({listing(map(repr, joined), 4)}). Multi-label data is not "
            "supported. Keep one class for each image or, if such a label is one class, join its words with `_`."
        )


def check_spellings(kind: str, names: Iterable[str | None], where: object) -> None:
    """Raise a `DazooError` if two typed names may or may not be one, as `1` and `1.0`, or `dog` and `Dog`."""
    spellings = defaultdict(list)
    for name in sorted(set(filter(None, names))):
        try:
            spellings[repr(float(name))].append(name)
        except ValueError:
            key = name_key(name).rstrip(".")
            spellings[key if len(key) > _LONGEST_CODE else name].append(name)
    for first, *others in spellings.values():
        if others:
            raise DazooError(
                f"{where} has the {kind} {first!r} and {others[0]!r}. Spell them alike if they are one, "
                "and more differently if they are two."
            )


def _are_measurements(counts: Counter[str]) -> bool:
    numbers = [float(match[1].replace(",", ".")) for label in counts if (match := _MEASUREMENT.fullmatch(label))]
    # A few cells of a measured column may say `n/a` or `<0.1`.
    if len(set(numbers)) <= max(5, 0.9 * len(counts)):
        return False
    hardly_repeated = 2 * len(counts) > counts.total()
    if not all(number.is_integer() for number in numbers):
        return hardly_repeated or len(numbers) > _MOST_STEPS
    # Class numbers leave few gaps, even with one image a class.
    has_gaps = max(numbers) - min(numbers) > 1.2 * len(numbers)
    return hardly_repeated and has_gaps and len(numbers) > _MOST_STEPS


def _joined_labels(labels: Collection[str]) -> list[str]:
    def parts(pattern: str) -> dict[str, list[str]]:
        split = {label: [part for part in map(str.strip, re.split(pattern, label)) if part] for label in labels}
        return {label: found for label, found in split.items() if found[1:]}

    # Bars and semicolons hardly occur in a name, so one part that is met elsewhere is enough.
    barred = parts(r"[|;]")
    uses = Counter([*labels, *(part for found in barred.values() for part in set(found))])
    joined = [label for label, found in barred.items() if any(uses[part] > 1 for part in found)]
    joined += [label for label, found in parts(r"[,+&/]").items() if all(part in labels for part in found)]
    spaced = [label for label, found in parts(r"\s").items() if all(part in labels for part in found)]
    joined += spaced if len(spaced) >= max(_FEWEST_JOINED_BY_SPACES, _LEAST_SHARE_JOINED * len(labels)) else []
    return joined + [label for label in labels if _COLLECTION.fullmatch(label)]
