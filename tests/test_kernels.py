"""The fast routes give the same numbers as the plain ones."""

import pytest
import torch

from dazoo_core.nn import Dropout
from dazoo_core.nn.kernels import fast_cpu_products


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
