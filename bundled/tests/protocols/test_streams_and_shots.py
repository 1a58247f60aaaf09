"""The online, semi-supervised and universal settings keep their promises, whatever the method."""

import csv
from collections import Counter
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from dazoo_core import ClassSplit, DazooError, Method, Needs, NotApplicableError, Stage, load, train
from dazoo_core.interfaces import Answer
from dazoo_core.testing import toy_dataset

TOY = {"source": "red", "target": "blue", "backbone": "digit-net", "size": 16, "steps": 2, "batch": 8, "tune": "head"}


def run(out, **options):
    return train(**{"data": toy_dataset(), "device": "cpu", "select": "last"} | TOY | options, out=out)


def predictions(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Clock(Method):
    """Its confidence in an answer tells the step in which it was given."""

    settings = ("online",)

    def stages(self):
        return [Stage("source", target=False), Stage("stream", source=False, passes=1)]

    def step(self, batch, ctx):
        if ctx.stage.target:
            assert not hasattr(batch.target, "labels")
            assert not batch.target.domains.any()
            logits = torch.tensor([0.1 * (ctx.step + 1), 0, 0]).expand(len(batch.target), 3)
            yield Answer(logits)
            yield Answer(-logits)


def arrivals(folder, **options):
    """The domain and class of the images that were answered in each step."""
    run(folder, setting="online", method=Clock, **options)
    steps = {}
    for row in predictions(folder):
        assert row["prediction"] == "bars"
        steps.setdefault(float(row["confidence"]), []).append(tuple(row["path"].split("/")[:2]))
    return [steps[confidence] for confidence in sorted(steps)]


def test_each_image_of_a_stream_keeps_its_first_answer(tmp_path):
    assert [len(step) for step in arrivals(tmp_path)] == [8] * 7 + [4]
    assert load(tmp_path, method=Clock).method.stream_answers.logits.numel() == 0


def test_a_stream_shorter_than_a_batch_is_answered_in_one_step(tmp_path):
    assert [len(step) for step in arrivals(tmp_path, batch=128)] == [60]


@pytest.mark.parametrize("targets", [("blue", "green"), ("green", "blue")])
def test_a_sorted_stream_plays_the_targets_as_given_and_each_class_by_class(tmp_path, targets):
    steps = arrivals(tmp_path, target=targets, stream="sorted", batch=20)
    assert [len(set(step)) for step in steps] == [1] * 6
    assert [step[0][0] for step in steps] == [targets[0]] * 3 + [targets[1]] * 3


@pytest.mark.parametrize(("stream", "kinds"), [(None, 3), ("mixed", 6)])
def test_other_streams_mix_the_classes_or_the_domains_too(tmp_path, stream, kinds):
    assert {len(set(step)) for step in arrivals(tmp_path, target="green,blue", stream=stream, batch=60)} == {kinds}


def test_a_method_can_neither_look_ahead_nor_pass_twice_nor_stay_silent(tmp_path):
    class Peeking(Clock):
        def before_epoch(self, ctx):
            if ctx.stage.target:
                ctx.sweep("target")

    class Twice(Clock):
        def stages(self):
            return [Stage(source=False, passes=2)]

    class Silent(Clock):
        def step(self, batch, ctx):
            yield from ()

    for method, error, words in (
        (Peeking, LookupError, "cannot be swept"),
        (Twice, NotApplicableError, "alone and once"),
        (Silent, DazooError, "Yield an Answer"),
        ("shot", NotApplicableError, "does not support the online"),
    ):
        with pytest.raises(error, match=words):
            run(tmp_path / words, setting="online", method=method)


def test_shots_fill_half_of_each_batch_and_are_never_scored(tmp_path):
    seen = {}

    class Spy(Method):
        needs = Needs(target=False)

        def step(self, batch, ctx):
            rows = batch.source
            assert rows.domains.tolist() == [0] * 4 + [1] * 4
            seen.update(zip(rows.indices[4:].tolist(), rows.labels[4:].tolist(), strict=True))
            yield {"source": F.cross_entropy(self(rows.inputs), rows.labels)}

    result = run(tmp_path, setting="semi-supervised", shots=10, method=Spy, steps=10)
    rows = predictions(tmp_path)
    assert Counter(seen.values()) == {0: 10, 1: 10, 2: 10}
    assert Counter(row["path"].split("/")[1] for row in rows) == {"bars": 10, "checks": 10, "columns": 10}
    right = sum(row["path"].split("/")[1] == row["prediction"] for row in rows)
    assert result.scores["blue"]["accuracy"] == pytest.approx(100 * right / 30)


def test_a_copy_of_a_shot_is_not_scored_and_the_seed_draws_the_shots(tmp_path):
    red, _, blue = toy_dataset().domains
    doubled = replace(blue, reader=lambda index: blue.reader(index - index % 2))
    data = replace(toy_dataset(), domains=[red, doubled])
    scored = []
    for seed in (0, 1):
        run(tmp_path / str(seed), data=data, setting="semi-supervised", shots=1, seed=seed)
        scored.append({row["path"] for row in predictions(tmp_path / str(seed))})
    assert [len(paths) for paths in scored] == [54, 54]
    assert scored[0] != scored[1]


def test_a_universal_split_has_private_classes_on_both_sides(tmp_path):
    split = ClassSplit(("bars", "checks", "columns"), source_only=("columns",))
    data = replace(toy_dataset(classes=4), class_splits={"universal": split})
    result = run(tmp_path, data=data, setting="universal", known="universal")
    assert result.headline == "hos"
    assert load(tmp_path).classes == ["bars", "checks", "columns"]
    assert {row["path"].split("/")[1] for row in predictions(tmp_path)} == {"bars", "checks", "ring"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shots": 3}, "--shots applies to --setting semi-supervised"),
        ({"stream": "sorted"}, "--stream applies to --setting online"),
        ({"setting": "semi-supervised", "shots": 21}, "20 labelled images of 'bars'"),
        ({"setting": "semi-supervised", "shots": 20}, "no image to use.*--shots"),
    ],
)
def test_options_that_cannot_apply_are_refused(tmp_path, options, words):
    with pytest.raises(DazooError, match=words):
        run(tmp_path, **options)
