import math

import torch
from dazoo_plugin_adversarial.bsp import spectral_penalty
from dazoo_plugin_adversarial.dctn import perplexity_vote
from dazoo_plugin_adversarial.pada import class_weights
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import load, train
from dazoo_core.testing import assert_matches_reference, reference_case, toy_dataset

TOY = {"data": toy_dataset(), "source": "red", "target": "blue", "backbone": "digit-net", "size": 16, "batch": 12}


def test_spectral_penalty_matches_the_reference():
    assert_matches_reference(reference_case(__file__, "bsp"), lambda f_s, f_t: spectral_penalty(f_s, f_t))


def test_class_weights_match_the_reference():
    case = reference_case(__file__, "pada_class_weights")
    found = class_weights(case["inputs"]["z"], **case["params"])
    torch.testing.assert_close(found, torch.tensor(case["expected"]["weights"], dtype=torch.float64))


def test_the_vote_follows_its_formula():
    probabilities, sourceness = torch.tensor([[[0.9, 0.1]], [[0.2, 0.8]]]), torch.tensor([[0.5], [0.75]])
    vote = perplexity_vote(probabilities.log(), sourceness.logit(), torch.tensor([0.1, 0.3]))
    first, second = math.log(2) + 0.1, math.log(4) + 0.3
    torch.testing.assert_close(vote.exp(), (first * probabilities[0] + second * probabilities[1]) / (first + second))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from([0, 1, 100, 1e4]), st.sampled_from([0.0, 0.7]), st.integers(0, 99))
def test_the_vote_is_a_distribution_also_when_saturated(scale, concentration, seed):
    values = scale * torch.randn(3, 5, 5, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    vote = perplexity_vote(values[..., 1:], values[..., 0], torch.full((3,), concentration))
    torch.testing.assert_close(vote.exp().sum(1), torch.ones(5, dtype=torch.float64))


def test_pada_weights_down_the_class_that_the_target_lacks(tmp_path):
    train(
        **TOY,
        method="pada",
        setting="partial",
        known="bars,columns",
        steps=200,
        options={"discriminator": 32, "weight": 0},
        out=tmp_path,
    )
    bars, checks, columns = load(tmp_path).method.class_weights
    assert checks < min(bars, columns) <= max(bars, columns) == 1


def test_adda_keeps_the_source_model_and_moves_the_target_encoder(tmp_path):
    shared = TOY | {"device": "cpu", "select": "last"}
    train(**shared, method="adda", steps=8, out=tmp_path / "short")
    train(**shared, method="adda", steps=16, options={"source_share": 0.25}, out=tmp_path / "long")
    short, long = (load(tmp_path / name).method for name in ("short", "long"))
    torch.testing.assert_close(short.source_encoder.state_dict(), long.source_encoder.state_dict(), rtol=0, atol=0)
    assert torch.equal(short.head.weight, long.head.weight)
    assert not torch.equal(short.neck[0].weight, long.neck[0].weight)
