import csv
import dataclasses
import random

import pytest
import torch
from dazoo_plugin_clustering.acids import ACIDS
from PIL import Image

import dazoo_core
from dazoo_core import DazooError, NotApplicableError
from dazoo_core.testing import toy_dataset

METHODS = ("acids", "iic", "deepcluster", "k-means")


def train(data, out, method="acids", **options):
    small = {"source": "red,green", "target": "blue", "backbone": "digit-net", "size": 16, "steps": 6, "batch": 12}
    return dazoo_core.train(data=data, out=out, method=method, **{"setting": "clustering", **small, **options})


def rows(run):
    with (run / "predictions.csv").open() as file:
        return list(csv.DictReader(file))


def relabelled(change):
    dataset = toy_dataset()
    domains = [dataclasses.replace(domain, labels=change(list(domain.labels))) for domain in dataset.domains]
    return dataclasses.replace(dataset, domains=domains)


@pytest.mark.parametrize("tune", ["all", "head"])
@pytest.mark.parametrize("method", METHODS)
def test_no_label_of_any_domain_reaches_the_model_or_the_predictions(tmp_path, method, tune):
    changes = {
        "true": lambda labels: labels,
        "shuffled": lambda labels: random.Random(0).sample(labels, len(labels)),
        "absent": lambda labels: None,
    }
    scores = {
        name: train(relabelled(change), tmp_path / name, method, tune=tune, clusters=3).scores
        for name, change in changes.items()
    }
    assert scores["true"]["blue"].keys() == {"cluster-accuracy", "nmi", "ari"}
    assert scores["shuffled"] != scores["true"]
    assert scores["absent"] == {}
    assert {row["prediction"] for row in rows(tmp_path / "true")} <= {"cluster-0", "cluster-1", "cluster-2"}
    weights = dazoo_core.load(tmp_path / "true").state_dict()
    for name in ("shuffled", "absent"):
        assert rows(tmp_path / name) == rows(tmp_path / "true")
        torch.testing.assert_close(dazoo_core.load(tmp_path / name).state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_gives_one_image_the_cluster_that_the_run_did(toy_folder, tmp_path, method):
    train(toy_folder, tmp_path, method, clusters=4)
    model = dazoo_core.load(tmp_path)
    for row in rows(tmp_path)[::15]:
        (alone,) = dazoo_core.predict(model, row["path"])
        assert alone.prediction == row["prediction"]
        assert alone.confidence == pytest.approx(float(row["confidence"]), abs=1e-3)


@pytest.mark.parametrize("domain_norm", [True, False])
def test_each_source_is_normalised_by_its_own_statistics(toy_folder, tmp_path, domain_norm):
    train(toy_folder, tmp_path, options={"domain_norm": domain_norm})
    method = dazoo_core.load(tmp_path).method.train()
    first, second = torch.rand(2, 4, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    beside_light, beside_dark = (method.embed_sources(torch.cat([first, other]))[:4] for other in (second, second / 9))
    assert torch.equal(beside_light, beside_dark) == domain_norm


def test_predictions_use_the_statistics_of_the_target_alone(toy_folder, tmp_path):
    train(toy_folder, tmp_path, tune="head", batch=60)
    model = dazoo_core.load(tmp_path)
    pixels = [Image.open(row["path"]).tobytes() for row in rows(tmp_path)]
    images = torch.tensor([list(image) for image in pixels]).view(-1, 16, 16, 3).permute(0, 3, 1, 2) / 255
    torch.testing.assert_close(model.method.neck[0].running_mean, model.trunk(images).mean(0))


def test_frozen_batch_norm_stays_frozen(toy_folder, tmp_path):
    train(toy_folder, tmp_path, freeze_bn=True)
    assert not any(layer.running_mean.any() for layer in dazoo_core.load(tmp_path).method.backbone.batch_norms())


def test_the_paper_alternates_heads_by_passes_and_ends_each_stage_on_the_main_one(toy_folder, tmp_path):
    trained = []

    class Watched(ACIDS):
        def step(self, batch, ctx):
            for losses in super().step(batch, ctx):
                trained.append("".join(name[0] for name in losses))
                yield losses

    train(toy_folder, tmp_path, Watched, steps=10, batch=60, options=ACIDS.variants["paper"] | {"target_share": 0.3})
    assert trained == ["od", "cd", "cd", "od", "od", "cd", "cd", "c", "o", "c"]


def test_a_saved_run_adapts_to_another_target_without_sources(toy_folder, tmp_path):
    train(toy_folder, tmp_path / "first")
    start = {"start": tmp_path / "first", "method": "acids", "setting": "clustering", "steps": 2, "batch": 12}
    result = dazoo_core.train(data=toy_folder, target="red", out=tmp_path / "second", **start)
    assert result.counts["source"] == 0
    before, after = (dazoo_core.load(tmp_path / name).method.head.weight for name in ("first", "second"))
    assert 0 < (after - before).abs().max() < 0.003


@pytest.mark.parametrize("method", METHODS[1:])
def test_methods_that_read_no_source_need_none(toy_folder, tmp_path, method):
    train(toy_folder, tmp_path / "with", method)
    train(toy_folder, tmp_path / "without", method, source=())
    assert rows(tmp_path / "with") == rows(tmp_path / "without")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"source": "red"}, NotApplicableError, "acids needs at least 2 source domains"),
        ({"setting": "closed-set"}, NotApplicableError, "acids does not support the closed-set setting"),
        ({"clusters": 61}, DazooError, "60 images cannot fill 61 clusters"),
        ({"tune": "head", "options": {"sobel": True}}, NotApplicableError, "sobel works on pixels"),
    ],
)
def test_bad_requests_are_refused_by_name(toy_folder, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        train(toy_folder, tmp_path, **options)
    assert not (tmp_path / "model.safetensors").exists()
