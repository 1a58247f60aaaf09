"""Measure the accuracy and the honesty of `dazoo adapt` on any folders of labelled domains.

It calls the command's own engine, range and picks on cached features. The target's labels only score the answers.

python -m benchmarks.adapt accuracy aerial plants office31:FOLDER     # beside source-only; the range; the warnings
python -m benchmarks.adapt accuracy aerial plants --set rounds=0      # the same with another recipe
python -m benchmarks.adapt labels aerial plants                       # one round of labels
python -m benchmarks.adapt open-set office31:FOLDER --known 20
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import click
import torch
from dazoo_plugin_adapt import estimate, picks, verdict
from dazoo_plugin_adapt.extractors import IMAGE_TEXT, SELF_SUPERVISED
from dazoo_plugin_adapt.joined import joined_name
from dazoo_plugin_adapt.labels import LEARN
from dazoo_plugin_adapt.outcome import Estimate
from dazoo_plugin_adapt.signs import read_signs
from dazoo_plugin_frozen import Affine, Recipe, Source, adapt_features
from torch import Tensor

from benchmarks import adapt_tasks
from benchmarks.adapt_tasks import CASES, Field, Pair, pairs

_CHECK_DRAWS, _CHECK_LABELS = 200, 30


@click.group(help=__doc__)
def main() -> None:
    pass


def _on_fields(measure: Callable[..., None]) -> Callable[..., None]:
    """Make a command of a function that takes each data set's name and features."""

    @click.argument("data", nargs=-1, required=True)
    @click.option("--backbone", default=joined_name([IMAGE_TEXT, SELF_SUPERVISED]), show_default=True)
    @click.option("--size", type=int, help="The side of input images. By default, the backbone's.")
    @click.option("--most", default=10**6, help="Use at most this many random images of a domain.")
    def command(data: Sequence[str], backbone: str, size: int | None, most: int, **options: Any) -> None:
        measure(((name, adapt_tasks.read_field(name, backbone, size, most)) for name in data), **options)

    command.__doc__ = measure.__doc__
    return command


def _hints(embeddings: Tensor | None) -> Affine | None:
    return None if embeddings is None else Affine(embeddings.T, torch.zeros(len(embeddings)))


def _percent(scores: Tensor, truth: Tensor) -> float:
    return 100 * float((scores.argmax(1) == truth).double().mean())


@dataclass(frozen=True)
class Score:
    """What one task gave."""

    accuracy: float
    source_only: float
    estimate: Estimate
    warned: bool


def _score(pair: Pair, field: Field, names: Tensor | None, recipe: Recipe) -> Score:
    source = Source(pair.source, pair.source_labels, field.classes, recipe=recipe)
    adapted = adapt_features(pair.target, source, hints=_hints(names), recipe=recipe)
    signs, counts = (
        read_signs(pair.target, adapted, source, field.widths),
        adapted.probabilities.argmax(1).bincount(minlength=field.classes),
    )
    named = {str(number): count for number, count in enumerate(counts.tolist())}
    percents = (_percent(scores, pair.truth) for scores in (adapted.probabilities, source.scores(pair.target)))
    return Score(
        next(percents), next(percents), estimate.from_signs(signs), bool(verdict.warnings(signs, named, list(named)))
    )


@main.command("accuracy")
@click.option("--cases", default=",".join(CASES), show_default=True)
@click.option("--set", "settings", multiple=True, metavar="OPTION=VALUE", help="Change the engine's recipe.")
@_on_fields
def accuracy(fields: Iterator[tuple[str, Field]], cases: str, settings: Sequence[str]) -> None:
    """Each data set's mean accuracy in each case, beside source-only's on the same features."""
    recipe, every = Recipe.model_validate(dict(setting.split("=") for setting in settings)), []
    for name, field in fields:
        for case in cases.split(","):
            scores = [_score(pair, field, field.names, recipe) for pair in pairs(field, case)]
            ours, baseline = fmean(s.accuracy for s in scores), fmean(s.source_only for s in scores)
            line = f"{name}, {case}: {ours:.1f} against {baseline:.1f}"
            if case == "pairs":
                numbered = fmean(_score(pair, field, field.numbers, recipe).accuracy for pair in pairs(field, case))
                least = min(s.accuracy - s.source_only for s in scores)
                line += f"; numbers for names {numbered:.1f}; least gain {least:+.1f}"
            click.echo(f"{line}; in range {sum(map(_holds, scores))} of {len(scores)}")
            every += scores
    for question, answers in {
        "The range holds the accuracy": [_holds(s) for s in every],
        "Above 95, at most 15 wide": [s.estimate.high - s.estimate.low <= 15 for s in every if s.accuracy > 95],
        "Under 60, warned": [s.warned for s in every if s.accuracy < 60],
        "Above 90, warned": [s.warned for s in every if s.accuracy > 90],
    }.items():
        click.echo(f"{question}: {sum(answers)} of {len(answers)}")


