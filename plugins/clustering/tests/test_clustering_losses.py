import math
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_clustering.acids import ACIDS
from dazoo_plugin_clustering.base import edges
from dazoo_plugin_clustering.deepcluster import whiten
from dazoo_plugin_clustering.iic import IIC, SubHeads
from dazoo_plugin_clustering.kmeans import k_means
from dazoo_plugin_clustering.losses import domain_joint, mutual_information, view_joint
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from dazoo_core import Batch, Encoder, Task
from dazoo_core.interfaces import Rows
from dazoo_core.testing import assert_matches_reference, reference_case

quick = settings(derandomize=True, deadline=None, max_examples=30)


def assert_recorded(actual, case, name):
    torch.testing.assert_close(actual, torch.tensor(case["expected"][name], dtype=torch.float64))


def on_logits(cls, **options):
    """A method with one sub-head whose inputs are its logits."""
    task = Task("clustering", list("abcd"), 3, 99, 99, 8, "head")
    config = cls.config_class()(sub_heads=1, overclustering=0, scale=0, **options)
    method = cls(Encoder(nn.Identity(), 4, [], True), task, config).double()
    method.neck = nn.Identity()
    nn.init.eye_(method.head.weight)
    return method


def step_loss(method, stage, z, z_aug, domain=None):
    rows = Rows((z, z_aug), torch.arange(len(z)), domain)
    ctx = SimpleNamespace(stage=method.stages()[stage], step=9, steps=10, progress=0.9)
    (losses,) = method.step(Batch(rows, rows), ctx)
    return sum(losses.values())


@pytest.mark.parametrize("name", ["iic", "iic_lambda"])
def test_iic_matches_the_reference(name):
    case = reference_case(__file__, name)
    method = on_logits(IIC, balance=case["params"]["lamb"])
    assert_matches_reference(case, lambda z, z_aug: step_loss(method, 0, z, z_aug))


@pytest.mark.parametrize("names", [["acids_unsmoothed"], ["acids_step1", "acids_step2"]])
def test_the_source_loss_matches_the_reference_step_after_step(names):
    cases = [reference_case(__file__, name) for name in names]
    alpha, weight = (cases[0]["params"][key] for key in ("alpha", "domain_weight"))
    method = on_logits(ACIDS, alpha=alpha, domain_alpha=alpha, weight=weight)
    method.domain_joints["clusters"].joint.fill_(1 / 12)  # it was rounded to fp32
    for case in cases:
        assert_matches_reference(case, lambda z, z_aug, domain, **_: step_loss(method, 0, z, z_aug, domain))
        assert_recorded(method.view_joints["clusters"].joint[0], case, "P_smoothed")
        assert_recorded(method.domain_joints["clusters"].joint[0], case, "Q_smoothed")


def test_the_target_loss_matches_the_reference_step_after_step():
    method = on_logits(ACIDS)
    for name in ("acids_target_step1", "acids_target_step2"):
        case = reference_case(__file__, name)
        assert_matches_reference(case, lambda z, z_aug, **_: step_loss(method, 1, z, z_aug))
        assert_recorded(method.view_joints["clusters"].joint[0], case, "P_smoothed")


def test_scaled_heads_cannot_grow_sure_by_growing_their_weights():
    heads = SubHeads(width=9, clusters=2, count=3, scale=16)
    aligned = 3 * F.normalize(heads.weight.detach())  # as long as standardised features are
    before = heads(aligned)
    assert before[0, 0, 0].item() == pytest.approx(16)
    heads.weight.data *= 100
    torch.testing.assert_close(heads(aligned), before)


def test_k_means_fits_a_sample_and_assigns_every_point():
    torch.manual_seed(0)
    sides = torch.arange(30_000) // 25_000
    centres, nearest = k_means(10 * sides[:, None] + torch.randn(len(sides), 2) / 2, 2)
    torch.testing.assert_close(centres[nearest], 10.0 * sides[:, None].expand(-1, 2), atol=0.1, rtol=0)


@quick
@given(st.integers(0, 999), st.integers(1, 12), st.integers(2, 6), st.sampled_from([0.0, 1.0, 1e4]))
def test_information_is_bounded_and_its_gradient_finite(seed, rows, clusters, scale):
    logits = scale * torch.randn(2, 3, rows, clusters, generator=torch.Generator().manual_seed(seed))
    first, second = logits.requires_grad_().softmax(-1)
    information = mutual_information(view_joint(first, second))
    of_domains = mutual_information(domain_joint(first, second, torch.arange(rows) % 2, 3))
    assert ((information > -1e-5) & (information < math.log(clusters) + 1e-5)).all()
    assert ((of_domains > -1e-5) & (of_domains < math.log(2) + 1e-5)).all()
    torch.testing.assert_close(information[1], mutual_information(view_joint(second[1], first[1])))
    assert torch.autograd.grad((information + of_domains).sum(), logits)[0].isfinite().all()


def test_edges_are_sobel_derivatives_of_brightness():
    image = torch.zeros(1, 3, 4, 4)
    image[..., 2:] = 1
    across, down, blank = edges(image)[0]
    assert across.tolist() == [[0.5, 1, 1, 0.5]] * 4
    assert down.unique().tolist() == blank.unique().tolist() == [0.5]
    torch.testing.assert_close(edges(image.mT)[0, 1], across.T)


def test_whitening_does_not_blow_up_empty_directions():
    line = torch.linspace(-1, 1, 10)[:, None] * torch.tensor([1.0, 2.0, 3.0])
    torch.testing.assert_close(whiten(line, 256)[:, -1].abs(), torch.ones(10))
    assert whiten(torch.ones(5, 3), 2).tolist() == [[0, 0]] * 5
