import csv
import dataclasses
import json
from collections import Counter

import numpy as np
import pytest
import torch
from dazoo_plugin_analysis.embedding import embed
from dazoo_plugin_analysis.ranking import rank
from dazoo_plugin_analysis.sampling import part
from dazoo_plugin_predict.outputs import run_features
from torch import nn

import dazoo_core
import dazoo_core.run
from dazoo_core import Backbone, DazooError
from dazoo_core.testing import toy_dataset

PIXELS = Backbone("pixels", nn.Sequential(nn.AvgPool2d(2), nn.Flatten()), 16)
COLOUR = Backbone("colour", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()), 16)


def changed(dataset, name, **changes):
    domains = [dataclasses.replace(d, **changes) if d.name == name else d for d in dataset.domains]
    return dataclasses.replace(dataset, domains=domains)


def test_the_backbone_that_sees_the_classes_comes_first():
    ranking = rank(data=toy_dataset(), source="red,blue", backbones=[COLOUR, PIXELS], device="cpu")
    assert [(own.name, own.width, own.images, own.oracle) for own in ranking] == [
        ("pixels", 192, 120, {}),
        ("colour", 3, 120, {}),
    ]


def test_other_labels_and_the_sources_test_split_do_not_reach_the_score():
    data = changed(toy_dataset(), "red", splits=["train", "test"] * 30)
    labels = data.domain("red").labels
    spoilt = changed(data, "red", labels=["bars" if at % 2 else label for at, label in enumerate(labels)])
    spoilt = changed(spoilt, "green", labels=["bars", "checks"] * 30)
    one, other = (rank(data=own, source="red", backbones=[PIXELS], oracle="all")[0] for own in (data, spoilt))
    assert (one.logme, one.images) == (other.logme, 30)
    assert list(one.oracle) == ["green", "blue"]
    assert one.oracle["green"] > other.oracle["green"]


def test_rank_on_the_command_line(cli, toy_folder):
    command = "rank", toy_folder, "--source", "red", "--backbones", "digit-net,test_vit@random", "--size", 32
    status, printed = cli(*command, "--json")
    ranking = json.JSONDecoder().raw_decode(printed)[0]
    assert status == 0
    assert {own["name"] for own in ranking} == {"digit-net", "test_vit.r160_in1k@random"}
    assert ranking[0]["logme"] > ranking[1]["logme"]
    assert all(own["parameters"] > 0 and own["images_per_second"] > 0 for own in ranking)
    assert "ORACLE" in cli(*command, "--oracle", "green")[1]
    assert "ORACLE" not in cli(*command)[1]


@pytest.mark.parametrize(
    ("labels", "backbones", "message"),
    [
        (None, "digit-net", "'red' has none"),
        (["bars"] * 60, "digit-net", "two or more classes"),
        (["bars", "checks"] * 30, "digit-net,resnet5O", "Did you mean 'resnet50'"),
    ],
)
def test_rank_refuses(labels, backbones, message):
    with pytest.raises(DazooError, match=message):
        rank(data=changed(toy_dataset(), "red", labels=labels), source="red", backbones=backbones)


def test_a_sample_keeps_each_class_and_its_images():
    domain = toy_dataset().domains[0]
    sample = part(domain, range(60), 12)
    assert Counter(sample.labels) == {"bars": 4, "checks": 4, "columns": 4}
    assert all(sample.reader(at) == domain.reader(domain.paths.index(p)) for at, p in enumerate(sample.paths))


def test_embed_keeps_classes_together_and_names_as_text(tmp_path):
    data = changed(toy_dataset(2), "green", labels=None)
    data = changed(data, "red", labels=[f"_${label}<&%^$" for label in data.domain("red").labels])
    embedding = embed(data=data, backbone=Backbone("flat", nn.Flatten(), 16), out=tmp_path / "plot.svg")
    assert "_$bars<&%^$" in embedding.picture.read_text().replace("&lt;", "<").replace("&amp;", "&")
    assert embedding.distances == [{"domains": ["red", "green"], "proxy_a_distance": 2}]
    rows = [row for row in csv.DictReader(embedding.points.read_text().splitlines()) if row["domain"] == "red"]
    places = torch.tensor([[float(row["x"]), float(row["y"])] for row in rows])
    nearest = torch.cdist(places, places).fill_diagonal_(torch.inf).argmin(dim=1)
    assert np.mean([row["class"] == rows[at]["class"] for row, at in zip(rows, nearest, strict=True)]) > 0.9


@pytest.mark.parametrize("tune", ["all", "head", 1])
def test_a_runs_features_give_its_predictions(quick, tune):
    dazoo_core.train(**quick, tune=tune, augment="crop")
    domain, model = dazoo_core.load_dataset(quick["data"]).domain("green"), dazoo_core.load(quick["out"])
    logits = model.method.classify(torch.from_numpy(run_features(quick["out"], domain)))
    rows = csv.DictReader((quick["out"] / "predictions.csv").read_text().splitlines())
    confidences = {row["path"]: float(row["confidence"]) for row in rows}
    assert logits.softmax(1).amax(1).tolist() == pytest.approx([confidences[p] for p in domain.paths], abs=1e-4)


def test_embed_a_run(cli, quick):
    dazoo_core.train(**quick)
    status, printed = cli("embed", quick["out"], "--images", 10)
    assert (status, "green" in printed, "blue" in printed) == (0, True, False)
    assert (quick["out"] / "embedding.png").read_bytes().startswith(b"\x89PNG")


def test_embed_refuses_before_it_overwrites_a_table(cli, toy_folder, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    status, printed = cli("embed", toy_folder, "--backbone", "digit-net", "--out", tmp_path / "labels.png")
    assert (status, "Refusing to overwrite" in printed, (tmp_path / "labels.csv").read_text()) == (1, True, "mine")
    assert "--backbone NAME" in cli("embed", toy_folder)[1]


def test_rank_and_embed_take_arrays_and_keep_classes_that_differ_by_case(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (8, 16, 16, 3), np.uint8)
    pair = images, ["A", "a"] * 4
    assert rank(source=pair, backbones="digit-net", size=16)[0].images == 8
    points = embed(domains=[pair, images[:4]], backbone="digit-net", size=16, out=tmp_path / "map.png").points
    assert [line.split(",")[2] for line in points.read_text().splitlines()[1:]] == [*pair[1], *[""] * 4]
