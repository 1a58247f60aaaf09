import numpy as np
import pytest
import torch
from dazoo_plugin_ddaig.method import DDAIG
from dazoo_plugin_ddaig.networks import Localiser, warp
from PIL import Image

import dazoo_core
from dazoo_core import Backbone
from dazoo_core.testing import toy_dataset


@pytest.fixture
def run(tmp_path):
    task = {"data": toy_dataset(images=6), "source": "red,green", "target": "blue", "setting": "generalization"}
    small = {"backbone": "digit-net", "size": 16, "steps": 2, "batch": 8, "device": "cpu", "precision": "fp32"}
    return lambda method, **more: dazoo_core.train(**task | small | more, method=method, out=tmp_path)


@pytest.mark.parametrize("stn", [False, True])
def test_each_update_moves_its_own_network_and_no_other(run, stn):
    moves = []

    class Watched(DDAIG):
        def step(self, batch, ctx):
            for update in super().step(batch, ctx):
                before = {name: weight.clone() for name, weight in self.named_parameters()}
                yield update
                moves.append({name for name, weight in self.named_parameters() if not weight.equal(before[name])})
                assert all(weight.grad is None for weight in self.parameters())

    run(Watched, options={"stn": stn, "warm_up": 0})
    parts = [{name.partition(".")[0] for name in moved} for moved in moves]
    generator = {"dotnet", "localiser"} if stn else {"dotnet"}
    assert parts == [generator, {"backbone", "neck", "head"}, {"domain_network"}] * 2


def test_the_label_network_sees_perturbed_images_only_after_the_warm_up(run):
    seen = []

    class Watched(DDAIG):
        def step(self, batch, ctx):
            for update in super().step(batch, ctx):
                seen.extend((ctx.step, name) for name in update.losses)
                yield update

    run(Watched, steps=4, options={"warm_up": 0.5})
    assert [step for step, name in seen if name == "perturbed"] == [2, 3]
    assert [step for step, name in seen if name == "lose domain"] == [0, 1, 2, 3]


@pytest.mark.parametrize("std", [1.0, 0.05])
def test_strength_is_in_pixel_units_whatever_the_normalisation(run, std):
    changes = []

    class Saturated(DDAIG):
        def step(self, batch, ctx):
            torch.nn.init.constant_(self.dotnet[-2].bias, 100)
            images = batch.source.inputs
            assert 0 <= images.min() < images.max() <= 1
            changes.append((self.perturb(images)[0] - images).detach())
            yield from super().step(batch, ctx)

    network = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 3, stride=4), torch.nn.Flatten())
    run(Saturated, backbone=Backbone("tiny", network, 16, std=(std,) * 3), steps=1, options={"strength": 0.2})
    torch.testing.assert_close(changes[0], torch.full((8, 3, 16, 16), 0.2))


def test_the_picture_shows_originals_perturbations_and_their_sum(run, tmp_path):
    run("ddaig", options={"strength": 0.25})
    with Image.open(tmp_path / "pictures" / "perturbations.png") as picture:
        tiles = np.asarray(picture).reshape(3, 18, 8, 18, 3)[:, 1:-1, :, 1:-1] / 255
    originals, perturbations, results = tiles
    assert np.abs(results - originals).max() > 0.01
    np.testing.assert_allclose(results, (originals + 0.25 * (2 * perturbations - 1)).clip(0, 1), atol=1.5 / 255)


@pytest.mark.parametrize("size", [8, 17, 32])
def test_the_transformer_starts_as_the_authors_zoom(size):
    matrices = Localiser(4, size)(torch.rand(2, 3, size, size))
    torch.testing.assert_close(matrices, torch.eye(2).tanh().expand(2, 2, 2))


def test_warping_keeps_or_mirrors_an_image_as_its_matrix_says():
    images = torch.arange(96.0).view(2, 3, 4, 4)
    warped = warp(images, torch.tensor([[[1.0, 0], [0, 1]], [[-1, 0], [0, 1]]]))
    torch.testing.assert_close(warped, torch.stack([images[0], images[1].flip(2)]))
