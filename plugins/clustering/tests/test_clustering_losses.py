import math

import pytest
import torch
from dazoo_plugin_clustering.acids import RunningJoint
from dazoo_plugin_clustering.base import edges
from dazoo_plugin_clustering.deepcluster import whiten
from dazoo_plugin_clustering.losses import domain_joint, harden, mutual_information, smooth, view_joint
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core.testing import assert_matches_reference, reference_case

quick = settings(derandomize=True, deadline=None, max_examples=30)


def assert_recorded(actual, case, name):
    torch.testing.assert_close(actual, torch.tensor(case["expected"][name], dtype=torch.float64))


@pytest.mark.parametrize("name", ["iic", "iic_lambda"])
def test_iic_matches_the_reference(name):
    case = reference_case(__file__, name)

    def loss(z, z_aug):
        return -mutual_information(view_joint(z.softmax(1), z_aug.softmax(1)), case["params"]["lamb"])

    assert_matches_reference(case, loss)


@pytest.mark.parametrize("name", ["acids_unsmoothed", "acids_step1", "acids_step2"])
def test_the_source_loss_matches_the_reference(name):
    case = reference_case(__file__, name)
    alpha, nothing = case["params"]["alpha"], torch.zeros(())

    def loss(z, z_aug, domain, P_previous=nothing, Q_previous=nothing):
        views = z.softmax(1), z_aug.softmax(1)
        clusters = smooth(view_joint(*views), P_previous, alpha)
        domains = smooth(domain_joint(*views, domain, 3), Q_previous, alpha)
        assert_recorded(clusters, case, "P_smoothed")
        assert_recorded(domains, case, "Q_smoothed")
        return case["params"]["domain_weight"] * mutual_information(domains) - mutual_information(clusters)

    assert_matches_reference(case, loss)


def test_the_target_loss_matches_the_reference_over_two_steps():
    running = RunningJoint(1, 4, 4).double()
    for name in ("acids_target_step1", "acids_target_step2"):
        case = reference_case(__file__, name)

        def loss(z, z_aug, P_previous, params=case["params"]):
            torch.testing.assert_close(running.joint[0], P_previous)
            joint = view_joint(harden(z.softmax(1), params["threshold"]), z_aug.softmax(1))
            return -mutual_information(running(joint, params["alpha"]))[0]

        assert_matches_reference(case, loss)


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
