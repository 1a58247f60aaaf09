import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_adapt.config import seconds
from dazoo_plugin_adapt.consensus import hold_ballot
from dazoo_plugin_adapt.page import least_certain
from dazoo_plugin_adapt.trials import MAIN, Answers
from dazoo_plugin_frozen.graph import Graph
from hypothesis import given, settings
from hypothesis import strategies as st

from dazoo_core import Prediction


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 99), st.integers(0, 99), st.sampled_from(["{}h{}m", " {} H {} MIN ", "{} hours {} minutes"]))
def test_a_budget_is_read_as_people_type_it(hours, minutes, form):
    assert seconds(form.format(hours, minutes)) == 3600 * hours + 60 * minutes


@pytest.mark.parametrize("text", ["", "30", "1h30", "-5m", "5ms", "1,5h", "soon"])
def test_an_unclear_budget_is_refused(text):
    with pytest.raises(ValueError, match="with its unit"):
        seconds(text)


def test_the_vote_ignores_noise_merging_and_splitting_and_no_crowd_silences_the_main_method():
    random, truth = torch.Generator().manual_seed(0), torch.arange(300) % 3
    rows = F.normalize(4 * torch.eye(8)[truth] + 0.5 * torch.randn(300, 8, generator=random))
    said = {
        MAIN: truth,
        "noise": torch.randint(3, (300,), generator=random),
        "merged": truth.clamp(max=1),
        "collapsed": 0 * truth,
        "split": truth.where(rows[:, 7] > 0, truth + 3),
    } | {f"good{number}": truth for number in range(10)}
    answers = {name: Answers(numbers, torch.ones(300)) for name, numbers in said.items()}
    ballot = hold_ballot(answers, Graph(rows, 10), torch.arange(300))
    assert [ballot.weights[name] for name in ("noise", "merged", "collapsed", "split")] == [0] * 4
    assert ballot.weights[MAIN] == pytest.approx(0.85, abs=0.01)
    assert ballot.votes.weights.sum(1).tolist() == pytest.approx([0.15] * 300, abs=0.01)

    outdone = hold_ballot({MAIN: answers["split"], "good": answers[MAIN]}, Graph(rows, 10), torch.arange(300))
    assert outdone.weights["good"] == pytest.approx(0.6)


def test_one_answer_does_not_fill_the_images_to_label():
    rows = [Prediction(f"{at}", "target", "a" if at < 9 else "bc"[at % 2], at / 100) for at in range(30)]
    assert [row.path for row in least_certain(rows, 6)] == ["0", "1", "9", "10", "11", "12"]
