import itertools
import re

import numpy as np
import pytest
from dazoo_plugin_report.api import report
from scipy import stats

from dazoo_core import DazooError, read_cells
from dazoo_core.files import write_json
from dazoo_core.grid import print_summary

MAIN, GAIN, LOSS = "Backbones and methods", "Gain over source-only", "What each rule loses to the oracle"


def test_means_spreads_and_paired_intervals(add_run, tables):
    base, other = np.random.default_rng(0).uniform(40, 60, (2, 3, 4)) - np.array([0, 9])[:, None, None]
    for task, seed in itertools.product(range(3), range(4)):
        add_run(base[task, seed], target=f"t{task}", seed=seed)
        add_run(other[task, seed], target=f"t{task}", seed=seed, method="m")
    found = tables()
    mean, gain = found[MAIN]["m", "net"], found[GAIN]["m", "net"]
    assert (mean.value, mean.spread, mean.seeds) == pytest.approx((other.mean(), other.mean(0).std(ddof=1), 4))
    assert gain.interval == pytest.approx(stats.ttest_rel(other.mean(0), base.mean(0)).confidence_interval())
    assert gain.negative and "▼" in gain.shown and found[MAIN]["source-only", "net"].best
    assert found["Tasks with negative transfer"]["m", "net"].value == (other.mean(1) < base.mean(1)).sum()
    assert found["By task"]["net", "m", "a → t1"].value == pytest.approx(other[1].mean())
    assert tables(metric="Other")[MAIN]["m", "net"].value == pytest.approx(other.mean() / 2)
    assert tables(targets="T0")[MAIN]["m", "net"].value == pytest.approx(other[0].mean())


def test_an_unfinished_grid_never_mixes_task_sets(add_run, tables, tmp_path):
    for seed in 0, 1:
        add_run(90, target="easy", seed=seed), add_run(30, target="hard", seed=seed)
        add_run(95, target="easy", seed=seed, method="lucky")
        add_run(status="started", target="hard", seed=seed, method="lucky")
        add_run(80 + seed, target="easy", seed=seed, method="frail")
    add_run(20, target="hard", method="frail"), add_run(status="failed", target="hard", seed=1, method="frail")
    found = tables()
    lucky, frail = found[MAIN]["lucky", "net"], found[MAIN]["frail", "net"]
    assert lucky.shown == "(95.0) 1 of 2 tasks" and not lucky.best and found[MAIN]["source-only", "net"].best
    assert found[GAIN]["lucky", "net"].shown == "(+5.0) 1 of 2 tasks"
    assert frail.shown == "50.0 n=1"
    assert found["Cells without a result"]["frail", "failed", "NaN", "cells"].value == 1
    assert "Not finished: 2 of 12 cells." in report(grid=tmp_path).sections[0].warnings


def test_settings_tune_modes_and_variants_stay_apart(add_run, tables):
    add_run(10), add_run(20, variant="wide"), add_run(30, tune="all"), add_run(40, setting="partial")
    assert [{key[0]: e.value for key, e in tables(at)[MAIN].items()} for at in range(3)] == [
        {"source-only": 30},
        {"source-only": 10, "source-only:wide": 20},
        {"source-only": 40},
    ]


@pytest.fixture
def two_methods(add_run):
    add_run([50, 60, 55], rules={"good": [1, 3, 2], "bad": [9, 1, 1]}, rule="bad", kept=0)
    add_run([70, 40, 65], rules={"good": [4, 0, 4], "bad": [1, 2, 1]}, rule="bad", kept=1, method="m")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [(None, [50, 40, 50]), ("Good", [60, 65, 65]), ("oracle", [60, 70, 70])],
)
def test_another_rule_chooses_again(two_methods, tables, rule, expected):
    found = tables(select=rule, choose="method")
    assert [entry.value for entry in found[MAIN].values()] == expected
    for title in MAIN, GAIN, "By metric", "What was chosen":
        assert all(entry.shown.endswith("†") == (rule == "oracle") for entry in found[title].values())


def test_what_each_rule_loses(two_methods, tables):
    lost = {key: entry.value for key, entry in tables()[LOSS].items()}
    assert [lost[rule, "checkpoint"] for rule in ("good", "bad", "last")] == [2.5, 20, 5]
    assert [lost[rule, "and method"] for rule in ("good", "bad", "last")] == [5, 20, None]


def test_a_search_shows_its_winner_once_it_has_ended(add_run, tables, tmp_path, capsys):
    for lr, score, merit in (0.1, 80, 1), (0.01, 60, 2):
        add_run(score, variant=f"default/lr={lr}", options={"lr": lr}, rule="val", rules={"val": [merit]})
    add_run(70, variant="wide", rule="val", rules={"val": [3]}, options={"lr": 0.5})
    assert {key[0]: e.value for key, e in tables()[MAIN].items()} == {"source-only": 60, "source-only:wide": 70}
    assert {key[0]: e.value for key, e in tables(choose="options")[MAIN].items()} == {"source-only:chosen": 70}
    assert [e.value for e in tables()["Sensitivity of source-only to lr"].values()] == [60, 80, 70]
    assert list(tables(methods="Source_Only:default")[MAIN]) == [("source-only", "net")]
    assert tables()["Cost"]["net", "source-only", "seconds a run"].value == 4
    print_summary(read_cells(tmp_path))
    assert re.findall(r"\d\d\.\d", capsys.readouterr().out) == ["60.0", "70.0"]
    add_run(status="started", variant="default/lr=1")
    assert tables()[MAIN]["source-only", "net"].shown == "to run"


