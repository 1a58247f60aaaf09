import csv
import shutil
from pathlib import Path

import pytest
import torch
from dazoo_plugin_adapt import AdaptConfig, adapt, rounds
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.labels import read_labels
from dazoo_plugin_adapt.page import class_keys
from dazoo_plugin_adapt.picks import to_label
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import DazooError, load
from dazoo_core.run import Workspace


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def fill(request, file, answer=lambda row: Path(row["path"]).parent.name):
    rows = [row | {"label": answer(row)} for row in read(request)]
    with file.open("w", newline="", encoding="utf-8") as text:
        writer = csv.DictWriter(text, ["path", "label", "purpose"])
        writer.writeheader()
        writer.writerows(rows)
    return file


@pytest.fixture
def run(toy_folder, tmp_path):
    options = {"backbones": "digit-net", "size": 16, "out": tmp_path / "run"}
    return lambda **more: adapt(toy_folder / "red", toy_folder / "blue", **options | more)


@pytest.fixture(scope="module")
def inputs(toy_folder):
    return Inputs(AdaptConfig(labelled=toy_folder / "red", unlabelled=toy_folder / "blue", out="unused"), Workspace())


def test_rounds_add_up_and_the_earlier_ones_are_kept(run, tmp_path):
    first, request = run(), tmp_path / "run" / "to-label.csv"
    assert sorted(row["purpose"] + row["label"] for row in read(request)) == ["check"] * 30 + ["learn"] * 30
    assert first.estimate.labels == 0
    with pytest.raises(DazooError, match="no label yet"):
        run(labels=request)

    second = run(labels=fill(request, request, lambda row: "checks" if "/checks/" in row["path"] else ""))
    assert (second.round, second.estimate.labels + second.learn_labels) == (2, 20)
    assert len(read(request)) == 40
    assert run(labels=request) == run() == second

    third = run(labels=fill(request, tmp_path / "more.csv"))
    assert (third.round, third.estimate.labels + third.learn_labels) == (3, 60)
    assert "nothing left to ask" in third.next_step
    assert [load(tmp_path / "run" / "rounds" / name).classes for name in "12"] == [list(first.counts)] * 2
    assert sum(bool(row["label"]) for row in read(tmp_path / "run" / "rounds" / "1" / "to-label.csv")) == 20


def test_check_labels_only_measure_and_the_others_teach(run, tmp_path):
    run()
    before, request = read(tmp_path / "run" / "predictions.csv"), tmp_path / "run" / "rounds" / "1" / "to-label.csv"
    wrong = {"bars": "checks", "checks": "columns", "columns": "bars"}

    def misleading(purpose):
        return lambda row: wrong[Path(row["path"]).parent.name] * (row["purpose"] == purpose)

    checked = run(labels=fill(tmp_path / "run" / "to-label.csv", tmp_path / "check.csv", misleading("check")))
    assert read(tmp_path / "run" / "predictions.csv") == before
    assert (checked.estimate.labels, checked.learn_labels) == (30, 0)
    assert checked.estimate.high < 25
    assert "check images" in checked.warnings[0]

    taught = run(labels=fill(request, tmp_path / "learn.csv", misleading("learn")))
    assert taught.estimate.low > 60


@pytest.mark.parametrize(
    "text",
    [
        "path,label,purpose\nbars/1.png,bars,check\nchecks/2.png,checks,learn\nbars/3.png,,learn\n",
        "My labels\n\nLabel;Path;Purpose\nBARS;bars\\1.png;Check\n\n Checks ;./checks/2.png;\nnot sure;bars/3.png;\n",
        "\ufefffile\tclass\tpurpose\n{0}/bars/1.png\tbars\tcheck\n{0}/checks/2.png\tchecks\n{0}/checks/2.png\tchecks\n",
    ],
)
def test_labels_are_read_as_people_save_them(inputs, toy_folder, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text.format(toy_folder / "blue"), encoding="utf-8")
    labels = read_labels(tmp_path / "labels.csv", inputs, {})
    found = {inputs.short_paths[image]: tuple(label) for image, label in labels.items()}
    assert found == {"bars/1.png": (0, "check"), "checks/2.png": (1, "learn")}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bars/2.png,stripes,", "unknown class 'stripes'"),
        ("bars/2.png,unknown,", "unknown class 'unknown'"),
        ("2.png,bars,", "'2.png', which is not among"),
        ("bars/2.png,bars,test", "purpose 'test'"),
        ("bars/1.png,checks,", "second label"),
    ],
)
def test_a_bad_row_is_named_with_its_line(inputs, tmp_path, row, message):
    (tmp_path / "labels.csv").write_text(f"path,label,purpose\nbars/1.png,bars,\n\n{row}\n")
    with pytest.raises(DazooError, match=f"Line 4 of .*{message}"):
        read_labels(tmp_path / "labels.csv", inputs, {})


def test_labels_survive_a_move_of_the_images_and_a_kill_between_rounds(toy_folder, tmp_path, monkeypatch):
    data, options = (
        shutil.copytree(toy_folder, tmp_path / "data"),
        {"backbones": "digit-net", "size": 16, "out": tmp_path / "run"},
    )
    adapt(data / "red", data / "blue", **options)
    labels, finish = fill(tmp_path / "run" / "to-label.csv", tmp_path / "labels.csv"), rounds.finish_round
    monkeypatch.setattr(rounds, "finish_round", lambda out: None)
    second = adapt(data / "red", data / "blue", labels=labels, **options)
    monkeypatch.setattr(rounds, "finish_round", finish)
    data = data.rename(tmp_path / "moved")
    assert adapt(data / "red", data / "blue", **options) == second
    assert (tmp_path / "run" / "rounds" / "1" / "model.safetensors").exists()


def test_the_images_to_learn_from_cover_every_cluster_and_prefer_doubt():
    random, clusters = torch.Generator().manual_seed(0), torch.arange(600) % 12
    features = torch.eye(12)[clusters] + 0.05 * torch.randn(600, 12, generator=random)
    probabilities = torch.where(clusters[:, None] < 6, torch.tensor([0.5, 0.5]), torch.tensor([0.99, 0.01]))
    purposes = to_label(features, probabilities, 2, labelled=range(100), seed=0)
    picked = clusters[[image for image, purpose in purposes.items() if purpose == "learn"]]
    assert (len(purposes), min(purposes) >= 100) == (60, True)
    assert set(range(6)) <= set(picked.tolist())
    assert (picked < 6).sum() > 20


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("aA1b-", min_size=1, max_size=3), min_size=2, max_size=80, unique=True))
def test_each_class_has_keys_that_start_no_others(classes):
    keys = class_keys(classes)
    assert len(set(keys)) == len(classes)
    assert len(set(map(len, keys))) == 1
