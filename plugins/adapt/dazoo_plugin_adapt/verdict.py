"""An adaptation in plain words: what looks wrong, how far to trust it, and what to do next."""

from collections.abc import Mapping, Sequence

from dazoo_core.errors import listing
from dazoo_plugin_adapt.outcome import PAGE_FILE, TO_LABEL_FILE, Estimate
from dazoo_plugin_adapt.signs import Signs

# Below this doubt, hardly a task that was measured scored under 60%. So no single odd sign is then a warning.
_WORRYING_DOUBT = 0.23
_LEAST_SHARE = 0.8  # of each of doubt's three signs; so a worrying doubt always has one to name
_LEAST_AGREEMENT = 0.5
_MOST_OF_ONE_CLASS = 0.8
_SHIFTED, _FAR = 1.6, 3  # distances: more than one class could explain, and more than any domain that adapted well
_GOOD, _POOR = 80, 60  # accuracies in percent


def class_remarks(counts: Mapping[str, int], classes: Sequence[str]) -> list[str]:
    """What is odd about how often each class was predicted. A target may really be like that."""
    total, common = sum(counts.values()), max(counts, key=counts.__getitem__)
    if counts[common] > _MOST_OF_ONE_CLASS * total:
        return [f"Most images ({counts[common] / total:.0%}) were put in one class, {common}. Check that they are."]
    if absent := [name for name in classes if not counts[name]]:
        return [f"Some classes were never predicted ({listing(absent, 5)}). Check that they are absent."]
    return []


def warnings(signs: Signs, counts: Mapping[str, int], classes: Sequence[str]) -> list[str]:
    """A sentence for each sign of failure."""
    distance, found = signs.distance or 0, []
    if distance > _FAR:
        found.append("The images are unlike any labelled one: the two sets differ far more than their classes do.")
    if signs.doubt <= _WORRYING_DOUBT:
        may_be_shifted = signs.distance is None or distance > _SHIFTED
        has_collapsed = may_be_shifted and max(counts.values()) > _MOST_OF_ONE_CLASS * sum(counts.values())
        return found + class_remarks(counts, classes) * has_collapsed
    if signs.held_out is None:
        found.append("Without labelled images, nothing shows how well the saved model suits this kind of task.")
    elif signs.held_out < _LEAST_SHARE:
        found.append(f"Even among the labelled images, only {signs.held_out:.0%} are classified right.")
    if signs.support < _LEAST_SHARE:
        found.append(f"Adapting changed {1 - signs.support:.0%} of the answers, which may have mended or spoilt them.")
    if signs.clear < _LEAST_SHARE:
        found.append(f"{1 - signs.clear:.0%} of the images look about as much like another class as like their answer.")
    if signs.agreement is not None and signs.agreement < _LEAST_AGREEMENT:
        found.append(f"The backbones disagree on {1 - signs.agreement:.0%} of the images.")
    return found + class_remarks(counts, classes)


def verdict(estimate: Estimate, warned: bool) -> str:
    """How far to trust the model."""
    between = f"between {estimate.low:.0f}% and {estimate.high:.0f}%"
    if not estimate.labels:
        opening = "Do not rely on this model before you have checked it." if warned else "No sign of failure was found."
        return f"{opening} Its accuracy is probably {between}, though without labels nobody can be sure."
    if estimate.low >= _GOOD:
        opening = "The model works well."
    else:
        opening = "The model is often wrong." if estimate.high < _GOOD else "The model may be good enough, or may not."
    return f"{opening} By your {estimate.labels:,} check labels, its accuracy is {between} (a 90% interval)."


def check_warnings(right: int, labels: int) -> list[str]:
    """A warning if the check labels show a poor model, whatever the signs say."""
    return [f"Only {right:,} of your {labels:,} check images are classified right."] * (100 * right < _POOR * labels)


def next_step(estimate: Estimate, to_learn: int, to_check: int) -> str:
    """What to do with the page."""
    if not to_learn + to_check:
        return "Every image has a label, so there is nothing left to ask."
    where = f"in {PAGE_FILE} or {TO_LABEL_FILE}, and run the same command with --labels FILE"
    if estimate.low >= _GOOD and to_check:
        aim = "narrow the range" if estimate.labels else "measure the accuracy"
        return f"To {aim}, label the first {to_check:,} images {where}. Labels of the others also improve the model."
    return f"To improve the model and measure its accuracy, label the {to_learn + to_check:,} images {where}."