def _holds(score: Score) -> bool:
    return score.estimate.low <= score.accuracy <= score.estimate.high


def _round(pair: Pair, field: Field) -> list[float]:
    """Accuracies on the images that were not labelled, and how often the interval holds the truth."""
    source, hints = Source(pair.source, pair.source_labels, field.classes), _hints(field.names)
    before, images = adapt_features(pair.target, source, hints=hints).probabilities, len(pair.truth)
    asked = picks.to_label(pair.target, before, field.classes, (), seed=0)
    picked = [image for image, purpose in asked.items() if purpose == LEARN]
    drawn = picks.to_check(images, len(picked), (), seed=1)

    def learnt(labelled: list[int]) -> Tensor:
        known = torch.full_like(pair.truth, -1)
        known[labelled] = pair.truth[labelled]
        return adapt_features(pair.target, source, hints=hints, known=known).probabilities

    after, alone = learnt(picked), Source(pair.target[picked], pair.truth[picked], field.classes).scores(pair.target)
    rest, others = (picks.to_check(images, images, set(labelled), seed=0) for labelled in (picked, drawn))
    right, held = after.argmax(1) == pair.truth, []
    truth = _percent(after[rest], pair.truth[rest])
    for seed in range(_CHECK_DRAWS):
        checked = right[picks.to_check(images, _CHECK_LABELS, set(picked), seed)]
        interval = estimate.from_labels(int(checked.sum()), len(checked))
        held.append(interval.low <= truth <= interval.high)
    scored = (before, rest), (after, rest), (learnt(drawn), others), (alone, rest)
    return [*(_percent(scores[rows], pair.truth[rows]) for scores, rows in scored), 100 * fmean(held)]


@main.command("labels")
@_on_fields
def labels(fields: Iterator[tuple[str, Field]]) -> None:
    """The accuracy after one round, beside as many random picks and a classifier of the picks alone."""
    for name, field in fields:
        means = torch.tensor([_round(pair, field) for pair in pairs(field, "pairs")]).mean(0).tolist()
        click.echo(
            "{}: before {:.1f}, after {:.1f}, random {:.1f}, alone {:.1f}; interval holds {:.0f}%".format(name, *means)
        )


@main.command("open-set")
@click.option("--known", type=int, required=True, help="How many of the classes, in order of name, the source has.")
@_on_fields
def open_set(fields: Iterator[tuple[str, Field]], known: int) -> None:
    """The harmonic mean of the accuracy over the known classes and that on unknown images (HOS)."""
    for name, field in fields:
        found = []
        for pair in pairs(field, "pairs"):
            kept, truth = pair.source_labels < known, pair.truth.clamp(max=known)
            source, hints = Source(pair.source[kept], pair.source_labels[kept], known), _hints(field.names)
            hints = hints and Affine(hints.weight[:, :known], hints.bias[:known])
            answers = adapt_features(pair.target, source, hints=hints, open_set=True).probabilities
            *classes, unknown = (
                _percent(answers[truth == number], truth[truth == number]) for number in truth.unique()
            )
            found.append(2 * fmean(classes) * unknown / (fmean(classes) + unknown))
        click.echo(f"{name}: HOS {fmean(found):.1f} ({', '.join(f'{value:.1f}' for value in found)})")


if __name__ == "__main__":
    main()
