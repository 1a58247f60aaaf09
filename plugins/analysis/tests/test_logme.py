import math

import pytest
import torch
from dazoo_plugin_parts.evidence import logme, proxy_a_distance
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core.testing import reference_case


@pytest.mark.parametrize(
    ("name", "value"), [("logme_tall", "score"), ("logme_regression", "score"), ("logme_wide", "score_full_logdet")]
)
def test_logme_matches_the_reference(name, value):
    case = reference_case(__file__, name)
    assert logme(*case["inputs"].values()) == pytest.approx(case["expected"][value], abs=1e-9)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(6, 30), st.integers(2, 12), st.integers(1, 40))
def test_logme_ignores_order_rotation_and_empty_features(count, width, padding):
    """Padding can make the features wider than tall. Only the true evidence is unmoved by that."""
    random = torch.Generator().manual_seed(count)
    labels = torch.arange(count) % 3
    features = torch.randn(count, width, generator=random, dtype=torch.float64) + labels[:, None]
    rotation = torch.linalg.qr(torch.randn(width, width, generator=random, dtype=torch.float64)).Q
    order = torch.randperm(count, generator=random)
    changed = torch.nn.functional.pad(features @ rotation, (0, padding))[order]
    assert logme(changed, 7 - labels[order]) == pytest.approx(logme(features, labels), abs=1e-6)


def test_logme_is_finite_on_constant_features():
    assert math.isfinite(logme(torch.zeros(10, 4), torch.arange(10) % 2))


def test_proxy_a_distance_follows_the_best_error():
    random = torch.Generator().manual_seed(0)
    one, other = torch.randn(2000, 8, generator=random), torch.randn(6000, 8, generator=random)
    shift = torch.eye(8)[0]
    assert proxy_a_distance(one, other) < 0.15
    assert proxy_a_distance(one, other + 2 * shift) == pytest.approx(2 * (1 - 2 * 0.1587), abs=0.1)  # Φ(-1)
    assert proxy_a_distance(one.numpy(), (other + 20 * shift).numpy()) == 2


def test_proxy_a_distance_with_few_or_equal_rows():
    assert math.isnan(proxy_a_distance(torch.ones(1, 3), torch.zeros(5, 3)))
    assert proxy_a_distance(torch.ones(4, 3), torch.ones(4, 3)) == 0
    with torch.no_grad():
        assert proxy_a_distance(torch.ones(2, 3), torch.zeros(2, 3)) == 2
