import pytest
import torch
import torch.nn.functional as F
from dazoo_plugin_datasets.metrics import MacroF1, MeanAveragePrecision, Rank1, Rank5
from sklearn.metrics import average_precision_score

from dazoo_core import Outputs


def retrieval(features, person, camera, query):
    columns = {"person": person, "camera": camera, "query": query}
    none = torch.zeros(len(features))
    return Outputs(none[:, None], none, features, (), none, {name: torch.as_tensor(c) for name, c in columns.items()})


def test_macro_f1_counts_only_the_classes_present():
    truth, predictions = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 2, 1, 0])
    outputs = Outputs(torch.eye(3)[predictions], predictions, torch.zeros(4, 1), "abc", truth)
    assert MacroF1()(outputs) == pytest.approx(100 * (1 / 2 + 2 / 3) / 2)


def test_the_querys_own_camera_does_not_count():
    angles = torch.arange(6) / 10
    features = torch.stack([angles.cos(), angles.sin()], 1)
    outputs = retrieval(features, [1, 1, 2, 1, 0, 1], [1, 1, 1, 2, 2, 3], [1, 0, 0, 0, 0, 0])
    assert MeanAveragePrecision()(outputs) == pytest.approx(100 * (1 / 2 + 2 / 4) / 2)
    assert (Rank1()(outputs), Rank5()(outputs)) == (0, 100)


def test_collapsed_features_find_nobody_first():
    assert Rank1()(retrieval(torch.ones(3, 4), [1, 1, 2], [1, 2, 2], [1, 0, 0])) == 0


@pytest.mark.parametrize("seed", range(3))
def test_mean_average_precision_agrees_with_scikit_learn(seed):
    random = torch.Generator().manual_seed(seed)
    person, camera = torch.randint(12, (2, 80), generator=random) % torch.tensor([[12], [3]])
    features, query = torch.randn(80, 5, generator=random).double(), torch.arange(80) < 20
    expected = []
    for at in range(20):
        kept = ~query & ~((person == person[at]) & (camera == camera[at]))
        if (matches := person[kept] == person[at]).any():
            expected.append(100 * average_precision_score(matches, F.cosine_similarity(features[at], features[kept])))
    outputs = retrieval(features, person, camera, query)
    assert MeanAveragePrecision()(outputs) == pytest.approx(sum(expected) / len(expected))
