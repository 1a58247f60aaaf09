"""One path serves runs, `predict` and `eval`: it is checked, cached and never stale."""

import csv
import threading

import numpy as np
import pytest
import torch
from dazoo_plugin_predict.features import backbone_features
from PIL import Image
from torch import nn

from dazoo_core import Backbone, Dataset, DazooError, Domain, evaluate, load, predict, read_domain, train
from dazoo_core.data import Preprocessing
from dazoo_core.data import samples as decoding
from dazoo_core.data.augment import _sampled
from dazoo_core.training.devices import choose_device, tuned_for


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def stored_answers(run):
    with (run / "predictions.csv").open(newline="") as file:
        return [(row["prediction"], pytest.approx(float(row["confidence"]), abs=1e-5)) for row in csv.DictReader(file)]


def answers(run, images):
    return [(row.prediction, row.confidence) for row in sorted(predict(run, images))]


@pytest.mark.parametrize("tune", ["head", 1])
def test_cached_images_are_neither_decoded_nor_passed_through_the_trunk(quick, monkeypatch, tune):
    result = train(**quick, tune=tune)
    monkeypatch.setattr(decoding, "read_image", None)
    assert answers(quick["out"], quick["data"] / "green") == stored_answers(quick["out"])
    assert evaluate(quick["out"], quick["data"] / "green") == result.scores


@pytest.mark.parametrize("options", [{"tune": "all", "augment": "crop"}, {"tune": 1, "fit": "pad"}])
def test_a_model_that_is_not_square_repeats_its_answers_without_the_cache(quick, tmp_path, monkeypatch, options):
    train(**quick | options | {"size": "32x16"})
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "other"))
    assert load(quick["out"]).size == (32, 16)
    assert answers(quick["out"], quick["data"] / "green") == stored_answers(quick["out"])


@pytest.mark.parametrize("size", ["32x", "4x32", "1x2x3", "big", 32.5])
def test_a_size_that_is_none_is_refused(quick, size):
    with pytest.raises((DazooError, ValueError), match="HEIGHTxWIDTH"):
        train(**quick | {"size": size})


def test_padding_keeps_proportions_and_cropping_fills_the_frame():
    wide = Image.new("RGB", (80, 20), "white")
    padded, cropped = (Preprocessing((16, 8), (16, 8), fit).fitted(wide)[..., 0] for fit in ("pad", "crop"))
    assert padded.shape == cropped.shape == (16, 8) and cropped.all()
    assert np.flatnonzero(padded.all(axis=1)).tolist() == [7, 8] and np.count_nonzero(padded) == 16


def test_of_a_very_long_strip_only_the_middle_is_enlarged():
    strip = Image.new("RGB", (2_000_001, 1))
    strip.paste("white", (999_990, 0, 1_000_011, 1))
    assert Preprocessing(224, 224, "crop").fitted(strip).min() == 255


class Pooled(nn.Module):
    def __init__(self, pool):
        super().__init__()
        torch.manual_seed(0)
        self.convolution, self.pool = nn.Conv2d(3, 8, 3), pool

    def forward(self, images):
        return self.pool(self.convolution(images), dim=(2, 3))


def test_another_pooling_of_the_same_weights_gives_new_features(toy_folder):
    domain = read_domain(toy_folder / "red")
    mean, largest = (backbone_features(Backbone("net", Pooled(pool), 16), domain) for pool in (torch.mean, torch.amax))
    assert (largest > mean).all()


class Pair(nn.Module):
    def __init__(self, *backbones):
        super().__init__()
        self.parts = nn.ModuleList(backbone.split("all")[1].layers for backbone in backbones)

    def forward(self, images):
        return self.join([part(images) for part in self.parts])

    def join(self, features):
        return torch.cat(features, dim=1)


def test_joined_backbones_reuse_the_features_of_each(toy_folder, monkeypatch):
    domain, parts = read_domain(toy_folder / "red"), [Backbone("net", Pooled(p), 16) for p in (torch.mean, torch.amax)]
    apart = [backbone_features(part, domain) for part in parts]
    monkeypatch.setattr(decoding, "read_image", None)
    joined = backbone_features(Backbone("pair", Pair(*parts), 16, (0, 0, 0), (1, 1, 1)), domain)
    assert np.array_equal(joined, np.hstack(apart))


def test_zeroed_blocks_of_a_shard_are_noticed(toy_folder, cache):
    before = backbone_features("digit-net", read_domain(toy_folder / "red"), 32)
    (shard,) = cache.glob("trunk-*/*.safetensors")
    with shard.open("r+b") as file:
        file.seek(4096)
        file.write(bytes(8192))
    assert np.array_equal(backbone_features("digit-net", read_domain(toy_folder / "red"), 32), before)


def test_a_reader_is_called_by_one_thread(quick):
    train(**quick)
    threads = set()

    def reader(at):
        threads.add(threading.get_ident())
        return Image.new("RGB", (16, 16), (at % 256, at // 256, 0))

    rows = predict(quick["out"], Dataset("handle", [Domain("all", list(map(str, range(1100))), reader=reader)]))
    assert [row.path for row in rows] == list(map(str, range(1100))) and threads == {threading.get_ident()}


def test_fp32_on_cuda_forbids_tf32_and_gives_the_setting_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", lambda _: torch.no_grad())
    with tuned_for(torch.device("cuda")):
        assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32
    assert torch.backends.cudnn.allow_tf32


def test_auto_takes_apples_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: torch.ones(1))
    assert choose_device("auto").type == "mps"


def test_apples_gpu_gets_the_same_pixels_without_border_padding(monkeypatch):
    class OnApple(torch.Tensor):
        device = torch.device("mps")

    images, grid = torch.rand(2, 3, 8, 6), 3 * torch.rand(2, 5, 5, 2) - 1.5
    expected, sample = _sampled(images, grid), nn.functional.grid_sample
    monkeypatch.setattr(
        nn.functional, "grid_sample", lambda _, at, align_corners: sample(images, at, align_corners=False)
    )
    torch.testing.assert_close(_sampled(images.as_subclass(OnApple), grid), expected)
