"""A faster route is used only where it agrees with PyTorch, and precisions stay apart."""

import pytest
import torch
from dazoo_plugin_speed import engine
from dazoo_plugin_speed.engine import FastEngine, agree
from torch import nn

from dazoo_core.nn.engine import Precision

CPU, BF16, MANY = torch.device("cpu"), Precision(training=torch.bfloat16), 10**12
NETWORK = nn.Sequential(nn.Conv2d(3, 8, 3), nn.AdaptiveMaxPool2d(1), nn.Flatten())


@pytest.fixture
def converter(monkeypatch):
    """Offers a conversion that adds as much noise as the test sets for a type, and records the types asked for."""
    noise, asked = {}, []

    def convert(network, example, dtype):
        asked.append(dtype)
        return lambda images: (found := network(images).detach()) + noise[dtype] * torch.randn_like(found)

    torch.manual_seed(0)
    monkeypatch.setattr(engine, "optional_extension", lambda _: convert)
    monkeypatch.setattr(engine, "HEAVY_NETWORK", 0)
    return noise, asked


@pytest.mark.parametrize(("bf16", "fp32", "kept"), [(1e-4, 0, 1e-4), (0.1, 1e-6, 1e-6), (float("nan"), 0.1, 0)])
def test_a_conversion_is_used_only_if_it_agrees_on_the_first_images(converter, bf16, fp32, kept):
    converter[0].update({torch.bfloat16: bf16, torch.float32: fp32})
    images = torch.rand(12, 3, 16, 16)
    found = FastEngine(NETWORK, 16, CPU, BF16).for_job(MANY)(images)
    assert float((found - NETWORK(images).detach()).std()) == pytest.approx(kept, rel=0.4, abs=2e-7)


def test_precisions_have_caches_apart(converter):
    precisions = Precision(), BF16, Precision(torch.float32, torch.bfloat16, torch.bfloat16), Precision(torch.float64)
    assert len({FastEngine(NETWORK, 16, CPU, precision).digest for precision in precisions}) == 4


@pytest.mark.parametrize(
    ("precision", "images", "expected"),
    [(Precision(), MANY, [torch.float32]), (Precision(), 1, []), (BF16, 1, [torch.bfloat16])],
)
def test_a_jobs_size_decides_on_converting_but_not_on_the_precision(converter, precision, images, expected):
    converter[0].update({torch.bfloat16: 0, torch.float32: 0})
    FastEngine(NETWORK, 16, CPU, precision).for_job(images)(torch.rand(1, 3, 16, 16))
    assert converter[1] == expected


def test_bf16_is_checked_anew_for_images_that_are_more_alike(converter):
    converter[0].update({torch.bfloat16: 1e-4, torch.float32: 0})
    fast, varied = FastEngine(NETWORK, 16, CPU, BF16), torch.rand(8, 3, 16, 16)
    alike = 0.5 + varied / 1000
    assert not torch.equal(fast.for_job(MANY)(varied), NETWORK(varied))
    assert torch.equal(fast.for_job(MANY)(alike), NETWORK(alike))


@pytest.mark.parametrize(("precision", "expected"), [(BF16, torch.bfloat16), (Precision(), None)])
def test_a_gpu_gets_bf16_and_large_blocks_unless_fp32_is_asked_for(converter, monkeypatch, precision, expected):
    asked = []
    monkeypatch.setattr(FastEngine, "in_torch", lambda _, lower, images: asked.append(lower) or images)
    fast = FastEngine(NETWORK, 224, torch.device("cuda"), precision)
    fast.for_job(MANY)(torch.rand(9, 3, 4, 4))
    assert asked[-1] == expected and fast.block_size >= 128


def test_noise_that_hides_the_differences_between_images_fails_the_check():
    expected = 100 + torch.randn(8, 64)
    assert agree(expected + 0.01 * torch.randn(8, 64), expected) and not agree(expected + torch.randn(8, 64), expected)
