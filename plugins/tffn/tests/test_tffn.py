import math

import pytest
import torch
from dazoo_plugin_tffn.method import TFFN, filtration_consistency
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core.testing import toy_dataset


def watch(out, **options):
    """Each update's loss names and the parts whose weights it moved, and each batch's source domains."""
    updates, domains = [], []

    class Watched(TFFN):
        def step(self, batch, ctx):
            domains.append(batch.source.domains.tolist())
            for update in super().step(batch, ctx):
                before = {name: weight.clone() for name, weight in self.named_parameters()}
                yield update
                moved = {name for name, weight in self.named_parameters() if not weight.equal(before[name])}
                updates.append((set(update.losses), {name.partition(".")[0] for name in moved}))

    task = {"data": toy_dataset(domains=4, images=6), "source": "red,green,grey", "target": "blue"}
    small = {"backbone": "digit-net", "size": 16, "steps": 2, "batch": 6, "device": "cpu"}
    dazoo_core.train(**task, **small, method=Watched, options=options, out=out)
    return updates, domains


def test_filtering_and_repairing_alternate_on_batches_that_carry_their_domain(tmp_path):
    updates, domains = watch(tmp_path)
    filtering = {"source", "student", "domain", "consistency"}, {"backbone", "neck", "filtration", "discriminator"}
    repairing = {"source", "student", "imitation"}, {"filtration", "head", "student"}
    assert updates == [filtering, repairing] * 2
    assert domains == [[0, 0, 1, 1, 2, 2]] * 2


@pytest.mark.parametrize(
    ("variant", "removed"),
    [
        ("no-filtration", {"filtration", "consistency"}),
        ("no-student", {"student", "imitation"}),
        ("no-consistency", {"consistency"}),
    ],
)
def test_each_variant_removes_its_component(tmp_path, variant, removed):
    updates, _ = watch(tmp_path, **TFFN.variants[variant])
    used = set().union(*(losses | parts for losses, parts in updates))
    assert {"filtration", "consistency", "student", "imitation", "domain", "source"} - used == removed


def test_consistency_matches_a_worked_example():
    class_gates = torch.tensor([[0.9, 0.5], [0.1, 0.5]])
    gates = torch.tensor([[0.7, 0.5], [0.5, 0.8], [0.6, 0.5]])  # cosines to class 0: 1, 0 and 1
    loss = filtration_consistency(gates, class_gates, torch.tensor([0, 1, 1]), torch.tensor([1.0, 1, 0]), 0.5)
    assert float(loss) == pytest.approx((math.log1p(math.exp(-4)) + math.log(2)) / 3)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 8), st.integers(2, 30), st.sampled_from([0, 1e-6, 1, 1e3]), st.integers(0, 99))
def test_consistency_is_finite_also_for_constant_or_saturated_gates(rows, classes, scale, seed):
    drawn = scale * torch.randn(rows + classes, 5, generator=torch.Generator().manual_seed(seed))
    gates, class_gates = drawn.sigmoid().split([rows, classes])
    gates = gates.clone().requires_grad_()
    loss = filtration_consistency(gates, class_gates, torch.arange(rows) % classes, torch.ones(rows), 0.2)
    loss.backward()
    assert 0 <= loss <= math.log(classes) + 10
    assert gates.grad.abs().max() < 1e5


def test_info_says_that_it_is_a_reconstruction():
    described = str(dazoo_core.describe("tffn"))
    assert "reconstruction" in described
    assert "no published figure" in described
