import math

import pytest
import torch
from dazoo_plugin_selection.clusters import adjusted_mutual_information, k_means
from dazoo_plugin_selection.dev import controlled_risk, importance_weights
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from dazoo_core import Outputs
from dazoo_core.interfaces import FrozenFeatures, load_metric
from dazoo_core.testing import reference_case

RULES = ("entropy", "bnm", "snd", "dev", "class-ami", "fine-ami", "ensemble", "information-maximisation")


def outputs_of(logits, features=None, **more):
    probabilities = logits.detach().softmax(1)
    classes = [f"c{number}" for number in range(logits.shape[1])]
    features = logits.detach() if features is None else features
    return Outputs(probabilities, probabilities.argmax(1), features, classes, **more)


def blobs(rows=300, count=4, seed=0):
    labels = torch.arange(rows) % count
    return 6 * torch.eye(16)[labels] + torch.randn(rows, 16, generator=torch.Generator().manual_seed(seed)), labels


@pytest.mark.parametrize(
    ("rule", "case", "value", "sign"),
    [
        ("bnm", "bnm", "loss", -1),
        ("snd", "snd", "score", 1),
        ("information-maximisation", "information_maximisation", "loss", -1),
        ("entropy", "information_maximisation", "mean_entropy", -1),
    ],
)
def test_rules_match_the_reference(rule, case, value, sign):
    case = reference_case(__file__, case)
    assert load_metric(rule)(outputs_of(case["inputs"]["z"])) == pytest.approx(sign * case["expected"][value], abs=1e-9)


def test_dev_risk_matches_the_reference():
    case = reference_case(__file__, "dev_risk")
    risk = controlled_risk(case["inputs"]["w"].detach(), case["inputs"]["e"].detach())
    assert float(risk) == pytest.approx(case["expected"]["risk"], abs=1e-9)


def test_dev_risk_with_equal_weights_is_the_mean_loss():
    assert float(controlled_risk(torch.ones(4), torch.tensor([1.0, 2, 3, 6]))) == 3


def test_dev_weighs_the_source_images_that_resemble_the_target():
    source, labels = blobs(count=2)
    weights = importance_weights(source, blobs(count=1, seed=1)[0])
    assert weights[labels == 0].mean() > 3 * weights[labels == 1].mean()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=8, max_size=80))
def test_ami_is_scikit_learns(pairs):
    one, other = torch.tensor(pairs).T
    collapsed = len(one.unique()) == len(other.unique()) == 1
    expected = 0 if collapsed else adjusted_mutual_info_score(one, other)
    assert adjusted_mutual_information(one, other) == pytest.approx(expected, abs=1e-9)


def test_k_means_is_as_tight_as_scikit_learns():
    points = blobs(600, 12)[0] + blobs(600, 1, seed=1)[0]
    clusters = k_means(points, 12, starts=3)
    inertia = sum(float((rows := points[clusters == at]).sub(rows.mean(0)).square().sum()) for at in range(12))
    assert inertia <= 1.03 * KMeans(12, n_init=3, random_state=0).fit(points.numpy()).inertia_


def test_class_ami_judges_by_the_frozen_features_if_there_are_any():
    features, labels = blobs()
    wrong = 9 * torch.eye(4)[torch.arange(300) // 75]
    frozen = FrozenFeatures("blobs", torch.arange(300), features)
    rule = load_metric("class-ami")
    assert rule(outputs_of(wrong)) == pytest.approx(1)
    assert rule(outputs_of(wrong, frozen=frozen)) < 0.05
    assert rule(outputs_of(9 * torch.eye(4)[labels], frozen=frozen)) > 0.95


def test_fine_ami_sees_a_class_that_has_several_modes():
    features, modes = blobs(600, 6)
    frozen = FrozenFeatures("modes", torch.arange(600), features)
    outputs = outputs_of(9 * torch.eye(2)[modes % 2], frozen=frozen)
    assert load_metric("fine-ami")(outputs) == pytest.approx(adjusted_mutual_info_score(modes, modes % 2), abs=0.01)


def test_the_ensemble_prefers_the_candidate_nearest_the_vote():
    rule = load_metric("ensemble")
    answers = [[0, 1, 2, 2], [0, 1, 2, 0], [0, 1, 1, 2], [1, 0, 2, 2]]
    assert rule.compare([rule.trace(outputs_of(torch.eye(3)[given])) for given in answers]) == [1, 0.75, 0.75, 0.5]


def test_the_ensemble_compares_traces_of_any_width():
    rule = load_metric("ensemble")
    traces = [rule.trace(outputs_of(torch.eye(300)[given])) for given in ([1, 257], [1, 257], [1, 1])]
    assert rule.compare(traces) == [1, 1, 0.5]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rows", [1, 2, 50])
def test_collapsed_and_tiny_outputs_give_a_number_or_nan(rule, rows):
    logits = torch.tensor([[1e4, 0, -1e4]]).repeat(rows, 1)
    validation = outputs_of(logits, labels=torch.arange(rows) % 3)
    value = load_metric(rule)(outputs_of(logits, validation=validation))
    assert math.isfinite(value) or (rows < 50 and math.isnan(value))
    if rows == 50 and rule in ("class-ami", "information-maximisation"):
        assert value == pytest.approx(0, abs=1e-9)