def test_a_checkpoint_that_was_never_scored_gives_no_number(add_run, tables, tmp_path):
    add_run([None, 50, None], rule="val", kept=1, rules={"val": [1, 2, 1]}, setting="generalization")
    assert tables()[MAIN]["source-only", "net"].value == 50 and LOSS not in tables()
    for rule in "last", "oracle":
        assert tables(select=rule)[MAIN]["source-only", "net"].value is None
        assert any("Left out: 1 result" in line for line in report(grid=tmp_path, select=rule).sections[0].warnings)


def test_rankings_across_backbones(add_run, tables):
    scores = {"x": [1, 2, 3, 4], "y": [2, 1, 4, 4]}
    for backbone, at in itertools.product(scores, range(4)):
        add_run(scores[backbone][at], backbone=backbone, method=f"m{at}")
    found = tables()
    assert [entry.value for entry in found["Ranking of methods"].values()] == [4, 3, 2, 1, 3, 4, 1, 1]
    assert found["Agreement of rankings"]["1. x", "2"].value == pytest.approx(stats.kendalltau(*scores.values())[0])


def test_recall_weighs_each_run_alike_and_goes_by_class_name(add_run, tables):
    def counts(classes, *rows):
        return {"classes": classes, "counts": {"b": dict(zip(("label", "prediction", "images"), rows, strict=True))}}

    add_run(1, confusion=counts(["cat", "dog", "unknown"], [0, 0, 1], [0, 1, 1], [90, 10, 5]))
    add_run(1, confusion=counts(["dog", "cat", "unknown"], [1, 1], [1, 0], [1, 1]), seed=1)
    found = tables()
    assert {key[2]: e.value for key, e in found["Recall by class"].items()} == pytest.approx({"cat": 70, "dog": 100})
    assert found["Confusion: source-only on net"]["cat", "dog"].value == pytest.approx(30)


def test_many_classes_give_the_worst_confusions(add_run, tables):
    counts = {"label": [*range(20), 3, 7], "prediction": [*range(20), 4, 0], "images": [*[6] * 20, 2, 4]}
    add_run(1, confusion={"classes": [f"c{at}" for at in range(20)], "counts": {"b": counts}})
    worst = {key[2:4]: entry.value for key, entry in tables()["Worst confusions"].items()}
    assert list(worst) == [("c7", "c0"), ("c3", "c4")] and list(worst.values()) == pytest.approx([40, 25])


def test_published_values_stand_beside_ours(add_run, tables, tmp_path):
    add_run(60, variant="study")
    entry = {"dataset": "toy", "sources": "a", "target": "b", "backbone": "net", "metric": "accuracy", "oracle": True}
    published = [entry | {"method": "source-only", "value": 62.5}, entry | {"method": "old", "value": 1}]
    write_json(tmp_path / "study.json", {"title": "T", "published": [*published, published[0] | {"tune": "all"}]})
    found = tables()
    assert [e.shown for e in found["Beside the published values"].values()] == ["62.5 †", "60.0", "\u22122.5 †"]
    assert list(found["Published values with no run here"]) == [("net", "old", "a → b", "accuracy", "published")]


def test_a_published_mean_is_compared_only_over_its_own_tasks(add_run, tables, tmp_path):
    add_run(60), add_run(80, target="c"), add_run(0, target="d")
    entry = {"backbone": "net", "method": "source-only", "metric": "accuracy", "value": 75}
    means = [entry | {"tasks": [{"sources": "a", "target": own} for own in targets]} for targets in ("bc", "bce")]
    write_json(tmp_path / "study.json", {"published": means})
    shown = [own.shown for own in tables()["Beside the published values"].values()]
    assert shown == ["75.0", "70.0", "\u22125.0", "75.0", "(70.0) 2 of 3 tasks", "\u2013"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "snd"}, "no scores of the rule 'snd'. Choose from: bad, good, last, oracle"),
        ({"select": "last", "choose": "method"}, "needs one rule that compares runs"),
        ({"targets": "c"}, "Unknown target in this grid 'c'"),
        ({"metric": "hos"}, "Unknown metric"),
        ({"baseline": "erm"}, "Unknown baseline"),
        ({"format": "pdf"}, "Unknown format"),
        ({"grid": "nowhere"}, "There are no runs"),
    ],
)
def test_bad_options_are_named(two_methods, tables, options, message):
    with pytest.raises(DazooError, match=message):
        tables(**options)
