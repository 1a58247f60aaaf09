import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_osbp.method import OSBP, boundary_loss, corrected_for_chance
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core
from dazoo_core import reverse_gradient
from dazoo_core.testing import assert_matches_reference, reference_case, toy_dataset


@pytest.mark.parametrize("name", ["osbp", "osbp_asymmetric"])
def test_loss_and_gradient_match_the_reference(name):
    case = reference_case(__file__, name)
    # The reference adds 1e-6 inside its logarithms, which a loss taken from logits does not need.
    assert_matches_reference(case, lambda z: boundary_loss(z, **case["params"]), atol=1e-4)


def test_the_literal_variant_has_the_gradients_of_the_papers_reversal(tmp_path):
    compared = []

    class Watched(OSBP):
        def step(self, batch, ctx):
            losses = next(super().step(batch, ctx))
            source, target = self.embed(batch.source.inputs), self.embed(batch.target.inputs)
            paper = F.cross_entropy(self.head(source), batch.source.labels)
            paper += boundary_loss(self.head(reverse_gradient(target)), 0.5)
            weights = list(self.parameters())
            ours = torch.autograd.grad(sum(losses.values()), weights, retain_graph=True)
            compared.append((ours, torch.autograd.grad(paper, weights)))
            yield losses

    task = {"data": toy_dataset(images=6), "source": "red", "target": "blue", "known": "bars,checks"}
    small = {"backbone": "digit-net", "size": 16, "steps": 1, "batch": 8, "device": "cpu", "precision": "fp64"}
    options = {**OSBP.variants["literal"], "dropout": 0}
    dazoo_core.train(**task, **small, setting="open-set", method=Watched, options=options, out=tmp_path)
    torch.testing.assert_close(*compared[0])


@pytest.mark.parametrize("classes", [2, 4, 25])
def test_a_tie_of_the_known_classes_is_rejected_however_few_they_are(classes):
    tie = torch.tensor([[0.8 / classes] * classes + [0.2]]).log()
    assert corrected_for_chance(tie).argmax() == classes


@pytest.mark.parametrize(("odds", "answer"), [(0.39, 0), (0.41, 4)])
def test_the_correction_matches_a_worked_example(odds, answer):
    # Among four classes, 0.55 is 0.4 of the way from chance to certainty.
    assert corrected_for_chance(torch.tensor([[0.55, 0.25, 0.1, 0.1, odds]]).log()).argmax() == answer


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 12), st.integers(2, 40), st.sampled_from([0, 1, 30, 1e4]), st.integers(0, 99))
def test_saturated_logits_stay_finite_and_the_correction_only_raises_unknown(rows, classes, scale, seed):
    logits = (scale * torch.randn(rows, classes + 1, generator=torch.Generator().manual_seed(seed))).requires_grad_()
    loss = boundary_loss(logits, 0.5)
    loss.backward()
    assert 0.693 < loss < torch.inf
    assert logits.grad.isfinite().all()
    corrected = corrected_for_chance(logits)
    assert corrected.isfinite().all()
    assert corrected[:, :-1].equal(logits[:, :-1])
    assert (corrected[:, -1] >= logits[:, -1]).all()
