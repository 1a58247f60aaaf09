import shutil

import pytest
import torch
from dazoo_plugin_sourcefree.shot import centroid_labels
from dazoo_plugin_sourcefree.statistics import merge_statistics
from dazoo_plugin_sourcefree.tent import scales_and_shifts
from PIL import Image
from torch import nn

from dazoo_core import NotApplicableError, information, load, train
from dazoo_core.testing import assert_matches_reference, reference_case, toy_dataset, write_folders

TOY = {"target": "blue", "batch": 12, "device": "cpu", "precision": "fp32", "select": "last", "augment": "flip"}
TRAINING = {"source": "red", "backbone": "digit-net", "size": 16, "steps": 20}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A source-only run, and its data with the source deleted."""
    folder = tmp_path_factory.mktemp("saved")
    data = write_folders(toy_dataset(), folder / "toy")
    train(**TOY, **TRAINING, data=data, out=folder / "run")
    shutil.rmtree(data / "red")
    return {"data": data, "start": folder / "run"}


def changed(before, after):
    before, after = (load(run).method.state_dict() for run in (before, after))
    return {key for key in before if not torch.equal(before[key], after[key])}


def test_shot_loss_matches_the_reference():
    assert_matches_reference(reference_case(__file__, "information_maximisation"), lambda z: -information(z.softmax(1)))


def test_centroids_correct_a_prediction_that_its_features_contradict():
    features = torch.tensor([[5.0, 0], [4, 1], [5, 1], [0, 5], [1, 4]])
    logits = 5 * torch.eye(2)[[0, 0, 1, 1, 1]]
    assert centroid_labels(features, logits).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(("rare", "last"), [(None, 1), (1, 1), (2, 2), (10, 1)])
def test_a_class_that_is_seldom_predicted_loses_its_centre_unless_all_would(rare, last):
    features = torch.tensor([[5.0, 0]] * 3 + [[0, 5]] * 3 + [[-4, 4]] * 2)
    logits = 9 * torch.eye(3)[[0, 0, 0, 2, 2, 2, 1, 1]]
    assert centroid_labels(features, logits, rare).tolist() == [0, 0, 0, 2, 2, 2, last, last]


def test_merged_statistics_are_those_of_all_batches():
    maps = torch.randn(3, 4, 2, 9, generator=torch.Generator().manual_seed(0)) + torch.arange(3.0).view(3, 1, 1, 1)
    mean, variance = torch.full((2,), 7.0), torch.full((2,), 7.0)
    for number, batch in enumerate(maps, 1):
        merge_statistics(mean, variance, batch.mean(2), batch.var(2, correction=0), 1 / number)
    torch.testing.assert_close((variance, mean), torch.var_mean(maps, dim=(0, 1, 3), correction=0))


def test_shot_adapts_a_saved_run_under_its_head(saved, tmp_path):
    result = train(**TOY, **saved, method="shot", steps=50, out=tmp_path)
    assert {key.partition(".")[0] for key in changed(saved["start"], tmp_path)} == {"backbone", "neck"}
    assert result.counts["source"] == 0
    assert result.scores["blue"]["accuracy"] > 90


@pytest.mark.parametrize("freeze_bn", [False, True])
def test_adabn_takes_the_statistics_of_one_pass_and_nothing_else(saved, tmp_path, freeze_bn):
    result = train(**TOY, **saved, method="adabn", freeze_bn=freeze_bn, out=tmp_path)
    assert result.selection["step"] == 5
    assert {key.rpartition(".")[2] for key in changed(saved["start"], tmp_path)} == {"running_mean", "running_var"}
    pixels = [list(Image.open(path).tobytes()) for path in (saved["data"] / "blue").rglob("*.png")]
    normalise, network = load(tmp_path).method.backbone.layers
    convolution, norm, *_ = network[0]
    maps = convolution(normalise(torch.tensor(pixels).view(-1, 16, 16, 3).movedim(3, 1) / 255))
    torch.testing.assert_close((norm.running_var, norm.running_mean), torch.var_mean(maps, (0, 2, 3), correction=0))


def test_tent_moves_only_normalisation_layers(saved, tmp_path):
    train(**TOY, **saved, method="tent", out=tmp_path)
    method = load(tmp_path).method
    norms = set(scales_and_shifts(method))
    weights = dict(method.named_parameters())
    assert changed(saved["start"], tmp_path) & weights.keys() == {key for key in weights if weights[key] in norms}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("adabn", {"backbone": "test_vit@random", "size": 32}),
        ("adabn", {"tune": "head"}),
        ("tent", {"tune": "head"}),
        ("tent", {"backbone": nn.Sequential(nn.Conv2d(3, 4, 16), nn.Flatten())}),
    ],
)
def test_a_method_with_nothing_to_act_on_is_not_applicable(method, options, tmp_path):
    with pytest.raises(NotApplicableError, match=method):
        train(**TOY, **TRAINING | options, data=toy_dataset(), method=method, out=tmp_path)
