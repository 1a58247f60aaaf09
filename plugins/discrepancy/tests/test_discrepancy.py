import pytest
import torch
from dazoo_plugin_discrepancy.dan import joint_kernel
from dazoo_plugin_discrepancy.distances import (
    covariance_distance,
    disagreement,
    gaussian_kernel,
    linear_mmd,
    mmd,
    moment_distance,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import NotApplicableError, load, train
from dazoo_core.testing import assert_matches_reference, reference_case, toy_dataset

TOY = {"data": toy_dataset(), "target": "blue", "backbone": "digit-net", "size": 16, "batch": 12, "device": "cpu"}


@pytest.mark.parametrize(
    ("name", "estimate"), [("mkmmd_quadratic", lambda kernel: mmd(kernel, 4)), ("mkmmd_linear", linear_mmd)]
)
def test_mmd_matches_the_reference(name, estimate):
    case = reference_case(__file__, name)
    assert_matches_reference(
        case, lambda f_s, f_t: estimate(gaussian_kernel(torch.cat([f_s, f_t]))), "loss_without_offset"
    )


def test_joint_mmd_matches_the_reference():
    case = reference_case(__file__, "jmmd")

    def loss(f_s, f_t, z_s, z_t):
        return mmd(joint_kernel(torch.cat([f_s, f_t]), torch.cat([z_s, z_t]), case["params"]["sigma"]), len(f_s))

    assert_matches_reference(case, loss, "loss_without_offset")


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("coral_mean_cov", lambda f_s, f_t: covariance_distance(f_s, f_t)),
        ("coral_paper", lambda f_s, f_t: covariance_distance(f_s, f_t, means=False)),
        ("mcd_discrepancy", lambda z_1, z_2: disagreement(torch.stack([z_1, z_2]))),
        ("m3sda_moments", lambda f_s1, f_s2, f_t: moment_distance([f_s1, f_s2, f_t])),
    ],
)
def test_distance_matches_the_reference(name, loss):
    assert_matches_reference(reference_case(__file__, name), loss)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 9), st.integers(1, 20), st.sampled_from([0, 1e-12, 1, 1e4]), st.booleans(), st.integers(0, 99))
def test_distances_have_finite_gradients_also_for_equal_rows(rows, width, scale, equal, seed):
    one, other = scale * torch.randn(2, rows, width, generator=torch.Generator().manual_seed(seed))
    both = torch.cat([one, one if equal else other]).requires_grad_()
    kernel, halves = joint_kernel(both, both, 0.92), both.chunk(2)
    distances = [covariance_distance(*halves), moment_distance(halves), disagreement(torch.stack(halves))]
    sum([*distances, mmd(kernel, rows), linear_mmd(kernel)]).backward()
    assert both.grad.isfinite().all()
    assert all(distance == 0 if equal else distance >= 0 for distance in distances)


def test_mmd_of_unequal_batches_is_near_zero_only_without_a_shift():
    rows = torch.randn(300, 4, generator=torch.Generator().manual_seed(0))
    assert abs(mmd(gaussian_kernel(rows), 100)) < 0.05
    rows[:100] += 1
    assert mmd(gaussian_kernel(rows), 100) > 0.3


@pytest.mark.parametrize(("setting", "seen"), [("closed-set", True), ("generalization", False)])
def test_coral_reads_the_target_only_where_it_may(setting, seen, tmp_path):
    result = train(**TOY, source="red,green", method="coral", setting=setting, steps=3, out=tmp_path)
    assert result.counts["target"]["blue"]["scored_images_seen_unlabelled"] is seen


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "coral", "setting": "generalization"}, "at least 2 source domains"),
        ({"method": "mfsan"}, "at least 2 source domains"),
        ({"method": "mcd", "tune": "head", "options": {"neck": 0}}, "moves features"),
    ],
)
def test_a_method_with_nothing_to_align_is_not_applicable(options, cause, tmp_path):
    with pytest.raises(NotApplicableError, match=cause):
        train(**TOY, source="red", steps=3, out=tmp_path, **options)


def test_each_pair_of_m3sda_learns_from_its_own_source(tmp_path):
    train(**TOY, source="red,green", method="m3sda", steps=1, out=tmp_path)
    logits = torch.zeros(2, 2, 6, 3, requires_grad=True)
    load(tmp_path).method._fit(logits, logits, torch.zeros(6, dtype=torch.long))["source"].backward()
    assert (logits.grad[..., 0] != 0).tolist() == [[[True] * 3 + [False] * 3, [False] * 3 + [True] * 3]] * 2
