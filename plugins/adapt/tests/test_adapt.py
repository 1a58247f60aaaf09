import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from dazoo_plugin_adapt import AdaptConfig, adapt, tuning
from dazoo_plugin_adapt.config import seconds
from dazoo_plugin_backbones.image_text import ImageTextBackbone
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core import DazooError
from dazoo_core.run import build_backbone
from dazoo_core.testing import toy_dataset, write_folders

SMALL = {"backbones": "digit-net", "size": 16, "device": "cpu"}
FLAGS = ["--backbones", "digit-net", "--size", 16]


def rows(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_command_leaves_an_ordinary_run_that_can_be_shared(cli, toy_folder, tmp_path):
    out, folders = tmp_path / "run", [toy_folder / name for name in ("red", "green", "blue")]
    command = ["adapt", *folders, "--out", out, "--backbones", "digit-net,digit-net:b", "--size", 16]
    status, printed = cli(*command)
    assert status == 0, printed
    estimate = json.loads((out / "adapt.json").read_text())["estimate"]
    assert "red: 60 images in 3 classes" in printed
    assert f"between {estimate['low']:.0f}% and {estimate['high']:.0f}%" in printed
    assert estimate["low"] <= dazoo_core.evaluate(out, folders[-1])["blue"]["accuracy"] <= estimate["high"]
    assert dazoo_core.evaluate(out, folders[-1])["blue"]["accuracy"] > 90
    assert dazoo_core.read_result(out).scores == {}
    for row, again in zip(rows(out), dazoo_core.predict(out, folders[-1]), strict=True):
        assert (row["prediction"], float(row["confidence"])) == (
            again.prediction,
            pytest.approx(again.confidence, abs=1e-4),
        )
    for name in ("model.safetensors", "report.html", "adapt.json", "result.json"):
        assert not any(str(path).encode() in (out / name).read_bytes() for path in (toy_folder, tmp_path))
    assert not any(len(tensor) == 60 for tensor in dazoo_core.load(out).method.state_dict().values())
    assert cli("embed", out, "--images", 5)[0] == 0

    assert "already holds" in cli(*command)[1]
    assert "holds an adaptation with other seed" in cli(*command, "--seed", 1)[1]
    (out / "model.safetensors").write_bytes(b"cut")
    assert "model.safetensors is missing or damaged" in cli(*command)[1]
    assert dazoo_core.evaluate(out, folders[-1])["blue"]["accuracy"] > 90


def test_other_weights_in_the_same_file_are_another_adaptation(toy_folder, tmp_path):
    options = SMALL | {"backbones": f"digit-net@{tmp_path / 'w.pt'}", "out": tmp_path / "run"}
    torch.save(build_backbone("digit-net", 16).network.state_dict(), tmp_path / "w.pt")
    adapt(toy_folder / "red", toy_folder / "blue", **options)
    torch.save(build_backbone("digit-net", 16, seed=1).network.state_dict(), tmp_path / "w.pt")
    with pytest.raises(DazooError, match="other backbone or weights"):
        adapt(toy_folder / "red", toy_folder / "blue", **options)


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


def test_arrays_and_torch_data_sets_are_images_too(tmp_path):
    red, _, blue = toy_dataset().domains
    source, target = (np.stack([np.asarray(domain.reader(at)) for at in range(60)]) for domain in (red, blue))
    from_arrays = adapt((source, list(red.labels)), target, out=tmp_path / "arrays", **SMALL)
    labelled = torch.utils.data.TensorDataset(torch.from_numpy(source).permute(0, 3, 1, 2), torch.arange(60) // 20)
    from_torch = adapt(labelled, [blue.reader(at) for at in range(60)], out=tmp_path / "torch", **SMALL)
    assert list(from_arrays.counts.values()) == list(from_torch.counts.values())
    assert min(from_arrays.counts.values()) >= 15
    halves = [(source[start::2], list(red.labels[start::2])) for start in (0, 1)]
    config = AdaptConfig(labelled=halves, unlabelled=target, out=tmp_path / "two", **SMALL)
    assert [line.partition(" in ")[0] for line in adapt(config).inputs[:2]] == [
        f"source-{n}: 30 images" for n in (1, 2)
    ]


def test_open_set_answers_unknown_and_names_stay_text(tmp_path):
    data = write_folders(toy_dataset(2, classes=4), tmp_path / "data")
    shutil.rmtree(data / "red" / "ring")
    (data / "red" / "bars").rename(data / "red" / "=<b>bars")
    outcome = adapt(data / "red", data / "green", out=tmp_path / "run", setting="Open_Set", **SMALL)
    strangers = [row["prediction"] for row in rows(tmp_path / "run") if "/ring/" in row["path"]]
    assert strangers.count("unknown") >= max(8, outcome.counts["unknown"] - 5)
    assert 15 <= outcome.counts["=<b>bars"] <= 25
    assert "<b>bars" not in (tmp_path / "run" / "report.html").read_text()


def test_class_names_are_embedded_once_and_scored_on_the_labelled_images(toy_folder, tmp_path):
    built, asked = build_backbone("digit-net", 16), []
    red = toy_dataset().domains[0]
    images = torch.stack([torch.tensor(np.asarray(red.reader(at))) for at in range(60)]).permute(0, 3, 1, 2) / 255
    means = dict(zip(red.labels[::20], built.split("head")[0](images).unflatten(0, (3, 20)).mean(1), strict=True))

    def embed_text(sentences):
        asked.extend(sentences)
        return torch.stack([means[sentence.split()[-1].strip(".")] for sentence in sentences])

    backbone = ImageTextBackbone("reader", built.network, 16, built.mean, built.std, embed_text=embed_text)
    for name in ("green", "blue"):
        outcome = adapt(toy_folder / "red", toy_folder / name, out=tmp_path / name, backbones=backbone)
        assert outcome.names_accuracy > 80
    assert len(asked) == len(set(asked)) == 6


@pytest.mark.parametrize(("frozen", "tuned"), [(10.0, True), (99.0, False)])
def test_a_budget_tunes_the_last_block_only_if_frozen_features_are_weak(
    toy_folder, tmp_path, monkeypatch, frozen, tuned
):
    monkeypatch.setattr("dazoo_plugin_frozen.source.Source.held_out_accuracy", frozen / 100)
    monkeypatch.setattr(tuning, "_LEAST_STEPS", 30)
    monkeypatch.setattr(tuning, "_MOST_STEPS", 30)
    outcome = adapt(toy_folder / "red", toy_folder / "blue", out=tmp_path, budget="1h", **SMALL)
    assert dazoo_core.read_result(tmp_path).cell.tune == ("1" if tuned else "head")
    assert ("so it is tuned" in outcome.tuning) == tuned
    again = dazoo_core.predict(tmp_path, toy_folder / "blue")
    assert [row["prediction"] for row in rows(tmp_path)] == [row.prediction for row in again]


def test_other_methods_give_second_opinions(toy_folder, tmp_path):
    outcome = adapt(toy_folder / "red", toy_folder / "blue", out=tmp_path, methods="Graph-Self-Training", **SMALL)
    assert outcome.second_opinions["graph-self-training"] > 90


@pytest.mark.parametrize(
    ("labelled", "unlabelled", "options", "message"),
    [
        ("red", "absent", [], "There is no folder"),
        ("red/bars", "blue", [], "without a class"),
        (".", "blue", [], "domain"),
        (None, "blue", [], "Give two folders"),
        ("red", "blue", ["--budget", "30"], "with its unit"),
        ("red", "blue", ["--methods", "centering"], "Did you mean 'centring'"),
        ("red", "blue", ["--backbones", "no-such-net"], "Unknown backbone"),
        ("red", "blue", ["--labels", "absent.csv"], "There is no file"),
        (None, "blue", ["--start", "absent"], "There is no model"),
        (None, "blue", ["--start", "absent", "--size", 32], "Drop --size"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(
    cli, toy_folder, tmp_path, labelled, unlabelled, options, message
):
    folders = [toy_folder / name for name in (labelled, unlabelled) if name]
    status, printed = cli("adapt", *folders, "--out", tmp_path, *options)
    assert status == 1
    assert message in printed
    assert not list(tmp_path.iterdir())


def test_an_adaptation_of_format_1_predicts_as_it_did_and_can_be_adapted_further(toy_folder, tmp_path):
    old = shutil.copytree(Path(__file__).parent / "adapted-by-0.1.0", tmp_path / "old")
    answers = json.loads((old / "answers.json").read_text())
    for row, (name, confidence) in zip(
        dazoo_core.predict(old, [toy_folder / path for path in answers]), answers.values(), strict=True
    ):
        assert (row.prediction, row.confidence) == (name, pytest.approx(confidence, abs=1e-3))
    with pytest.raises(DazooError, match="still predicts"):
        adapt(toy_folder / "red", toy_folder / "blue", out=old, **SMALL)
    adapt(toy_folder / "green", start=old, out=tmp_path / "new")
    assert dazoo_core.evaluate(tmp_path / "new", toy_folder / "green")["green"]["accuracy"] > 90


@pytest.mark.parametrize("run", [{"tune": "head"}, {"tune": "all"}, {"tune": 1, "options": {"neck": 0}}], ids=str)
def test_a_saved_run_is_adapted_with_or_without_its_source(quick, toy_folder, tmp_path, run):
    dazoo_core.train(**quick | run | {"steps": 60})
    before = dazoo_core.evaluate(quick["out"], toy_folder / "blue")["blue"]["accuracy"]
    for name, labelled in {"alone": None, "with-source": toy_folder / "red"}.items():
        adapt(labelled, toy_folder / "blue", start=quick["out"], out=tmp_path / name)
        assert dazoo_core.evaluate(tmp_path / name, toy_folder / "blue")["blue"]["accuracy"] >= max(before - 5, 90)
        again = dazoo_core.predict(tmp_path / name, toy_folder / "blue")
        assert [row["prediction"] for row in rows(tmp_path / name)] == [row.prediction for row in again]
    with pytest.raises(DazooError, match="run to start from"):
        adapt(toy_folder / "blue", start=tmp_path / "alone", out=tmp_path / "alone")


def test_joined_backbones_count_alike():
    joined = build_backbone("joined:digit-net+test_vit", 32, "random")
    widths = [part["width"] for part in joined.architecture["parts"]]
    first, second = joined.network(torch.rand(2, 3, 32, 32)).split(widths, dim=1)
    torch.testing.assert_close(first.norm(dim=1), second.norm(dim=1))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 99), st.integers(0, 99), st.sampled_from(["{}h{}m", " {} H {} MIN ", "{} hours {} minutes"]))
def test_a_budget_is_read_as_people_type_it(hours, minutes, form):
    assert seconds(form.format(hours, minutes)) == 3600 * hours + 60 * minutes


@pytest.mark.parametrize("text", ["", "30", "1h30", "-5m", "5ms", "1,5h", "soon"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(ValueError, match="with its unit"):
        seconds(text)


def test_without_a_source_batch_norm_gets_the_targets_statistics(quick, tmp_path):
    dazoo_core.train(**quick | {"steps": 60, "options": {"neck": 0}})
    blue = toy_dataset(images=30).domains[2]
    faint = replace(blue, reader=lambda at: blue.reader(at).point(lambda value: 200 + value // 12))
    outcome = adapt(faint, start=quick["out"], out=tmp_path / "new")
    before, after = (dazoo_core.evaluate(run, faint)["blue"]["accuracy"] for run in (quick["out"], tmp_path / "new"))
    assert "batch norm" in outcome.tuning
    assert before < 70 < 95 < after
