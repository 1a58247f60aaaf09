import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_drift.note import drift_note, summarise_images
from dazoo_plugin_drift.statistics import LEAST_IN_A_MEAN
from hypothesis import given, settings
from hypothesis import strategies as st

import dazoo_core

CENTRES, ELSEWHERE = torch.randn(5, 64, generator=torch.Generator().manual_seed(0)).split(4)


def batch(labels, moved=0.0):
    """Features and answers for images of some classes."""
    return CENTRES[labels] + torch.randn(len(labels), 64) + moved * ELSEWHERE, F.one_hot(labels, 4).float()


@pytest.mark.parametrize(("seen", "new"), [(20, 10), (20, 200), (400, 10), (400, 200)])
def test_another_domain_is_noted_but_neither_chance_nor_another_mix_of_classes(seen, new):
    torch.manual_seed(0)
    for _ in range(10):
        summary = summarise_images(*batch(torch.arange(seen) % 4))
        assert "week-2 have drifted" in drift_note(summary, "week-2", *batch(torch.arange(new) % 4, moved=1))
        assert drift_note(summary, "week-2", *batch(torch.arange(new) % 4)) is None
        assert drift_note(summary, "week-2", *batch(torch.full((new,), 2))) is None


def test_each_of_several_domains_is_familiar():
    torch.manual_seed(0)
    labels = torch.arange(100) % 4
    both = map(torch.cat, zip(batch(labels), batch(labels, moved=2), strict=True))
    summary = summarise_images(*both, [0] * 100 + [1] * 100)
    assert [bool(drift_note(summary, "", *batch(labels, moved))) for moved in (0, 2, -2)] == [False, False, True]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=30))
def test_no_stored_mean_is_that_of_a_few_images(labels):
    summary = summarise_images(*batch(torch.tensor(labels)))
    assert bool(summary) == (len(labels) >= 10)
    assert not summary or (summary["0.counts"].min() >= LEAST_IN_A_MEAN and len(summary["0.means"]) <= 4)


def test_predict_notes_each_input_that_has_drifted(quick, cli, monkeypatch):
    dazoo_core.train(**quick, holdout=0)
    red, blue = quick["data"] / "red", quick["data"] / "blue"
    assert "drifted" not in cli("predict", quick["out"], red)[1]
    assert "have drifted" in cli("predict", quick["out"], *blue.glob("*/*"))[1]
    printed = cli("predict", quick["out"], red, blue)[1]
    assert printed.count("drifted") == printed.count("in blue have drifted") == 1
    rows = dazoo_core.predict(quick["out"], blue)
    monkeypatch.setattr("dazoo_plugin_predict.prediction._DRIFT_IMAGES", 20)
    assert "in blue have drifted" in cli("predict", quick["out"], blue)[1]
    assert dazoo_core.predict(quick["out"], blue) == rows


def test_a_run_summarises_the_target_only_if_it_adapted_to_it(quick, tmp_path):
    dazoo_core.train(**quick | {"source": "red,blue"}, holdout=0)
    assert {key[0] for key in dazoo_core.load(quick["out"]).summary} == {"0", "1"}
    dazoo_core.train(data=quick["data"], target="green", start=quick["out"], method="adabn", out=tmp_path / "adabn")
    counts = dazoo_core.load(tmp_path / "adabn").summary["0.counts"]
    assert counts.sum() == len(list(quick["data"].glob("green/*/*")))
