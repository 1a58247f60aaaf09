"""The fast routes give the same numbers as the plain ones."""

import copy

import pytest
import torch
from dazoo_plugin_speed import layers
from dazoo_plugin_speed.convolutions import Conv2d
from dazoo_plugin_speed.products import fast_cpu_products
from timm.layers import Attention
from torch import nn

from dazoo_core.nn import Dropout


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


def outputs_and_gradients(layer, inputs, lower=None):
    inputs = inputs.clone().requires_grad_()
    with torch.autocast("cpu", lower, enabled=lower is not None):
        outputs = layer(inputs)
    outputs.sin().sum().backward()
    return [outputs, inputs.grad, *(weight.grad for weight in layer.parameters())]


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (1, 3), (3, 2), (4, 4), (9, 6)])
@pytest.mark.parametrize(
    ("kernel", "stride", "groups", "bias"), [(3, 1, 1, False), (3, 2, 1, True), (5, 2, 1, True), (7, 1, 128, True)]
)
def test_a_convolution_has_the_same_outputs_and_gradients_by_either_route(size, kernel, stride, groups, bias):
    torch.manual_seed(0)
    plain = nn.Conv2d(128, 128, kernel, stride, kernel // 2, groups=groups, bias=bias).double()
    layers.faster_layers(fast := copy.deepcopy(plain))
    images = torch.randn(3, 128, *size).double().contiguous(memory_format=torch.channels_last)
    assert type(fast) is Conv2d and fast.state_dict().keys() == plain.state_dict().keys()
    torch.testing.assert_close(outputs_and_gradients(fast, images), outputs_and_gradients(plain, images))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Conv2d(8, 8, 7, padding=3, groups=8), (2, 8, 9, 9)),
        (lambda: nn.Conv2d(128, 128, 3, padding=1), (2, 128, 1, 1)),
        (lambda: Attention(16, 2), (2, 5, 16)),
    ],
)
def test_the_routes_agree_in_bf16_too(monkeypatch, make, shape):
    torch.manual_seed(0)
    monkeypatch.setattr(layers, "onednn_is_better", lambda: True)
    plain, inputs = make(), torch.randn(shape)
    layers.faster_layers(fast := copy.deepcopy(plain))
    found, expected = (outputs_and_gradients(layer, inputs, torch.bfloat16) for layer in (fast, plain))
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == other.dtype and (one - other).norm() < 0.02 * other.norm()
    if isinstance(fast, Attention):
        assert not fast.fused_attn
        assert torch.equal(fast.eval()(inputs), plain.eval()(inputs))
