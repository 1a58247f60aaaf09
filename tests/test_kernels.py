"""The fast routes give the same numbers as the plain ones."""

import pytest
import timm
import torch
from torch import nn

from dazoo_core.nn import Dropout
from dazoo_core.nn.kernels import fast_cpu_products, with_batch_norm_folded


def with_statistics(network):
    torch.manual_seed(0)
    network.train()(torch.rand(8, 3, 32, 32))
    return network.eval()


class NormBeside(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)

    def forward(self, images):
        return self.conv(images) + self.norm(images)


def test_folding_removes_a_resnets_batch_norms_and_keeps_its_outputs():
    network, images = with_statistics(timm.create_model("resnet18", num_classes=0)), torch.rand(4, 3, 32, 32)
    folded = with_batch_norm_folded(network, images[:1])
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.modules())
    torch.testing.assert_close(folded(images), network(images))


def test_a_batch_norm_that_does_not_follow_the_convolution_stays():
    network = with_statistics(NormBeside())
    assert with_batch_norm_folded(network, torch.rand(1, 3, 32, 32)) is network


def test_fast_products_are_as_exact_as_fp32_and_leave_no_setting_behind():
    left, right = torch.randn(2, 300, 300, generator=torch.Generator().manual_seed(0))
    with fast_cpu_products():
        product = left @ right
    torch.testing.assert_close(product.double(), left.double() @ right.double(), rtol=0, atol=2e-4)
    assert torch.get_float32_matmul_precision() == "highest"


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    kept = Dropout(0.3)(torch.ones(100_000))
    assert (kept == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).sum() == 9
