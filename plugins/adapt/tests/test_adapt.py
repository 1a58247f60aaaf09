import csv
import shutil
from dataclasses import replace

import pytest
import torch
from dazoo_plugin_adapt import AdaptConfig, adapt, backbones, pipeline, trials, tuning
from dazoo_plugin_adapt.job import Job

import dazoo_core
import dazoo_core.run
from dazoo_core import DazooError
from dazoo_core.run import Workspace
from dazoo_core.testing import toy_dataset, write_folders

SMALL = {"backbones": "digit-net", "size": 16, "device": "cpu"}


@pytest.fixture(autouse=True)
def _short_trials(monkeypatch):
    whole = Job.run
    monkeypatch.setattr(Job, "run", lambda job, **changes: whole(job, **{"steps": 20} | changes))


def rows(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def job(toy_folder, tmp_path, **options):
    config = AdaptConfig(labelled=toy_folder / "red", unlabelled=toy_folder / "blue", out=tmp_path, **options)
    return Job.of(config, Workspace())


def test_the_command_leaves_an_ordinary_run_and_resumes(cli, toy_folder, tmp_path):
    out, folders = tmp_path / "run", [toy_folder / name for name in ("red", "green", "blue")]
    command = ["adapt", *folders, "--out", out, "--backbones", "digit-net", "--size", 16]
    status, printed = cli(*command)
    assert status == 0, printed
    assert "Predicted 60 images" in printed
    assert dazoo_core.read_result(out).cell["sources"] == "green+red"
    assert dazoo_core.read_result(out).scores == {}
    assert (out / "report.html").read_text().count("data:image/jpeg") == 48

    before = rows(out)
    for unwritten in ("adapt.json", "report.html"):
        (out / unwritten).unlink()
    assert cli(*command)[0] == 0
    assert rows(out) == before
    assert "already holds" in cli(*command)[1]
    assert "holds an adaptation with other seed" in cli(*command, "--seed", 1)[1]

    for folder in ("trials", "decisions"):
        shutil.rmtree(out / folder)
    assert dazoo_core.evaluate(out, folders[-1])["blue"]["accuracy"] > 90
    (alone,) = dazoo_core.predict(out, before[7]["path"])
    assert alone.confidence == pytest.approx(float(before[7]["confidence"]), abs=1e-4)


def test_target_labels_and_paths_change_nothing(tmp_path):
    red, _, blue = toy_dataset().domains
    hidden = replace(blue, paths=[f"{99 - at}" for at in range(len(blue))], labels=["misleading"] * len(blue))
    adapt(red, blue, out=tmp_path / "one", **SMALL)
    adapt(red, hidden, out=tmp_path / "other", **SMALL)
    one, other = (
        {row["path"]: (row["prediction"], row["confidence"]) for row in rows(tmp_path / name)}
        for name in ("one", "other")
    )
    assert [one[path] for path in blue.paths] == [other[path] for path in hidden.paths]


def test_open_set_answers_unknown_and_names_stay_text(tmp_path):
    data = write_folders(toy_dataset(2, classes=4), tmp_path / "data")
    shutil.rmtree(data / "red" / "ring")
    (data / "red" / "bars").rename(data / "red" / "=<b>bars")
    outcome = adapt(data / "red", data / "green", out=tmp_path / "run", setting="Open_Set", **SMALL)
    strangers = [row["prediction"] for row in rows(tmp_path / "run") if "/ring/" in row["path"]]
    assert strangers.count("unknown") == outcome.counts["unknown"] > 0
    assert 15 <= outcome.counts["=<b>bars"] <= 25
    assert "<b>bars" not in (tmp_path / "run" / "report.html").read_text()


def test_a_budget_ranks_and_joins_backbones_and_tries_more(toy_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "candidates", lambda job: ([trials.BASELINE, trials.MAIN], ["centring"]))
    monkeypatch.setattr(pipeline, "tuning_steps", lambda *_: (None, ""))
    monkeypatch.setattr(backbones, "SMALL", "digit-net")
    monkeypatch.setattr(backbones, "CANDIDATES", {"digit-net": 1, "absent": 1, "digit-net:b": 1, "huge": 1e12})
    outcome = adapt(toy_folder / "red", toy_folder / "blue", out=tmp_path, size=16, device="cpu", budget="1h")
    assert outcome.backbone == "joined:digit-net+digit-net"
    assert [(own.used, own.logme is not None) for own in outcome.backbones] == [(True, True)] * 2 + [(False, False)] * 2
    assert "centring" in [own.method for own in outcome.trials]
    assert dazoo_core.evaluate(tmp_path, toy_folder / "blue")["blue"]["accuracy"] > 90


@pytest.mark.parametrize(("after", "tuned"), [(55.0, False), (100.0, True)])
def test_the_last_block_is_tuned_only_if_it_clearly_pays(toy_folder, tmp_path, monkeypatch, after, tuned):
    monkeypatch.setattr(pipeline, "candidates", lambda job: ([trials.BASELINE, trials.MAIN], []))
    monkeypatch.setattr(tuning, "_held_out_accuracy", lambda cell: after if cell.columns["tune"] == "1" else 50.0)
    monkeypatch.setattr(tuning, "_LEAST_STEPS", 6)
    monkeypatch.setattr(tuning, "_MOST_STEPS", 6)
    outcome = adapt(toy_folder / "red", toy_folder / "blue", out=tmp_path, budget="1h", **SMALL)
    assert dazoo_core.read_result(tmp_path).cell["tune"] == ("1" if tuned else "head")
    assert f"{after}%" in outcome.tuning


def test_the_best_backbones_that_fit_are_used():
    ranked = [backbones.Ranked(name=name) for name in "abc"]

    def used(seconds):
        return "".join(own.name for own in backbones._that_fit(ranked, {"a": 5, "b": 9, "c": 2}, seconds) if own.used)

    assert [used(seconds) for seconds in (1, 6, 8, 15, 16)] == ["a", "a", "ac", "ab", "abc"]


def test_few_methods_train_without_a_budget_and_none_needs_more_views(toy_folder, tmp_path):
    usual, further = trials.candidates(job(toy_folder, tmp_path))
    assert usual[:2] == [trials.BASELINE, trials.MAIN]
    assert len(usual) <= 6
    for needs in (dazoo_core.describe(name)["needs"] for name in usual[1:] + further):
        assert needs["target"] and not needs["pixels"] and "strong" not in needs["target_views"]
    everything, none = trials.candidates(job(toy_folder, tmp_path, methods="all"))
    assert (sorted(everything), none) == (sorted(usual + further), [])


@pytest.mark.parametrize(
    ("labelled", "unlabelled", "options", "message"),
    [
        ("red", "absent", [], "There is no folder"),
        ("red/bars", "blue", [], "without a class"),
        (".", "blue", [], "one inside the other"),
        ("red", "blue", ["--budget", "30"], "with its unit"),
        ("red", "blue", ["--methods", "centering"], "Did you mean 'centring'"),
        ("red", "blue", ["--backbones", "no-such-net"], "Unknown backbone"),
    ],
)
def test_bad_input_is_named_before_anything_trains(cli, toy_folder, tmp_path, labelled, unlabelled, options, message):
    status, printed = cli("adapt", toy_folder / labelled, toy_folder / unlabelled, "--out", tmp_path, *options)
    assert status == 1
    assert message in printed
    assert not (tmp_path / "trials").exists()


def test_another_run_is_never_overwritten(toy_folder, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    with pytest.raises(DazooError, match="would overwrite"):
        adapt(toy_folder / "red", toy_folder / "blue", out=tmp_path, **SMALL)
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_joined_backbones_count_alike():
    joined = dazoo_core.run.build_backbone("joined:digit-net+test_vit", 32, "random")
    width = dazoo_core.run.build_backbone("digit-net", 32).split("head")[1].width
    first, second = joined.network.eval()(torch.rand(2, 3, 32, 32)).tensor_split([width], dim=1)
    torch.testing.assert_close(first.norm(dim=1), second.norm(dim=1))
