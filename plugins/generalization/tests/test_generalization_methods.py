import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_generalization.mixstyle import channel_axis, mix_styles
from dazoo_plugin_generalization.risks import invariance_penalty, source_risks
from dazoo_plugin_generalization.swad import SWAD, flat_window
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from dazoo_core import NotApplicableError, load, train
from dazoo_core.testing import assert_matches_reference, reference_case, toy_dataset

TOY = {"data": toy_dataset(), "source": "red,green", "target": "blue", "setting": "generalization", "batch": 12}
TOY |= {"backbone": "digit-net", "size": 16, "device": "cpu", "select": "last"}


def test_invariance_penalty_matches_the_reference():
    assert_matches_reference(reference_case(__file__, "irm_penalty"), lambda z, y: invariance_penalty(z[None], y[None]))


def test_risks_are_each_sources_cross_entropy():
    logits, labels = torch.randn(3, 4, 5, generator=torch.Generator().manual_seed(0)), torch.arange(12).view(3, 4) % 5
    expected = torch.stack([F.cross_entropy(*source) for source in zip(logits, labels, strict=True)])
    torch.testing.assert_close(source_risks(logits, labels), expected)


def test_groupdro_with_a_rate_weights_the_sources_unequally(tmp_path):
    train(**TOY, method="groupdro", steps=5, options={"rate": 1}, out=tmp_path)
    weights = load(tmp_path).method.log_weights.exp()
    assert weights.sum().item() == pytest.approx(1)
    assert abs(weights[0] - 0.5) > 1e-3


@pytest.mark.parametrize(
    ("losses", "window"),
    [
        ([5, 4, 3, 2, 1], range(4, 5)),
        ([5, 1, 1.2, 1.1, 1.3, 1.0], range(1, 6)),
        ([5, 1, 1, 1, 2, 1, 2, 2, 2, 1], range(1, 6)),
        ([2, 3, 1, 1, 1, 1, 9], range(2, 6)),
    ],
)
def test_the_window_opens_at_a_low_and_closes_before_a_run_of_high_losses(losses, window):
    assert flat_window(losses, opening=3, closing=3, tolerance=1.3) == window


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.floats(0, 3), min_size=1, max_size=25), st.integers(1, 4), st.integers(1, 6))
def test_a_checks_place_is_settled_when_it_leaves_the_ring(losses, opening, closing):
    final, ring = flat_window(losses, opening, closing, 1.3), max(opening, closing)
    assert len(final) > 0
    for check in range(len(losses) - ring + 1):
        assert (check in flat_window(losses[: check + ring], opening, closing, 1.3)) == (check in final)


def test_swad_returns_the_mean_of_every_step_in_its_window(tmp_path):
    seen = []

    class Watched(SWAD):
        def step(self, batch, ctx):
            yield from super().step(batch, ctx)
            seen.append(self.head.weight.detach().clone())

    train(**TOY, method=Watched, steps=40, options={"checks": 20, "lr": 0.03, "tolerance": 3}, out=tmp_path)
    method = load(tmp_path, method=Watched).method
    window = flat_window(method.losses.tolist(), 3, 6, 3)
    assert 1 < len(window) < len(method.losses) == 20
    torch.testing.assert_close(method.head.weight, torch.stack(seen[2 * window.start : 2 * window.stop]).mean(0))
    assert method.recent.numel() == 0


def test_mixing_gives_each_image_its_share_of_a_partners_style():
    maps = torch.randn(3, 2, 5, 5, generator=torch.Generator().manual_seed(0)) * torch.arange(1.0, 4).view(3, 1, 1, 1)
    partners, kept = torch.tensor([1, 2, 0]), torch.tensor([[0.0], [0.25], [1.0]])
    before, after = (torch.std_mean(each, (2, 3), correction=0) for each in (maps, mix_styles(maps, partners, kept)))
    torch.testing.assert_close(after, tuple(kept * style + (1 - kept) * style[partners] for style in before))


@pytest.mark.parametrize(
    ("shape", "stage", "axis"),
    [
        ((2, 64, 8, 8), nn.Identity(), 1),
        ((2, 8, 8, 96), nn.Identity(), -1),
        ((2, 50, 96), nn.Identity(), -1),
        ((2, 64, 64, 64), nn.Conv2d(1, 1, 1), 1),
        ((2, 96, 96, 96), nn.Linear(1, 1), -1),
    ],
)
def test_channels_are_found_in_maps_and_tokens(shape, stage, axis):
    assert channel_axis(torch.empty(shape, device="meta"), stage, 224) == axis


@pytest.mark.parametrize(("shape", "axis"), [((2, 64, 64, 32), 1), ((2, 512, 8, 4), 1), ((2, 64, 32, 96), -1)])
def test_channels_are_found_in_the_maps_of_tall_images(shape, axis):
    assert channel_axis(torch.empty(shape, device="meta"), nn.Identity(), (256, 128)) == axis


def test_mixstyle_differs_from_source_only_or_is_not_applicable(tmp_path):
    for method in ("mixstyle", "source-only"):
        train(**TOY, method=method, tune=1, steps=8, out=tmp_path / method)
    assert not torch.equal(*(load(tmp_path / method).method.head.weight for method in ("mixstyle", "source-only")))
    with pytest.raises(NotApplicableError, match="inside the backbone"):
        train(**TOY, method="mixstyle", tune="head", out=tmp_path / "frozen")
